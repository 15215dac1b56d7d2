/* A passage's result depends on nothing but the passage. */
#include <math.h>
#include <string.h>

#include "int/model/instance.h"
#include "int/model/pooling.h"
#include "tests/int/model/open.h"

enum { CONTEXT = 150, PASSAGES = 24, MOST_OUTPUTS = 96 };

typedef uint32_t Outputs[PASSAGES][MOST_OUTPUTS];

static Instance *open_encoder(const Gguf *gguf, size_t threads, size_t batch)
{
    InstanceOptions options = { threads, CONTEXT, batch, .poison = true };
    Instance *instance;
    Error err;
    CHECK_OK(instance_open(gguf, &options, &instance, &err), err);
    return instance;
}

/* Returns the passes that it took, with at most `offered` passages in each. */
static size_t encode_all(Instance *instance, const Passage *given, size_t offered, Outputs out)
{
    const InstanceInfo *info = instance_info(instance);
    Passage passages[PASSAGES], *list[PASSAGES];
    size_t passes = 0;
    for (size_t i = 0; i < PASSAGES; i++) {
        passages[i] = given[i];
        passages[i].output = out[i];
        passages[i].output_count = info->pooling == POOLING_RANK ? 1 : info->width;
        list[i] = &passages[i];
    }
    for (size_t done = 0; done < PASSAGES; passes++)
        done += instance_encode(instance, list + done, MIN(PASSAGES - done, offered));
    return passes;
}

static void check_invariance(const char *name, Pooling pooling)
{
    static const size_t edges[] = { 1, 63, 64, 65, CONTEXT };
    Generated model = *generated_model(name);
    model.pooling = pooling;
    Gguf *gguf = generated_open(&model);
    int32_t ids[CONTEXT + PASSAGES];
    Passage passages[PASSAGES];
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        ids[i] = (int32_t)test_random_range(0, GENERATED_VOCABULARY - 1);
    for (size_t i = 0; i < PASSAGES; i++) {
        size_t count = i % 5 ? (size_t)test_random_range(2, 9) : edges[i / 5];
        passages[i] = (Passage){ ids + i, count, .first_count = (count + 1) / 2 };
    }
    Outputs alone = { 0 }, together = { 0 };
    Instance *instance = open_encoder(gguf, 1, CONTEXT);
    CHECK_EQ(encode_all(instance, passages, 1, alone), PASSAGES);
    CHECK(memcmp(alone[1], alone[2], sizeof alone[1]) != 0);
    CHECK(encode_all(instance, passages, PASSAGES, together) <= PASSAGES / 4);
    CHECK_MSG(!memcmp(alone, together, sizeof alone), "%s, together", name);
    instance_close(instance);

    instance = open_encoder(gguf, 3, (size_t)test_random_range(3, 40));
    Passage abandoned = { ids, CONTEXT, CONTEXT, 0, together[0], 1, false };
    instance_encode(instance, (Passage *[]){ &abandoned }, 1);
    encode_all(instance, passages, PASSAGES, together);
    CHECK_MSG(!memcmp(alone, together, sizeof alone), "%s, in parts", name);
    instance_close(instance);
    gguf_close(gguf);
}

TEST(encoder_results_are_the_same_in_any_company)
{
    for (Pooling pooling = POOLING_MEAN; pooling <= POOLING_RANK; pooling++) {
        check_invariance("bert", pooling);
        check_invariance("qwen3-embed", pooling);
    }
}

static long double f32_value(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

TEST(encoder_unit_vectors_are_as_exact_as_float32)
{
    Value *x = ARENA_ARRAY(test_arena(), Value, MAX_COLUMNS);
    uint32_t *out = ARENA_ARRAY(test_arena(), uint32_t, MAX_COLUMNS);
    pooling_unit(x, 3, out);
    CHECK(!out[0] && !out[1] && !out[2]);
    for (int bits = 0; bits <= 54; bits++) {
        size_t count = bits % 27 ? (size_t)test_random_range(1, 500) : MAX_COLUMNS;
        int64_t most = (INT64_C(1) << bits) - (bits > 0);
        long double squares = 0;
        for (size_t i = 0; i < count; i++) {
            x[i] = bits == 54 || i == 0 ? -most : test_random_range(-most, most);
            squares += (long double)x[i] * x[i];
        }
        pooling_unit(x, count, out);
        for (size_t i = 0; i < count; i++) {
            long double exact = x[i] / sqrtl(squares);
            CHECK(fabsl(f32_value(out[i]) - exact) <= 0x1.1p-24 * fabsl(exact) + 0x1p-29);
        }
    }
}

TEST(encoder_heads_are_within_their_bounds)
{
    for (int i = 0; i < 20000; i++) {
        int64_t range = INT64_C(1) << (i % 4 ? 33 : test_random_range(0, 54));
        Value x = test_random_range(-range, range), y = x, mean;
        long double real = ldexpl(x, -VALUE_FRACTION_BITS), share = 1 / (1 + expl(-2 * real));
        pooling_tanh(&y, 1);
        CHECK(fabsl(ldexpl(y, -VALUE_FRACTION_BITS) - tanhl(real)) <= 0x1.1p-28);
        CHECK(fabsl(f32_value(pooling_probability(x, -x)) - share) <= 0x1p-23 * share + 0x1p-57);
        pooling_mean(&(Int128){ (Int128)x * (1 << 20) - (1 << 19) }, 1, 1 << 20, &mean);
        CHECK_EQ(mean, x);
    }
}

TEST(encoder_files_that_lack_a_part_are_refused)
{
    static const struct {
        const char *model, *omit, *expected;
    } cases[] = {
        { "bert", "token_types.weight", "'token_types.weight' is missing" },
        { "bert-rank", "cls.weight", "the pooler" },
        { "bert-rank", "cls.output.weight", "'cls.output.weight' is missing" },
        { "qwen3-rank", RERANK_TEMPLATE_KEY, RERANK_TEMPLATE_KEY },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Generated model = *generated_model(cases[i].model);
        model.omit = cases[i].omit;
        Error err;
        CHECK(!instance_plan(generated_open(&model), &(InstanceOptions){ .threads = 1 },
                             &(InstanceInfo){ 0 }, &err));
        CHECK_MSG(strstr(err.text, cases[i].expected), "%s", err.text);
    }
}
