#include "kernels/self_test.h"

#include "kernels/pack.h"
#include "rt/arena.h"

enum {
    COLUMNS = GROUP_COLUMNS + BLOCK_COLUMNS, /* ends in a short group, where the type allows */
    HEAD_SIZE = 48,
    KEYS = TILE_KEYS + 5,
    QUERY_COUNTS = 7, /* each up to six has its own code, and seven is split */
    MEMORY_BYTES = 1 << 20,
};

/* Each probe runs twice from the same seed, and returns what it computed. */
typedef struct {
    const Kernels *kernels;
    Arena *mem;
    uint64_t seed;
} Probe;

static void *take(Probe *p, size_t count, size_t size)
{
    void *block = arena_array(p->mem, count, size);
    ASSERT(block);
    return block;
}

static int32_t next_random(Probe *p)
{
    p->seed = p->seed * 6364136223846793005u + 1442695040888963407u;
    return (int32_t)(p->seed >> 32);
}

/* Within +-8, or some power of two less. */
static Value *random_values(Probe *p, size_t count)
{
    Value *x = take(p, count, sizeof *x);
    int shift = next_random(p) & 3;
    for (size_t i = 0; i < count; i++)
        x[i] = next_random(p) >> shift;
    return x;
}

static Str probe_rows(Probe *p, size_t variant)
{
    Value *x = random_values(p, COLUMNS), *y = random_values(p, COLUMNS);
    int32_t *gain = take(p, COLUMNS, sizeof *gain);
    for (size_t i = 0; i < COLUMNS; i++)
        gain[i] = next_random(p) / 2;
    p->kernels->norm(&(Norm){ COLUMNS, variant % 2, UINT64_C(1) << 40, gain, 29, y }, x, x);
    p->kernels->activate((Activation)variant, x, COLUMNS);
    p->kernels->multiply(x, y, COLUMNS);
    p->kernels->add(x, y, COLUMNS);
    return (Str){ (const uint8_t *)x, COLUMNS * sizeof *x };
}

/* One for each layout. */
static const GgufType probed_types[LAYOUT_COUNT] = {
    GGUF_Q4_0, GGUF_Q4_1, GGUF_Q5_0,   GGUF_Q5_1, GGUF_Q8_0, GGUF_IQ4_NL, GGUF_MXFP4,
    GGUF_Q2_K, GGUF_Q3_K, GGUF_IQ4_XS, GGUF_Q4_K, GGUF_Q5_K, GGUF_Q6_K,   GGUF_F16,
};

static Matrix random_matrix(Probe *p, GgufType type)
{
    size_t block = gguf_type_info(type)->block_values;
    Matrix matrix = matrix_plan(type, STRIP_ROWS, COLUMNS / block * block, WEIGHTS_NARROW);
    matrix_attach(&matrix, take(p, matrix_bytes(&matrix), 1));
    size_t halves = STRIP_ROWS * gguf_row_bytes(type, matrix.columns) / 2;
    uint16_t *source = take(p, halves, sizeof *source);
    /* Whichever of these is an F16 is finite, and from 2^-7 to 2^-3. */
    for (size_t i = 0; i < halves; i++)
        source[i] = (uint16_t)((next_random(p) & 0x8fff) | 0x2000);
    /* MXFP4's scales are bytes, and become 2^-7 to 2^-4. */
    for (size_t at = 0; type == GGUF_MXFP4 && at < 2 * halves; at += gguf_row_bytes(type, block))
        ((uint8_t *)source)[at] = (uint8_t)(MX_BIAS - 7 + (next_random(p) & 3));
    size_t packed = matrix_pack_rows(&matrix, type, 0, STRIP_ROWS, (const uint8_t *)source);
    ASSERT(packed == STRIP_ROWS);
    return matrix;
}

/* The first block is large and of one sign, so that its codes' sum has a high part. */
static Value *random_token(Probe *p, size_t count)
{
    Value *x = random_values(p, count);
    for (size_t i = 0; i < BLOCK_COLUMNS; i++)
        x[i] = (uint32_t)next_random(p);
    return x;
}

/* Between them, these take every size of register tile, AMX tiles both full and partial, and more
 * than one of NEON's runs. */
enum { SOME_TOKENS = 7, MANY_TOKENS = 47, ALL_TOKENS = 1 + SOME_TOKENS + MANY_TOKENS };

static Str probe_product(Probe *p, size_t variant)
{
    static const size_t token_counts[] = { 1, SOME_TOKENS, MANY_TOKENS };
    Matrix matrix = random_matrix(p, probed_types[variant]);
    size_t groups = MANY_TOKENS * column_groups(matrix.columns);
    Operand operand = { 0, matrix.columns, take(p, groups, sizeof(OperandGroup)),
                        take(p, groups, sizeof(OperandBytes)),
                        take(p, MANY_TOKENS, sizeof(int32_t)) };
    StripValues *out = take(p, ALL_TOKENS, sizeof *out), *next = out;
    for (size_t i = 0; i < COUNT_OF(token_counts); next += token_counts[i++]) {
        operand.tokens = token_counts[i];
        for (size_t token = 0; token < operand.tokens; token++)
            p->kernels->quantize((token % 2 ? random_values : random_token)(p, matrix.columns),
                                 &operand, token);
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
        turns[i] = next_random(p) / 8;
    }
    HeadTransform transform = { HEAD_SIZE, order, turns, turns + HEAD_SIZE / 2, NULL, NULL };
    return p->kernels->encode_head(&transform, random_values(p, HEAD_SIZE), codes);
}

static Str probe_attention(Probe *p, size_t variant)
{
    (void)variant;
    static const int64_t sinks_q19[QUERY_COUNTS / 2] = { 1234567, 7654321, 23456789 };
    uint8_t *pages[] = { take(p, kv_tile_bytes(HEAD_SIZE), 1),
                         take(p, kv_tile_bytes(HEAD_SIZE), 1) };
    Attention attention = { .pages = pages, .head_size = HEAD_SIZE };
    attention.score_stride = COUNT_OF(pages) * TILE_KEYS;
    attention.scores = take(p, QUERY_COUNTS * attention.score_stride, sizeof(int32_t));
    for (size_t i = 0; i < KEYS; i++) {
        int16_t key[MAX_HEAD_SIZE];
        int step = encode_random_head(p, key);
        p->kernels->store_head((KvTile *)(void *)pages[i / TILE_KEYS], i % TILE_KEYS, HEAD_SIZE,
                               key, step, random_values(p, HEAD_SIZE));
    }
    size_t values = (size_t)QUERY_COUNTS * (QUERY_COUNTS + 1) / 2 * HEAD_SIZE;
    Value *out = take(p, values, sizeof *out), *next = out;
    for (attention.count = 1; attention.count <= QUERY_COUNTS; attention.count++) {
        for (size_t i = 0; i < attention.count; i++, next += HEAD_SIZE) {
            int16_t *codes = take(p, padded_head_size(HEAD_SIZE), sizeof *codes);
            int step = encode_random_head(p, codes);
            attention.queries[i] = (Query){ codes,
                                            step,
                                            (uint32_t)(KEYS - i),
                                            next,
                                            (uint32_t)(i % 3 * 21),
                                            i % 2 ? &sinks_q19[i / 2] : NULL };
        }
        p->kernels->attend(&attention);
    }
    return (Str){ (const uint8_t *)out, values * sizeof *out };
}

static Str probe_delta(Probe *p, size_t variant)
{
    (void)variant;
    enum { KEY_SIZE = 32, TOKENS = 3, VALUES = TOKENS * BLOCK_COLUMNS };
    DeltaBlock *block = take(p, delta_block_bytes(KEY_SIZE), 1);
    Value *out = take(p, VALUES, sizeof *out);
    for (size_t at = 0; at < VALUES; at += BLOCK_COLUMNS) {
        int32_t units[2 * KEY_SIZE];
        for (size_t i = 0; i < COUNT_OF(units); i++)
            units[i] = next_random(p) / 64;
        DeltaToken token = { KEY_SIZE, units, units + KEY_SIZE, DELTA_ONE - 12345, DELTA_ONE / 3 };
        p->kernels->delta_step(block, &token, random_values(p, BLOCK_COLUMNS), out + at);
    }
    return (Str){ (const uint8_t *)out, VALUES * sizeof *out };
}

static const struct {
    const char *name;
    Str (*run)(Probe *p, size_t variant);
    size_t variants;
} probes[] = {
    { "norms and activations", probe_rows, ACTIVATION_COUNT },
    { "products", probe_product, LAYOUT_COUNT },
    { "attention", probe_attention, 1 },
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
