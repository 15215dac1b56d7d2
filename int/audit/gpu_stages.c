#include "int/audit/gpu_stages.h"

#include "gguf/generated.h"
#include "int/model/instance.h"
#include "kernels/nvidia/start.h"

/* A prefill of more than a tile, and then single tokens. */
enum { PREFILL = 70, SMALL_PREFILL = 5, DECODE = 3, SCORED = DECODE + 1 };

typedef struct {
    Arena mem;
    const GpuKernels *kernels;
    Gguf *file;
} Stage;

static bool start(const CheckSettings *settings, uint32_t switches, Stage *stage, Error *err)
{
    GpuOptions options = settings->gpu;
    options.pinned_bytes = GPU_PINNED_BYTES;
    options.switches |= switches;
    return arena_create(&stage->mem, GIB, err) &&
           gpu_start(&options, &stage->mem, &stage->kernels, err);
}

static void end(Stage *stage)
{
    gguf_close(stage->file);
    gpu_close(stage->kernels ? stage->kernels->gpu : NULL);
    arena_destroy(&stage->mem);
}

static bool check_operations(const CheckSettings *settings, CheckNote *note, Error *err)
{
    Stage stage = { 0 };
    bool ok = start(settings, 0, &stage, err);
    error_set(note, "all as on the CPU");
    end(&stage);
    return ok;
}

/* The generated one has a 7B model's width and heads. */
static bool open_file(const CheckSettings *settings, Stage *stage, Error *err)
{
    static const Generated large = { "llama", 4096, 2048, 32, 8, .head_size = 128 };
    if (settings->model)
        return gguf_open(settings->model, &stage->file, err) &&
               gguf_check_runnable(stage->file, err);
    Buffer bytes = buffer_make(&stage->mem, SIZE_MAX);
    return generated_write(settings->small ? generated_model("llama") : &large, NULL, &bytes,
                           err) &&
           gguf_open_memory(buffer_str(&bytes), &stage->file, err);
}

static void run_tokens(Instance *instance, size_t prefill, int32_t *logits)
{
    size_t vocabulary = instance_info(instance)->vocabulary;
    Row rows[PREFILL + DECODE];
    for (uint32_t p = 0; p < prefill + DECODE; p++)
        rows[p] =
            (Row){ instance_sequence(instance, 0), p, (int32_t)(37 * (size_t)p % vocabulary),
                   .logits = p + 1 < prefill ? NULL : logits + (p + 1 - prefill) * vocabulary };
    instance_forward(instance, rows, prefill);
    for (size_t p = prefill; p < prefill + DECODE; p++)
        instance_forward(instance, &rows[p], 1);
}

static bool score(Stage *stage, size_t gpu_layers, size_t prefill, Str *out, Error *err)
{
    InstanceOptions options = {
        .threads = os_default_threads(),
        .context = PREFILL + DECODE,
        .gpu = { gpu_layers, gpu_available(stage->kernels->gpu), GPU_PINNED_BYTES, stage->kernels },
    };
    Instance *instance;
    if (!instance_open(stage->file, &options, &instance, err))
        return false;
    const InstanceInfo *info = instance_info(instance);
    int32_t *logits = ARENA_ARRAY(&stage->mem, int32_t, SCORED * info->vocabulary);
    *out = (Str){ (const uint8_t *)logits, SCORED * info->vocabulary * sizeof *logits };
    bool suits = logits && !info->pooling && info->gpu.layers == gpu_layers;
    if (suits)
        run_tokens(instance, prefill, logits);
    instance_close(instance);
    const Error *failure = gpu_failure(stage->kernels->gpu);
    if (failure)
        *err = *failure;
    return !failure && (suits || fail(err, "the model must generate text, and have a dense layer"));
}

static bool compare_layer(const CheckSettings *settings, uint32_t switches, CheckNote *note,
                          Error *err)
{
    Stage stage = { 0 };
    size_t prefill = settings->small ? SMALL_PREFILL : PREFILL;
    Str cpu, gpu;
    bool ok = start(settings, switches, &stage, err) && open_file(settings, &stage, err) &&
              score(&stage, 0, prefill, &cpu, err) && score(&stage, 1, prefill, &gpu, err) &&
              (!memcmp(cpu.ptr, gpu.ptr, cpu.len) ||
               fail(err, "the logits are not the CPU's; 'engine trace' and 'diff' say where"));
    error_set(note, "the CPU's logits over %zu tokens, on %s", prefill + DECODE,
              settings->model ? settings->model : "generated weights");
    end(&stage);
    return ok;
}

static bool check_layer(const CheckSettings *settings, CheckNote *note, Error *err)
{
    return compare_layer(settings, 0, note, err);
}

static bool check_rewritten_layer(const CheckSettings *settings, CheckNote *note, Error *err)
{
    return compare_layer(settings, GPU_INTEGER_MOVES, note, err);
}

enum { FALLBACKS = CHECK_SHARED_FALLBACKS | CHECK_ORDER_FALLBACKS };

const CheckStage engine_stages[ENGINE_STAGE_COUNT] = {
    { "operations", "the start-up self-test: every operation against the CPU", check_operations,
      .fallbacks = FALLBACKS },
    { "layer", "a model's last layer and its head against the CPU", check_layer,
      .fallbacks = FALLBACKS },
    { "layer-moves", "the same, with integer moves for ptxas's half-float ones",
      .run = check_rewritten_layer },
};
