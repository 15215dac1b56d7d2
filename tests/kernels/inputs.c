#include "tests/kernels/inputs.h"

#include <math.h>

#include "kernels/scalar/anchor.h"
#include "rt/fixed/ieee.h"
#include "rt/fixed/precise.h"
#include "tests/harness.h"

static int64_t random_of_bits(int64_t bits)
{
    return test_random_range(-(INT64_C(1) << bits), INT64_C(1) << bits);
}

static int64_t random_sign(void)
{
    return test_random() % 2 ? 1 : -1;
}

Value *input_values(ValueKind kind, size_t count)
{
    Value *x = test_alloc(count * sizeof *x);
    int64_t bits = test_random_range(0, 54), sign = random_sign();
    int64_t unit = INT64_C(1) << test_random_range(0, 38);
    for (size_t i = 0; i < count; i++) {
        size_t in_group = i % GROUP_COLUMNS;
        if (kind == VALUES_ORDINARY || kind == VALUES_OUTLIERS)
            x[i] = random_of_bits(kind == VALUES_OUTLIERS && test_random() % 300 == 0 ? 44 : 28);
        else if (kind == VALUES_ANY_SIZE || kind == VALUES_SCATTERED)
            x[i] = random_of_bits(kind == VALUES_ANY_SIZE ? bits : test_random_range(0, 54));
        else if (kind == VALUES_FLAT)
            x[i] = sign * unit * (OPERAND_SUM_LIMIT / GROUP_COLUMNS);
        else if (kind == VALUES_PEAKS)
            x[i] = in_group < OPERAND_SUM_LIMIT / OPERAND_LIMIT ? sign * unit * OPERAND_LIMIT : 0;
        else if (kind == VALUES_LOW_BYTES)
            x[i] = unit * (sign * 1536 - 128);
        else if (kind == VALUES_SATURATED)
            x[i] = (bits % 2 ? sign : random_sign()) * VALUE_LIMIT;
    }
    return x;
}

void input_unit(int32_t *unit, size_t size)
{
    uint64_t kind = test_random() % 8, channel = test_random() % size;
    double squares = 0;
    for (size_t i = 0; i < size; i++) {
        unit[i] = kind == 0   ? -1
                  : kind == 1 ? i == channel
                              : (int32_t)test_random_range(-999, 999) | 1;
        squares += (double)unit[i] * unit[i];
    }
    for (size_t i = 0; i < size; i++)
        unit[i] = (int32_t)(unit[i] / sqrt(squares) * DELTA_ONE);
}

double real_value(Value value)
{
    return ldexp((double)value, -VALUE_FRACTION_BITS);
}

const WeightFormat weight_formats[] = {
    { GGUF_Q4_0, WEIGHTS_NARROW },   { GGUF_Q4_1, WEIGHTS_NARROW },
    { GGUF_Q5_0, WEIGHTS_NARROW },   { GGUF_Q5_1, WEIGHTS_NARROW },
    { GGUF_Q8_0, WEIGHTS_NARROW },   { GGUF_Q4_K, WEIGHTS_NARROW },
    { GGUF_Q5_K, WEIGHTS_NARROW },   { GGUF_Q6_K, WEIGHTS_NARROW },
    { GGUF_F32, WEIGHTS_NARROW },    { GGUF_F16, WEIGHTS_NARROW },
    { GGUF_BF16, WEIGHTS_NARROW },   { GGUF_F32, WEIGHTS_WIDE },
    { GGUF_F16, WEIGHTS_WIDE },      { GGUF_BF16, WEIGHTS_WIDE },
    { GGUF_Q2_K, WEIGHTS_NARROW },   { GGUF_Q3_K, WEIGHTS_NARROW },
    { GGUF_IQ4_NL, WEIGHTS_NARROW }, { GGUF_IQ4_XS, WEIGHTS_NARROW },
    { GGUF_MXFP4, WEIGHTS_NARROW },
};
const size_t weight_format_count = COUNT_OF(weight_formats);

/* For extremes, the row's bits choose each end. */
static uint32_t random_float(IeeeFormat format, WeightKind kind, size_t row)
{
    if (kind == WEIGHTS_ORDINARY)
        return ieee_encode(format, random_sign() * test_random_range(1 << 22, 1 << 24), -34);
    if (kind == WEIGHTS_EXTREME)
        return ieee_encode(format, (row & 1 ? 1 : -1) * (row & 2 ? 2047 : 2048), -20);
    uint32_t sign = (uint32_t)(test_random() % 2) << (format.exponent_bits + format.fraction_bits);
    return row % 8 == 0 ? sign : sign | (uint32_t)test_random_range(0, ieee_infinity(format) - 1);
}

/* Short of those at which a weight overflows binary32. */
static uint8_t random_power(WeightKind kind, size_t row)
{
    if (kind != WEIGHTS_ANY_SIZE)
        return (uint8_t)(MX_BIAS - 10 - (kind == WEIGHTS_ORDINARY ? test_random() % 4 : 0));
    int64_t top = (int64_t)(row * 89 % 253);
    return (uint8_t)test_random_range(row % 4 ? MAX(top - 34, 0) : 0, top);
}

static void make_extreme(GgufType type, size_t row, Block *block)
{
    const GgufTypeInfo *info = gguf_type_info(type);
    int highest = (1 << info->code_bits) - 1, lowest = type == GGUF_MXFP4 ? 7 : 0;
    memset(block->code, row & 4 ? highest : lowest, sizeof block->code);
    if (info->block_values != GROUP_COLUMNS)
        return;
    int most = type == GGUF_Q6_K ? 127 : type == GGUF_Q2_K ? 15 : info->has_min ? 63 : 31;
    memset(block->sub_scale, info->has_min || row & 8 ? most : -most - 1, sizeof block->sub_scale);
    memset(block->sub_min, info->has_min ? most : 0, sizeof block->sub_min);
}

static void write_block(GgufType type, WeightKind kind, size_t row, uint8_t *bytes)
{
    const GgufTypeInfo *info = gguf_type_info(type);
    if (info->code_bits == 0) {
        IeeeFormat format = type == GGUF_F32 ? IEEE_F32 : type == GGUF_F16 ? IEEE_F16 : IEEE_BF16;
        uint32_t bits = random_float(format, kind, row);
        memcpy(bytes, &bits, info->block_bytes);
        return;
    }
    Block block;
    test_random_fill(bytes, info->block_bytes);
    block_unpack(type, bytes, &block);
    if (kind == WEIGHTS_EXTREME)
        make_extreme(type, row, &block);
    block.scale_e8m0 = random_power(kind, row);
    block.scale_f16 = (uint16_t)random_float(IEEE_F16, kind, row);
    block.min_f16 = info->has_min ? (uint16_t)random_float(IEEE_F16, kind, row) : 0;
    if (kind == WEIGHTS_EXTREME && info->has_min && info->block_values == GROUP_COLUMNS)
        block.min_f16 += (MIN_BITS - GROUP_SCALE_BITS) << 10; /* both then reach their bounds */
    block_pack(type, &block, bytes);
}

InputMatrix input_matrix(WeightFormat format, WeightKind kind, size_t rows, size_t columns)
{
    const GgufTypeInfo *info = gguf_type_info(format.type);
    columns = round_up(columns, info->block_values);
    size_t stride = gguf_row_bytes(format.type, columns);
    uint8_t *file_rows = test_alloc(rows * stride);
    Matrix matrix = matrix_plan(format.type, rows, columns, format.width);
    matrix_attach(&matrix, test_alloc(matrix_bytes(&matrix)));
    for (size_t row = 0; row < rows; row++) {
        for (size_t at = 0; at < stride; at += info->block_bytes)
            write_block(format.type, kind, row, file_rows + row * stride + at);
    }
    CHECK_EQ(matrix_pack_rows(&matrix, format.type, 0, rows, file_rows), rows);
    return (InputMatrix){ matrix, file_rows };
}

static void *poisoned(size_t size)
{
    return memset(test_alloc(size), 0xa5, size);
}

Operand input_operand(size_t tokens, size_t columns)
{
    size_t groups = tokens * column_groups(columns);
    return (Operand){ tokens, columns, poisoned(groups * sizeof(OperandGroup)),
                      poisoned(groups * sizeof(OperandBytes)), poisoned(tokens * sizeof(int32_t)) };
}

StripValues *run_product(const Kernels *kernels, const Matrix *matrix, Value *const *tokens,
                         size_t count)
{
    size_t strips = round_up(matrix->rows, STRIP_ROWS) / STRIP_ROWS;
    Operand operand = input_operand(count, matrix->columns);
    for (size_t t = 0; t < count; t++)
        kernels->quantize(tokens[t], &operand, t);
    StripValues *out = poisoned(strips * count * sizeof *out);
    for (size_t strip = 0; strip < strips; strip++)
        kernels->product(matrix, strip, &operand, out + strip * count);
    return out;
}

static HeadTransform make_transform(size_t size, bool turned)
{
    uint16_t *order = test_alloc(size * sizeof *order);
    int32_t *cosine = test_alloc(size / 2 * sizeof *cosine),
            *sine = test_alloc(size / 2 * sizeof *sine);
    for (size_t i = 0; i < size; i++)
        order[i] = (uint16_t)(turned ? i % (size / 2) * 2 + i / (size / 2) : i);
    for (size_t i = 0; i < size / 2; i++) {
        Rotation turn = rotation_q30(turned ? test_random() : 0);
        cosine[i] = turn.cosine;
        sine[i] = turn.sine;
    }
    return (HeadTransform){ size, order, cosine, sine, NULL, NULL };
}

HeadTransform input_transform(size_t size)
{
    return make_transform(size, true);
}

HeadTransform identity_transform(size_t size)
{
    return make_transform(size, false);
}

Attention input_attention(size_t head_size, size_t positions)
{
    return input_attention_of(KV_I16, head_size, positions);
}

Attention input_attention_of(KvType type, size_t head_size, size_t positions)
{
    size_t stride = round_up(positions, TILE_KEYS),
           bytes = CACHE_LINE + kv_tile_bytes(head_size, type);
    uint8_t **pages = test_alloc(stride / TILE_KEYS * sizeof *pages);
    for (size_t i = 0; i < stride / TILE_KEYS; i++) {
        pages[i] = test_alloc(bytes);
        test_random_fill(pages[i], bytes);
    }
    return (Attention){ .pages = pages,
                        .tile_offset = CACHE_LINE,
                        .head_size = head_size,
                        .scores = poisoned(MAX_QUERIES * stride * sizeof(int32_t)),
                        .score_stride = stride,
                        .type = type };
}

const int32_t *input_tile_turns(size_t head_size, size_t tiles)
{
    int32_t *turns = test_alloc(tiles * head_size * sizeof *turns);
    for (size_t t = 0; t < tiles; t++) {
        HeadTransform turn = input_transform(head_size);
        memcpy(turns + t * head_size, turn.cosine_q30, head_size / 2 * sizeof *turns);
        memcpy(turns + t * head_size + head_size / 2, turn.sine_q30, head_size / 2 * sizeof *turns);
    }
    return turns;
}

void anchor_last_query(Attention *attention, const Value *query, const Value *bias)
{
    size_t size = attention->head_size;
    HeadTransform identity = identity_transform(size);
    Anchor *anchor = test_alloc(sizeof *anchor + padded_head_size(size) * sizeof(int16_t));
    anchor->step = kernels_scalar.encode_head(&identity, bias, anchor->codes);
    int32_t *moments = test_alloc(size * sizeof *moments);
    Query *last = &attention->queries[attention->count - 1];
    last->moments = moments;
    last->anchor_step = anchor_query(anchor, &identity, query, moments) - last->step;
}

void store_position(const Attention *attention, size_t position, const Value *key,
                    const Value *value)
{
    HeadTransform identity = identity_transform(attention->head_size);
    int16_t codes[MAX_HEAD_SIZE];
    int step = kernels_scalar.encode_head(&identity, key, codes);
    void *tile = attention->pages[position / TILE_KEYS] + attention->tile_offset;
    kernels_scalar.store_head(tile, position % TILE_KEYS, attention->head_size, attention->type,
                              codes, step, value);
}

void add_query(Attention *attention, const Value *query, size_t visible)
{
    size_t size = attention->head_size;
    HeadTransform identity = identity_transform(size);
    int16_t *codes = test_alloc(padded_head_size(size) * sizeof *codes);
    int step = kernels_scalar.encode_head(&identity, query, codes);
    attention->queries[attention->count++] =
        (Query){ codes, step, (uint32_t)visible, .out = poisoned(size * sizeof(Value)) };
}
