#include "kernels/pack.h"

#include "rt/fixed/ieee.h"

enum {
    /* A float row's steps lie at most this many bits below its largest. */
    NARROW_STEP_RANGE = GROUP_SCALE_BITS - 1,
    WIDE_STEP_RANGE = BLOCK_SCALE_BITS - 9,
    ZERO_EXPONENT = -200, /* below that of any nonzero float */
};

static LayoutId layout_of(GgufType type, WeightWidth width)
{
    const GgufTypeInfo *info = gguf_type_info(type);
    if (info->code_bits == 0)
        return width == WEIGHTS_WIDE ? LAYOUT_BLOCK8 : LAYOUT_GROUP16;
    LayoutId id = 0;
    while (layouts[id].bits != info->code_bits || layouts[id].has_min != info->has_min ||
           layouts[id].block_scales != (info->block_values == BLOCK_COLUMNS)) {
        id++;
        ASSERT(id < LAYOUT_COUNT);
    }
    ASSERT(layouts[id].zero == info->zero_point);
    return id;
}

Matrix matrix_plan(GgufType type, size_t rows, size_t columns, WeightWidth width)
{
    ASSERT(columns >= 1 && columns <= MAX_COLUMNS);
    bool wide = gguf_type_info(type)->code_bits == 0 && width == WEIGHTS_WIDE;
    Matrix matrix = { .layout = layout_of(type, width), .rows = rows, .columns = columns };
    Layout layout = layouts[matrix.layout];
    size_t last = column_groups(columns) - 1;
    matrix.planes = wide ? 2 : 1;
    matrix.plane_bytes = last * group_bytes(layout, GROUP_BLOCKS) +
                         group_bytes(layout, blocks_in_group(columns, last));
    return matrix;
}

static size_t panels_bytes(const Matrix *matrix)
{
    return round_up(matrix->rows, STRIP_ROWS) / PANEL_ROWS * matrix->planes * matrix->plane_bytes;
}

size_t matrix_bytes(const Matrix *matrix)
{
    return panels_bytes(matrix) + round_up(matrix->rows, STRIP_ROWS) * sizeof(int32_t);
}

void matrix_attach(Matrix *matrix, uint8_t *memory)
{
    matrix->panels = memory;
    matrix->row_shifts = (int32_t *)(void *)(memory + panels_bytes(matrix));
}

/* One lane of one group. */
typedef struct {
    uint8_t *bytes;
    size_t blocks, lane;
} Slot;

SPECIALIZED Slot slot_of(const Matrix *matrix, Layout layout, size_t row, size_t plane,
                         size_t group)
{
    return (Slot){ matrix_panel(matrix, row) + plane * matrix->plane_bytes +
                       group * group_bytes(layout, GROUP_BLOCKS),
                   blocks_in_group(matrix->columns, group), lane_of(row % PANEL_ROWS) };
}

/* The value has at most 11 significant bits and is under 2^26. */
static void write_scale(Slot slot, size_t offset, int32_t value)
{
    int shift = bit_length(magnitude(value) >> 11);
    int16_t stored = (int16_t)((value >> shift) * 16 + shift);
    __builtin_memcpy(slot.bytes + offset + 2 * slot.lane, &stored, sizeof stored);
}

SPECIALIZED void write_codes(Layout layout, Slot slot, size_t block, const uint8_t *codes)
{
    uint32_t lines[BLOCK_QUADS] = { 0 };
    UNROLLED
    for (size_t quad = 0; quad < BLOCK_QUADS; quad++) {
        uint32_t four;
        __builtin_memcpy(&four, codes + 4 * quad, sizeof four);
        UNROLLED
        for (size_t i = 0; i < QUAD_PIECES; i++) {
            QuadPiece piece = quad_piece(layout, quad, i);
            lines[piece.line] |= (four & piece.mask * 0x01010101u) << piece.shift;
        }
    }
    uint8_t *to = slot.bytes + codes_offset(layout, slot.blocks, block);
    UNROLLED
    for (size_t line = 0; line < layout.bits; line++)
        __builtin_memcpy(to + lane_byte(slot.lane, 4 * line), &lines[line], sizeof lines[line]);
}

SPECIALIZED void write_block(Layout layout, Slot slot, size_t first_block, const Block *block)
{
    for (size_t i = 0; i < (layout.block_scales ? 1 : (size_t)GROUP_BLOCKS); i++)
        write_codes(layout, slot, first_block + i, &block->code[i * BLOCK_COLUMNS]);
    for (size_t sub = 0; layout.sub_columns && sub * layout.sub_columns < GROUP_COLUMNS; sub++) {
        size_t from = sub * layout.sub_columns / BLOCK_SUB_VALUES, to = lane_byte(slot.lane, sub);
        slot.bytes[sub_scales_offset(layout, slot.blocks) + to] = (uint8_t)block->sub_scale[from];
        if (layout.has_min)
            slot.bytes[sub_mins_offset(layout, slot.blocks) + to] = block->sub_min[from];
    }
}

/* The least e with |value| < 2^e. */
static int exponent_above(Dyadic value)
{
    return value.mantissa ? value.exponent + bit_length(magnitude(value.mantissa)) : ZERO_EXPONENT;
}

static int32_t scale_integer(uint16_t f16, int row_shift)
{
    return (int32_t)ieee_to_fixed(IEEE_F16, f16, row_shift, INT32_MAX);
}

SPECIALIZED bool pack_quantized(Layout layout, const Matrix *matrix, GgufType type, size_t row,
                                const uint8_t *source)
{
    size_t per_group = layout.block_scales ? GROUP_BLOCKS : 1;
    size_t count = matrix->columns * per_group / GROUP_COLUMNS;
    size_t stride = gguf_type_info(type)->block_bytes;
    uint16_t scales[MAX_COLUMNS / BLOCK_COLUMNS], mins[MAX_COLUMNS / BLOCK_COLUMNS];
    uint32_t top_scale = 0, top_min = 0;
    for (size_t i = 0; i < count; i++) {
        Block block;
        block_unpack(type, source + i * stride, &block);
        write_block(layout, slot_of(matrix, layout, row, 0, i / per_group), i % per_group, &block);
        scales[i] = block.scale_f16;
        mins[i] = block.min_f16;
        top_scale = MAX(top_scale, ieee_abs(IEEE_F16, block.scale_f16));
        top_min = MAX(top_min, ieee_abs(IEEE_F16, block.min_f16));
    }
    if (!ieee_is_finite(IEEE_F16, top_scale) || !ieee_is_finite(IEEE_F16, top_min))
        return false;

    int scale_shift = (layout.block_scales ? BLOCK_SCALE_BITS : GROUP_SCALE_BITS) -
                      exponent_above(ieee_decode(IEEE_F16, top_scale));
    int min_shift = MIN_BITS - exponent_above(ieee_decode(IEEE_F16, top_min));
    int shift = MIN(scale_shift, min_shift);
    matrix->row_shifts[row] = shift;
    for (size_t i = 0; i < count; i++) {
        Slot slot = slot_of(matrix, layout, row, 0, i / per_group);
        write_scale(slot, scale_offset(layout, i % per_group), scale_integer(scales[i], shift));
        if (layout.has_min)
            write_scale(slot, min_offset(layout, i % per_group), scale_integer(mins[i], shift));
    }
    return true;
}

SPECIALIZED uint32_t float_at(IeeeFormat format, const uint8_t *source, size_t index)
{
    uint16_t half;
    uint32_t single;
    if (format.fraction_bits == IEEE_F32.fraction_bits) {
        __builtin_memcpy(&single, source + index * sizeof single, sizeof single);
        return single;
    }
    __builtin_memcpy(&half, source + index * sizeof half, sizeof half);
    return half;
}

/* The least e with |value| <= limit * 2^e. */
static int float_step(Dyadic value, uint64_t limit)
{
    if (value.mantissa == 0)
        return ZERO_EXPONENT;
    return least_step(magnitude(value.mantissa) << 16, limit) + value.exponent - 16;
}

/* Codes for a run of floats whose step, 2^step, keeps them within int16. */
SPECIALIZED void round_floats(IeeeFormat format, const uint8_t *source, size_t first, size_t count,
                              int step, int16_t *codes)
{
    for (size_t i = 0; i < count; i++) {
        Dyadic value = ieee_decode(format, float_at(format, source, first + i));
        /* Only a zero can need a left shift of over 15 bits. */
        int shift = MAX(MIN(step - value.exponent + 16, 62), 0);
        codes[i] = (int16_t)round_shift((int64_t)value.mantissa * 65536, shift);
    }
}

static void write_narrow(const Matrix *matrix, size_t row, size_t group, const int16_t *codes,
                         int32_t scale)
{
    Layout layout = layouts[LAYOUT_GROUP16];
    Slot slot = slot_of(matrix, layout, row, 0, group);
    uint8_t *to = slot.bytes + codes_offset(layout, slot.blocks, 0);
    write_scale(slot, scale_offset(layout, 0), scale);
    for (size_t i = 0; i < slot.blocks * BLOCK_COLUMNS; i += 2)
        __builtin_memcpy(to + lane_byte(slot.lane, 2 * i), &codes[i], 2 * sizeof *codes);
}

static void write_wide(const Matrix *matrix, size_t row, size_t block, const int16_t *codes,
                       int32_t scale)
{
    Layout layout = layouts[LAYOUT_BLOCK8];
    uint8_t planes[2][BLOCK_COLUMNS];
    for (size_t i = 0; i < BLOCK_COLUMNS; i++) {
        planes[0][i] = (uint8_t)(((codes[i] + 128) >> 8) + layout.zero);
        planes[1][i] = (uint8_t)(codes[i] + layout.zero);
    }
    for (size_t plane = 0; plane < 2; plane++) {
        Slot slot = slot_of(matrix, layout, row, plane, block / GROUP_BLOCKS);
        write_scale(slot, scale_offset(layout, block % GROUP_BLOCKS), plane ? scale : scale << 8);
        write_codes(layout, slot, block % GROUP_BLOCKS, planes[plane]);
    }
}

/* Steps are powers of two, so most weights that were trained in BF16 stay exact. */
SPECIALIZED bool pack_floats(IeeeFormat format, const Matrix *matrix, size_t row,
                             const uint8_t *source)
{
    bool wide = matrix->planes == 2;
    size_t span = wide ? BLOCK_COLUMNS : GROUP_COLUMNS;
    int16_t steps[MAX_COLUMNS / BLOCK_COLUMNS];
    int top_step = ZERO_EXPONENT;
    for (size_t run = 0; run * span < matrix->columns; run++) {
        uint32_t top = 0;
        for (size_t i = run * span; i < MIN((run + 1) * span, matrix->columns); i++)
            top = MAX(top, ieee_abs(format, float_at(format, source, i)));
        if (!ieee_is_finite(format, top))
            return false;
        int step = float_step(ieee_decode(format, top), wide ? TWO_BYTE_LIMIT : WEIGHT_LIMIT);
        steps[run] = (int16_t)step;
        top_step = MAX(top_step, step);
    }

    int lowest = top_step - (wide ? WIDE_STEP_RANGE : NARROW_STEP_RANGE);
    matrix->row_shifts[row] = -lowest;
    for (size_t run = 0; run * span < matrix->columns; run++) {
        int step = MAX(steps[run], lowest);
        size_t count = MIN(span, matrix->columns - run * span);
        int16_t codes[GROUP_COLUMNS];
        round_floats(format, source, run * span, count, step, codes);
        for (size_t i = count; i % BLOCK_COLUMNS; i++)
            codes[i] = 0;
        (wide ? write_wide : write_narrow)(matrix, row, run, codes, 1 << (step - lowest));
    }
    return true;
}

bool matrix_pack_row(const Matrix *matrix, GgufType type, size_t row, const uint8_t *source)
{
    if (type == GGUF_F32)
        return pack_floats(IEEE_F32, matrix, row, source);
    if (type == GGUF_F16)
        return pack_floats(IEEE_F16, matrix, row, source);
    if (type == GGUF_BF16)
        return pack_floats(IEEE_BF16, matrix, row, source);
#define PACK_CASE(name, bits, ...)                                                                 \
    if ((bits) <= 8 && matrix->layout == LAYOUT_##name)                                            \
        return pack_quantized(layouts[LAYOUT_##name], matrix, type, row, source);
    EACH_LAYOUT(PACK_CASE)
    rt_panic(__FILE__, __LINE__, "a known layout");
}
