/* Streaming changes time and never bits; and where the file fails, so does the pass. */
#include "int/model/instance.h"
#include "tests/int/model/open.h"

enum { LENGTH = 40, ROW_BYTES = GENERATED_VOCABULARY * sizeof(int32_t) };

typedef struct {
    uint8_t *bytes; /* of the file, which the test may change */
    Gguf *gguf;
    InstanceInfo planned;
    int32_t tokens[LENGTH];
    int32_t logits[LENGTH][GENERATED_VOCABULARY];
} Subject;

static Instance *open_with(const Subject *subject, size_t threads, size_t batch, uint64_t cache)
{
    InstanceOptions options = { threads, LENGTH, batch, .expert_cache = cache };
    Instance *instance;
    Error err;
    CHECK_OK(instance_open(subject->gguf, &options, &instance, &err), err);
    CHECK_EQ(instance_info(instance)->expert_cache_bytes, cache);
    return instance;
}

static void *run_text(Instance *instance, const Subject *subject)
{
    int32_t(*logits)[GENERATED_VOCABULARY] = test_alloc(LENGTH * (size_t)ROW_BYTES);
    KvSequence *sequence = instance_sequence(instance, 0);
    Row rows[LENGTH];
    for (uint32_t p = 0; p < LENGTH; p++)
        rows[p] = (Row){ sequence, p, subject->tokens[p], .logits = logits[p] };
    instance_truncate(instance, sequence, 0);
    instance_forward(instance, rows, LENGTH);
    return logits;
}

static Subject *resident_run(const Generated *model)
{
    Subject *subject = test_alloc(sizeof *subject);
    Buffer file = buffer_make(test_arena(), SIZE_MAX);
    Error err;
    CHECK_OK(generated_write(model, NULL, &file, &err), err);
    CHECK_OK(gguf_open_memory(buffer_str(&file), &subject->gguf, &err), err);
    subject->bytes = file.ptr;
    for (size_t p = 0; p < LENGTH; p++)
        subject->tokens[p] = (int32_t)test_random_range(0, GENERATED_VOCABULARY - 1);
    Instance *instance = open_with(subject, 1, 0, 0);
    subject->planned = *instance_info(instance);
    memcpy(subject->logits, run_text(instance, subject), sizeof subject->logits);
    instance_close(instance);
    return subject;
}

static void check_same_bits(Instance *instance, const Subject *subject)
{
    CHECK_BYTES(run_text(instance, subject), subject->logits, sizeof subject->logits);
    CHECK(!instance_failure(instance));
}

static void check_any_cache(const Generated *model)
{
    static const size_t threads_and_batch[][2] = { { 1, 1 }, { 3, 0 }, { 2, 7 }, { 1, 2 } };
    const Subject *subject = resident_run(model);
    uint64_t least = subject->planned.least_expert_cache_bytes, all = subject->planned.expert_bytes;
    for (size_t i = 0; i < COUNT_OF(threads_and_batch); i++) {
        uint64_t cache =
            i < 2 ? least : (uint64_t)test_random_range((int64_t)least, (int64_t)all - 1);
        Instance *instance =
            open_with(subject, threads_and_batch[i][0], threads_and_batch[i][1], cache);
        check_same_bits(instance, subject);
        ExpertTraffic traffic = instance_traffic(instance);
        CHECK(traffic.read_bytes > 0 && traffic.read_bytes <= 2 * traffic.used_bytes);
        instance_close(instance);
    }
}

TEST(expert_cache_of_any_size_gives_the_resident_bits)
{
    check_any_cache(generated_model("granitemoe"));
}

/* Its experts end in part of a strip, and it has a shared one. */
TEST(expert_cache_serves_padded_experts_beside_a_shared_one)
{
    check_any_cache(generated_model("qwen2moe"));
}

TEST(expert_cache_reads_an_expert_in_several_pieces)
{
    Generated model = *generated_model("qwen2moe");
    model.hidden = 840;
    model.experts = 4;
    check_any_cache(&model);
}

static void flip_every_expert(const Subject *subject, const char *name)
{
    const GgufTensor *tensor = gguf_find_tensor(subject->gguf, name);
    for (uint64_t e = 1; e <= tensor->dims[2]; e++)
        subject->bytes[tensor->offset + e * (tensor->bytes / tensor->dims[2]) - 3] ^= 1;
}

TEST(expert_cache_fails_on_a_changed_bit_and_recovers_with_the_file)
{
    static const char *const names[] = { "blk.0.ffn_up_exps.weight", "blk.1.ffn_down_exps.weight" };
    const Subject *subject = resident_run(generated_model("granitemoe"));
    Instance *instance = open_with(subject, 2, 9, subject->planned.expert_bytes / 3);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        flip_every_expert(subject, names[i]);
        run_text(instance, subject);
        flip_every_expert(subject, names[i]);
        run_text(instance, subject);
        CHECK(instance_failure(instance));
        CHECK_CONTAINS(instance_failure(instance)->text, names[i]);
        instance_retry(instance);
        check_same_bits(instance, subject);
    }
    instance_close(instance);
}

TEST(expert_cache_refuses_a_nan_at_the_start_as_a_resident_load_does)
{
    const Subject *subject = resident_run(generated_model("granitemoe"));
    const GgufTensor *tensor = gguf_find_tensor(subject->gguf, "blk.1.ffn_down_exps.weight");
    size_t row_bytes = gguf_row_bytes(tensor->type, tensor->dims[0]);
    memset(subject->bytes + tensor->offset + tensor->bytes - row_bytes, 0xff, row_bytes);
    InstanceOptions options = { .threads = 2, .context = LENGTH };
    Instance *instance;
    Error resident, streamed;
    CHECK(!instance_open(subject->gguf, &options, &instance, &resident));
    options.expert_cache = subject->planned.least_expert_cache_bytes;
    CHECK(!instance_open(subject->gguf, &options, &instance, &streamed));
    CHECK_CONTAINS(resident.text, "holds a NaN");
    CHECK_CONTAINS(streamed.text, resident.text);
}
