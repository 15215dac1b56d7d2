/* A row's logits depend on its sequence's tokens and on nothing else. */
#include "int/model/instance.h"

#include "int/audit/suite.h"
#include "int/cache/kv_cache.h"
#include "kernels/nvidia/start.h"
#include "tests/harness.h"
#include "tests/int/model/open.h"
#include "tests/nvidia/driver/simulator.h"

/* Long enough for every window to leave its first tile. */
enum { LENGTH = 140, SEQUENCES = 3, ROW_BYTES = GENERATED_VOCABULARY * sizeof(int32_t) };

typedef struct {
    int32_t tokens[LENGTH];
    int32_t logits[LENGTH][GENERATED_VOCABULARY];
} Text;

static Instance *open_instance(const Gguf *gguf, ModelModes modes, size_t threads, size_t batch,
                               const char *kernels)
{
    InstanceOptions options = { threads,       LENGTH, batch, SEQUENCES, .kernels = kernels,
                                .modes = modes };
    Instance *instance;
    Error err;
    CHECK_OK(instance_open(gguf, &options, &instance, &err), err);
    return instance;
}

/* Token by token on the scalar kernels, one sequence at a time. */
static Text *reference_texts(const Gguf *gguf, ModelModes modes)
{
    Text *texts = test_alloc(SEQUENCES * sizeof *texts);
    Instance *instance = open_instance(gguf, modes, 1, 1, "scalar");
    for (size_t s = 0; s < SEQUENCES; s++) {
        for (uint32_t p = 0; p < LENGTH; p++) {
            texts[s].tokens[p] = (int32_t)test_random_range(0, GENERATED_VOCABULARY - 1);
            Row row = { instance_sequence(instance, s), p, texts[s].tokens[p],
                        .logits = texts[s].logits[p] };
            instance_forward(instance, &row, 1);
        }
    }
    instance_close(instance);
    CHECK(memcmp(texts[0].logits[LENGTH - 1], texts[1].logits[LENGTH - 1], ROW_BYTES) != 0);
    return texts;
}

/* Leaves other tokens' keys behind, in the sequence's last page and in the free ones. */
static void take_a_wrong_turn(Instance *instance, KvSequence *sequence)
{
    size_t length = instance_length(sequence), back = test_random() % 3;
    if (sequence->cache->shape.state_bytes) /* which could not go back further */
        back = MIN(back, length - sequence->settled);
    for (uint32_t p = (uint32_t)length; p < MIN(length + 4, (size_t)LENGTH); p++)
        instance_forward(instance, &(Row){ sequence, p, 7, .guess = true }, 1);
    instance_truncate(instance, sequence, length - MIN(length, back));
}

static void run_ragged_batches(Instance *instance, const Text *texts)
{
    int32_t(*logits)[GENERATED_VOCABULARY] = test_alloc(LENGTH * (size_t)ROW_BYTES);
    for (size_t done = 0; done < SEQUENCES;) {
        take_a_wrong_turn(instance, instance_sequence(instance, test_random() % SEQUENCES));
        Row rows[LENGTH];
        const int32_t *expected[LENGTH];
        size_t next[SEQUENCES], count = 0, s = 0;
        for (size_t i = 0; i < SEQUENCES; i++)
            next[i] = instance_length(instance_sequence(instance, i));
        for (int64_t left = test_random_range(1, LENGTH); left > 0; left--) {
            s = test_random() % 8 ? s : test_random() % SEQUENCES;
            if (next[s] == LENGTH)
                continue;
            uint32_t p = (uint32_t)next[s]++;
            rows[count] = (Row){ instance_sequence(instance, s), p, texts[s].tokens[p],
                                 test_random() % 2 ? logits[count] : NULL, test_random() % 4 > 0 };
            expected[count++] = texts[s].logits[p];
        }
        instance_forward(instance, rows, count);
        for (size_t i = 0; i < count; i++) {
            if (rows[i].logits)
                CHECK_BYTES(rows[i].logits, expected[i], ROW_BYTES);
        }
        for (done = 0; done < SEQUENCES && next[done] + 2 >= LENGTH;)
            done++;
    }
}

static void check_invariance(const char *architecture, ModelModes modes)
{
    Gguf *gguf = generated_open(generated_model(architecture));
    const Text *texts = reference_texts(gguf, modes);
    static const size_t threads_and_batch[][2] = { { 1, 0 }, { 2, 3 }, { 7, 17 } };
    for (size_t i = 0; i < COUNT_OF(threads_and_batch); i++) {
        Instance *instance =
            open_instance(gguf, modes, threads_and_batch[i][0], threads_and_batch[i][1], NULL);
        run_ragged_batches(instance, texts);
        instance_close(instance);
    }
    gguf_close(gguf);
}

TEST(instance_is_the_same_in_any_batch_for_each_model_of_the_audit)
{
    for (const char *const *name = suite_numbered(LATEST_SUITE)->generated_models; *name; name++)
        check_invariance(*name, (ModelModes){ 0 });
}

TEST(instance_is_the_same_in_any_batch_with_a_small_cache_that_rolls)
{
    check_invariance("qwen2", (ModelModes){ KV_I4, .rolling_window = 128, .sink_tokens = 64 });
    check_invariance("gemma3", (ModelModes){ KV_I8, .rolling_window = 64 });
}

/* With one page of pinned memory. */
static GpuRequest simulated_gpu(void)
{
    GpuImage image;
    Error err;
    if (!gpu_image_read(&image, &err))
        test_skip("%s", err.text);
    GpuRequest gpu = { GPU_ALL_LAYERS, GIB, .pinned_bytes = GPU_PAGE };
    CHECK_OK(gpu_start(&(GpuOptions){ .pinned_bytes = GPU_PAGE }, test_arena(), &gpu.kernels, &err),
             err);
    return gpu;
}

static Instance *open_on_gpu(const Gguf *gguf, GpuRequest gpu, size_t context, size_t batch)
{
    InstanceOptions options = { 2, context, batch, SEQUENCES, .poison = true, .gpu = gpu };
    Instance *instance;
    Error err;
    CHECK_OK(instance_open(gguf, &options, &instance, &err), err);
    return instance;
}

/* One has windows, and the other a recurrent layer on the CPU. */
TEST(instance_is_the_same_in_any_batch_on_the_simulated_gpu)
{
    GpuRequest gpu = simulated_gpu();
    for (const char *const *name = (const char *[]){ "phi3", "qwen35", NULL }; *name; name++) {
        Gguf *gguf = generated_open(generated_model(*name));
        Instance *instance = open_on_gpu(gguf, gpu, LENGTH, 17);
        run_ragged_batches(instance, reference_texts(gguf, (ModelModes){ 0 }));
        CHECK(!instance_gpu_failed(instance));
        instance_close(instance);
        gguf_close(gguf);
    }
    Error err;
    gpu_close(gpu.kernels->gpu);
    CHECK_OK(simulator_is_empty(&err), err);
}

TEST(instance_cuts_a_pass_that_would_overflow_the_pinned_memory)
{
    enum { ROWS = 24, PINNED = 24 << 10 };
    GpuRequest gpu = simulated_gpu();
    gpu.pinned_bytes = PINNED;
    Gguf *gguf = generated_open(generated_model("phi3"));
    const Text *expected = reference_texts(gguf, (ModelModes){ 0 });
    Instance *instance = open_on_gpu(gguf, gpu, LENGTH, ROWS);
    size_t batch = instance_info(instance)->batch;
    CHECK(batch > ROWS / 2 && batch < ROWS);

    Text *actual = test_alloc(sizeof *actual);
    Row rows[ROWS];
    for (uint32_t p = 0; p < ROWS; p++)
        rows[p] = (Row){ instance_sequence(instance, 0), p, expected->tokens[p],
                         .logits = actual->logits[p] };
    uint64_t before = simulator_report().submissions;
    instance_forward(instance, rows, ROWS);
    CHECK(simulator_report().submissions == before + 3); /* as logits take room too */
    CHECK_BYTES(actual->logits, expected->logits, (size_t)ROWS * ROW_BYTES);
}
