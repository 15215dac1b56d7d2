/* A row's logits depend on its sequence's tokens and on nothing else. */
#include "int/model/instance.h"

#include "int/audit/suite.h"
#include "int/cache/kv_cache.h"
#include "tests/harness.h"
#include "tests/int/model/open.h"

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
