#include "int/audit/trials.h"

#include "kernels/sets.h"
#include "rt/format.h"
#include "rt/pool.h"
#include "rt/str.h"

static const Trial fixed_trials[] = {
    { "chunks of 1", .chunk = 1 },
    { "chunks of 7", .chunk = 7 },
    { "chunks of 33", .chunk = 33 },
    { "batch of 8", .together = true },
    { "cached", .warm = true, .sign = SIGN_CACHED },
    { "preempted", .together = true, .small_cache = true, .sign = SIGN_PREEMPTED },
    { "speculation by lookup", .guesses = 5, .sign = SIGN_GUESSED },
    { "speculation by draft", .guesses = 3, .draft = true, .sign = SIGN_GUESSED },
    { "streamed experts", .slow = true, .together = true, .streamed = true, .sign = SIGN_STREAMED },
    { "all at once", .chunk = 19, .together = true, .warm = true, .small_cache = true,
      .guesses = 4 },
    { "replay", .replay = true },
};

static const Trial gpu_trials[] = {
    { "gpu", .gpu_layers = SIZE_MAX },
    { "gpu, last layer only", .slow = true, .chunk = 33, .gpu_layers = 1 },
    { "gpu, all at once", .chunk = 19, .together = true, .warm = true, .small_cache = true,
      .guesses = 4, .gpu_layers = SIZE_MAX },
};

static Trial kernel_trial(const char *name, const char *needs)
{
    Trial trial = { .kernels = name, .slow = !needs };
    const Kernels *kernels;
    format_text(trial.name, sizeof trial.name, "kernels %s", name);
    if (!kernels_select(name, &kernels, &(Error){ 0 }))
        format_text(trial.skipped, sizeof trial.skipped, "this machine lacks %s", needs);
    return trial;
}

size_t trials_list(const char *kernels, size_t threads, bool has_gpu, Trial out[MAX_TRIALS])
{
    const size_t thread_counts[] = { 1, 2, 3, threads + 3 };
    ASSERT(2 + vector_set_count + COUNT_OF(thread_counts) + COUNT_OF(fixed_trials) +
               COUNT_OF(gpu_trials) <=
           MAX_TRIALS);
    size_t count = 0;
    out[count++] = (Trial){ .name = "reference" };
    for (size_t i = 0; i <= vector_set_count; i++) {
        bool is_vector = i < vector_set_count;
        const char *name = is_vector ? vector_sets[i].kernels->name : kernels_scalar.name;
        if (!str_equal_c(str_from_c(name), kernels))
            out[count++] = kernel_trial(name, is_vector ? vector_sets[i].needs : NULL);
    }
    for (size_t i = 0; i < COUNT_OF(thread_counts); i++) {
        if (thread_counts[i] == threads || thread_counts[i] > POOL_MAX_THREADS)
            continue;
        Trial *trial = &out[count++];
        *trial = (Trial){ .threads = thread_counts[i] };
        format_text(trial->name, sizeof trial->name, "threads %zu", trial->threads);
    }
    for (size_t i = 0; i < COUNT_OF(fixed_trials); i++)
        out[count++] = fixed_trials[i];
    for (size_t i = 0; has_gpu && i < COUNT_OF(gpu_trials); i++)
        out[count++] = gpu_trials[i];
    if (!has_gpu)
        out[count++] = (Trial){ "gpu", .skipped = "--gpu-layers was not given" };
    return count;
}
