#include "kernels/self_test.h"

#include "kernels/probe.h"

enum {
    COLUMNS = GROUP_COLUMNS + BLOCK_COLUMNS, /* ends in a short group, where the type allows */
    HEAD_SIZE = 48,
    KEYS = TILE_KEYS + 5,
    QUERY_COUNTS = 7, /* each up to six has its own code, and seven is split */
    MEMORY_BYTES = 1 << 20,
};

static Str probe_rows(Probe *p, size_t variant)
{
    Value *x = probe_values(p, COLUMNS), *y = probe_values(p, COLUMNS);
    int32_t *gain = probe_take(p, COLUMNS, sizeof *gain);
    for (size_t i = 0; i < COLUMNS; i++)
        gain[i] = probe_random(p) / 2;
    p->kernels->norm(&(Norm){ COLUMNS, variant % 2, UINT64_C(1) << 40, gain, 29, y }, x, x);
    p->kernels->activate((Activation)variant, x, COLUMNS);
    p->kernels->multiply(x, y, COLUMNS);
    p->kernels->add(x, y, COLUMNS);
    return (Str){ (const uint8_t *)x, COLUMNS * sizeof *x };
}

/* Between them, these take every size of register tile, AMX tiles both full and partial, and more
 * than one of NEON's runs. */
enum { SOME_TOKENS = 7, MANY_TOKENS = 47, ALL_TOKENS = 1 + SOME_TOKENS + MANY_TOKENS };

static Str probe_product(Probe *p, size_t variant)
{
    static const size_t token_counts[] = { 1, SOME_TOKENS, MANY_TOKENS };
    Matrix matrix = probe_matrix(p, (LayoutId)variant, STRIP_ROWS, COLUMNS);
    size_t groups = MANY_TOKENS * column_groups(matrix.columns);
    Operand operand = { 0, matrix.columns, probe_take(p, groups, sizeof(OperandGroup)),
                        probe_take(p, groups, sizeof(OperandBytes)),
                        probe_take(p, MANY_TOKENS, sizeof(int32_t)) };
    StripValues *out = probe_take(p, ALL_TOKENS, sizeof *out), *next = out;
    for (size_t i = 0; i < COUNT_OF(token_counts); next += token_counts[i++]) {
        operand.tokens = token_counts[i];
        for (size_t token = 0; token < operand.tokens; token++)
            p->kernels->quantize(
                (token % 2 ? probe_values : probe_lopsided_values)(p, matrix.columns), &operand,
                token);
        p->kernels->product(&matrix, 0, &operand, next);
    }
    return (Str){ (const uint8_t *)out, ALL_TOKENS * sizeof *out };
}

static int encode_random_head(Probe *p, int16_t *codes)
{
    uint16_t order[HEAD_SIZE];
    int32_t turns[HEAD_SIZE];
    for (size_t i = 0; i < HEAD_SIZE; i++) {
        order[i] = (uint16_t)i;
        turns[i] = probe_random(p) / 8;
    }
    HeadTransform transform = { HEAD_SIZE, order, turns, turns + HEAD_SIZE / 2, NULL, NULL };
    return p->kernels->encode_head(&transform, probe_values(p, HEAD_SIZE), codes);
}

static int32_t *random_words(Probe *p, size_t count, int32_t divisor)
{
    int32_t *words = probe_take(p, count, sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i] = probe_random(p) / divisor;
    return words;
}

/* The variant is the cache's type. The smaller ones share all but their tiles with the first, so
 * a few keys and queries serve, and keep start-up short. The page in the middle is skipped. */
static Str probe_attention(Probe *p, size_t variant)
{
    static const int64_t sinks_q19[QUERY_COUNTS / 2] = { 1234567, 7654321, 23456789 };
    KvType type = (KvType)variant;
    uint8_t *pages[] = { probe_take(p, kv_tile_bytes(HEAD_SIZE, type), 1), NULL,
                         probe_take(p, kv_tile_bytes(HEAD_SIZE, type), 1) };
    Attention attention = {
        .pages = pages, .head_size = HEAD_SIZE, .type = type, .kept = 1, .skipped = 1
    };
    attention.tile_turns = random_words(p, COUNT_OF(pages) * HEAD_SIZE, 4);
    attention.score_stride = COUNT_OF(pages) * TILE_KEYS;
    attention.scores = probe_take(p, QUERY_COUNTS * attention.score_stride, sizeof(int32_t));
    for (size_t i = 0; i < KEYS; i += type == KV_I16 ? 1 : 11) {
        int16_t key[MAX_HEAD_SIZE];
        int step = encode_random_head(p, key);
        p->kernels->store_head((KvTile *)(void *)pages[i / TILE_KEYS * 2], i % TILE_KEYS, HEAD_SIZE,
                               type, key, step, probe_values(p, HEAD_SIZE));
    }
    size_t most = type == KV_I16 ? QUERY_COUNTS : 1, values = most * (most + 1) / 2 * HEAD_SIZE;
    Value *out = probe_take(p, values, sizeof *out), *next = out;
    for (attention.count = 1; attention.count <= most; attention.count++) {
        for (size_t i = 0; i < attention.count; i++, next += HEAD_SIZE) {
            int16_t *codes = probe_take(p, padded_head_size(HEAD_SIZE), sizeof *codes);
            int step = encode_random_head(p, codes);
            attention.queries[i] = (Query){ codes,
                                            step,
                                            (uint32_t)(KEYS - i),
                                            next,
                                            (uint32_t)(i % 3 * 21),
                                            i % 2 ? &sinks_q19[i / 2] : NULL,
                                            i % 3 == 1 ? random_words(p, HEAD_SIZE, 64) : NULL,
                                            step + (int32_t)i - 2 };
        }
        p->kernels->attend(&attention);
    }
    return (Str){ (const uint8_t *)out, values * sizeof *out };
}

static Str probe_delta(Probe *p, size_t variant)
{
    (void)variant;
    enum { KEY_SIZE = 32, TOKENS = 3, VALUES = TOKENS * BLOCK_COLUMNS };
    DeltaBlock *block = probe_take(p, delta_block_bytes(KEY_SIZE), 1);
    Value *out = probe_take(p, VALUES, sizeof *out);
    for (size_t at = 0; at < VALUES; at += BLOCK_COLUMNS) {
        int32_t units[2 * KEY_SIZE];
        for (size_t i = 0; i < COUNT_OF(units); i++)
            units[i] = probe_random(p) / 64;
        DeltaToken token = { KEY_SIZE, units, units + KEY_SIZE, DELTA_ONE - 12345, DELTA_ONE / 3 };
        p->kernels->delta_step(block, &token, probe_values(p, BLOCK_COLUMNS), out + at);
    }
    return (Str){ (const uint8_t *)out, VALUES * sizeof *out };
}

/* Each runs twice from the same seed, and returns what it computed. */
static const struct {
    const char *name;
    Str (*run)(Probe *p, size_t variant);
    size_t variants;
} probes[] = {
    { "norms and activations", probe_rows, ACTIVATION_COUNT },
    { "products", probe_product, LAYOUT_COUNT },
    { "attention", probe_attention, KV_I4 + 1 },
    { "the delta rule", probe_delta, 1 },
};

static const char *first_difference(const Kernels *kernels, Arena *mem)
{
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        for (size_t variant = 0; variant < probes[i].variants; variant++) {
            Str expected = probes[i].run(&(Probe){ &kernels_scalar, mem, variant }, variant);
            Str actual = probes[i].run(&(Probe){ kernels, mem, variant }, variant);
            if (memcmp(expected.ptr, actual.ptr, expected.len) != 0)
                return probes[i].name;
            arena_rewind(mem, 0);
        }
    }
    return NULL;
}

bool kernels_self_test(const Kernels *kernels, Error *err)
{
    Arena mem;
    if (!arena_create(&mem, MEMORY_BYTES, err))
        return false;
    const char *different = first_difference(kernels, &mem);
    arena_destroy(&mem);
    return !different || fail(err,
                              "the %s kernels fail their self-test on this machine, in %s; choose "
                              "others with --kernels",
                              kernels->name, different);
}
