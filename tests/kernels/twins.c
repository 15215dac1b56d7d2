#include "tests/kernels/twins.h"

#include "tests/harness.h"
#include "tests/kernels/inputs.h"

static ValueKind any_kind(void)
{
    return (ValueKind)(test_random() % VALUE_KINDS);
}

static Value *copy_of(const Value *x, size_t count)
{
    return memcpy(test_alloc(count * sizeof *x), x, count * sizeof *x);
}

static Norm random_norm(size_t width)
{
    int32_t *gain = test_alloc(width * sizeof *gain);
    for (size_t i = 0; i < width; i++)
        gain[i] = (int32_t)test_random_range(-(1 << GAIN_BITS), 1 << GAIN_BITS);
    Norm norm = { .width = width, .gain = gain, .epsilon_q56 = test_random() >> 8 };
    norm.epsilon_q56 >>= test_random_range(0, 60);
    norm.centred = test_random() % 2;
    norm.gain_fraction_bits = (int)test_random_range(LEAST_GAIN_FRACTION_BITS, GAIN_BITS);
    norm.bias = test_random() % 2 ? input_values(any_kind(), width) : NULL;
    return norm;
}

void twin_rows(const Kernels *kernels)
{
    const Kernels *sets[] = { &kernels_scalar, kernels };
    for (size_t round = 0; round < 30 * (size_t)VALUE_KINDS; round++) {
        size_t count = round < VALUE_KINDS ? MAX_COLUMNS : (size_t)test_random_range(1, 700);
        const Value *x = input_values((ValueKind)(round % VALUE_KINDS), count);
        const Value *y = input_values(any_kind(), count);
        Norm norm = random_norm(count);
        Value *out[2][3 + ACTIVATION_COUNT];
        for (size_t s = 0; s < 2; s++) {
            for (size_t op = 0; op < COUNT_OF(out[s]); op++)
                out[s][op] = copy_of(x, count);
            sets[s]->norm(&norm, out[s][0], out[s][0]);
            sets[s]->add(out[s][1], y, count);
            sets[s]->multiply(out[s][2], y, count);
            for (Activation activation = 0; activation < ACTIVATION_COUNT; activation++)
                sets[s]->activate(activation, out[s][3 + activation], count);
        }
        for (size_t op = 0; op < COUNT_OF(out[0]); op++)
            CHECK_MSG(!memcmp(out[0][op], out[1][op], count * sizeof(Value)), "operation %zu", op);
    }
}

void twin_delta(const Kernels *kernels)
{
    static const int32_t fractions[] = { 0, 1, 77777, DELTA_ONE / 3, DELTA_ONE - 1, DELTA_ONE };
    for (size_t round = 0; round < 2 * (size_t)VALUE_KINDS; round++) {
        size_t size = round % 2 ? MAX_DELTA_KEY_SIZE : BLOCK_COLUMNS;
        size_t bytes = delta_block_bytes(size);
        DeltaBlock *blocks[] = { test_alloc(bytes), test_alloc(bytes) };
        for (size_t position = 0; position < 24; position++) {
            int32_t query[MAX_DELTA_KEY_SIZE], key[MAX_DELTA_KEY_SIZE];
            input_unit(query, size);
            input_unit(key, size);
            DeltaToken token = { size, query, key, DELTA_ONE, DELTA_ONE };
            if (position >= 12) {
                token.decay = fractions[test_random() % COUNT_OF(fractions)];
                token.rate = fractions[test_random() % COUNT_OF(fractions)];
            }
            const Value *value =
                input_values(position < 12 ? (ValueKind)(round / 2) : any_kind(), BLOCK_COLUMNS);
            Value out[2][BLOCK_COLUMNS];
            kernels_scalar.delta_step(blocks[0], &token, value, out[0]);
            kernels->delta_step(blocks[1], &token, value, out[1]);
            CHECK_BYTES(out[1], out[0], sizeof out[0]);
            CHECK_BYTES(blocks[1], blocks[0], bytes);
            CHECK(blocks[0]->bits <= 31);
        }
    }
}

static void compare_products(const Kernels *kernels, const Matrix *matrix, size_t first_kind,
                             size_t count)
{
    Value *tokens[40];
    for (size_t t = 0; t < count; t++)
        tokens[t] = input_values((ValueKind)((first_kind + t) % VALUE_KINDS), matrix->columns);
    size_t bytes = round_up(matrix->rows, STRIP_ROWS) * count * sizeof(Value);
    CHECK_MSG(!memcmp(run_product(kernels, matrix, tokens, count),
                      run_product(&kernels_scalar, matrix, tokens, count), bytes),
              "layout %d, %zu x %zu, %zu tokens", matrix->layout, matrix->rows, matrix->columns,
              count);
}

void twin_products(const Kernels *kernels)
{
    for (size_t f = 0; f < weight_format_count; f++) {
        for (WeightKind kind = 0; kind < WEIGHT_KINDS; kind++) {
            size_t rows = (size_t)test_random_range(STRIP_ROWS, STRIP_ROWS + 8);
            size_t columns = (size_t)test_random_range(GROUP_COLUMNS + 1, 600);
            Matrix matrix = input_matrix(weight_formats[f], kind, rows, columns).matrix;
            /* Every kind of value goes down both paths; 15 tokens take every size of tile. */
            for (size_t first = 0; first < VALUE_KINDS; first += FEW_TOKENS)
                compare_products(kernels, &matrix, first, FEW_TOKENS);
            compare_products(kernels, &matrix, 0, 1);
            compare_products(kernels, &matrix, 0, 15);
            /* A low AMX tile, a full one, and several of which the last overlaps. */
            compare_products(kernels, &matrix, 0, (size_t[]){ 7, 16, 35 }[kind % 3]);
        }
    }
    /* The longest row of the largest weights, which reaches the bound of 2^62. */
    WeightFormat q6_k = { GGUF_Q6_K, WEIGHTS_NARROW };
    Matrix longest = input_matrix(q6_k, WEIGHTS_EXTREME, 4, MAX_COLUMNS).matrix;
    compare_products(kernels, &longest, VALUES_FLAT, 1);
    compare_products(kernels, &longest, VALUES_FLAT, FEW_TOKENS + 1);
    compare_products(kernels, &longest, VALUES_FLAT, 8);
}

void twin_heads(const Kernels *kernels)
{
    const Kernels *sets[] = { &kernels_scalar, kernels };
    for (size_t round = 0; round < 20 * (size_t)VALUE_KINDS; round++) {
        size_t size = round < VALUE_KINDS ? MAX_HEAD_SIZE : 2 * (size_t)test_random_range(1, 80);
        const Value *key = input_values((ValueKind)(round % VALUE_KINDS), size);
        const Value *value = input_values(any_kind(), size);
        HeadTransform transform = input_transform(size);
        int8_t *balance = test_alloc(size / 2);
        for (size_t i = 0; i < size / 2; i++)
            balance[i] = (int8_t)test_random_range(-MAX_BALANCE, MAX_BALANCE);
        transform.balance = test_random() % 2 ? balance : NULL;
        transform.offset = test_random() % 2 ? input_values(any_kind(), size) : NULL;
        KvType type = (KvType)(round / VALUE_KINDS % (KV_I4 + 1));
        KvTile *tiles[2];
        for (size_t s = 0; s < 2; s++) {
            int16_t *codes = test_alloc(padded_head_size(size) * sizeof *codes);
            int step = sets[s]->encode_head(&transform, key, codes);
            tiles[s] = test_alloc(kv_tile_bytes(size, type));
            sets[s]->store_head(tiles[s], round % TILE_KEYS, size, type, codes, step, value);
        }
        CHECK_BYTES(tiles[1], tiles[0], kv_tile_bytes(size, type));
    }
}

static void compare_attention(const Kernels *kernels, const Attention *attention)
{
    Value *expected[MAX_QUERIES];
    kernels_scalar.attend(attention);
    for (size_t q = 0; q < attention->count; q++) {
        expected[q] = copy_of(attention->queries[q].out, attention->head_size);
        test_random_fill(attention->queries[q].out, attention->head_size * sizeof(Value));
    }
    kernels->attend(attention);
    for (size_t q = 0; q < attention->count; q++)
        CHECK_BYTES(attention->queries[q].out, expected[q], attention->head_size * sizeof(Value));
}

void twin_attention(const Kernels *kernels)
{
    for (size_t round = 0; round < 6 * (size_t)VALUE_KINDS; round++) {
        size_t size = round < 4 ? MAX_HEAD_SIZE : 2 * (size_t)test_random_range(1, 40);
        size_t positions = (size_t)test_random_range(1, 200);
        ValueKind kind = round % 2 ? VALUES_ORDINARY : (ValueKind)(round / 2 % VALUE_KINDS);
        KvType type = (KvType)((round + 1) / 2 % (KV_I4 + 1));
        Attention attention = input_attention_of(type, size, positions);
        for (size_t p = 0; p < positions; p++) {
            const Value *key = input_values(kind, size);
            store_position(&attention, p, key, input_values(round % 3 ? kind : any_kind(), size));
        }
        size_t whole = (positions - 1) / TILE_KEYS;
        attention.tile_turns = input_tile_turns(size, whole + 1);
        attention.kept = (size_t)test_random_range(0, (int64_t)whole);
        attention.skipped = (size_t)test_random_range(0, (int64_t)(whole - attention.kept));
        positions -= attention.skipped * TILE_KEYS;
        for (size_t q = 0; q <= round % MAX_QUERIES; q++) {
            const Value *query = input_values(q % 2 ? any_kind() : kind, size);
            add_query(&attention, query, (size_t)test_random_range(1, (int64_t)positions));
            if (test_random_range(0, 1))
                anchor_last_query(&attention, query, input_values(q % 3 ? kind : any_kind(), size));
            Query *added = &attention.queries[attention.count - 1];
            if (test_random_range(0, 1))
                added->passed =
                    (uint32_t)test_random_range(0, MIN(added->visible, (uint32_t)TILE_KEYS) - 1);
            int64_t *sink = test_alloc(sizeof *sink), most = INT64_C(1) << (q % 5 ? 24 : 46);
            *sink = test_random_range(-most, most);
            added->sink_q19 = test_random_range(0, 1) ? sink : NULL;
        }
        compare_attention(kernels, &attention);
    }

    /* A flat row of the largest values, long enough that its sums need a coarser unit. */
    size_t positions = (1 << 17) + 1;
    Attention attention = input_attention(2, TILE_KEYS);
    uint8_t **pages = test_alloc((positions / TILE_KEYS + 1) * sizeof *pages);
    for (size_t p = 0; p < TILE_KEYS; p++)
        store_position(&attention, p, (Value[]){ 1, 1 },
                       (Value[]){ TWO_BYTE_LIMIT, -TWO_BYTE_LIMIT });
    for (size_t i = 0; i <= positions / TILE_KEYS; i++)
        pages[i] = attention.pages[0];
    attention.pages = pages;
    attention.score_stride = round_up(positions, TILE_KEYS);
    attention.scores = test_alloc(2 * attention.score_stride * sizeof(int32_t));
    add_query(&attention, (Value[]){ 1, 1 }, positions - 2);
    add_query(&attention, (Value[]){ 1, 1 }, positions);
    compare_attention(kernels, &attention);
    CHECK_EQ(attention.queries[0].out[0], TWO_BYTE_LIMIT);
    CHECK_EQ(attention.queries[1].out[1], -TWO_BYTE_LIMIT);
}
