/* The panel packer against a plain one, which takes a row at a time and a value at a time, and
 * reads blocks through gguf/blocks.c. */
#include "rt/fixed/ieee.h"
#include "tests/harness.h"
#include "tests/kernels/inputs.h"

enum { NARROW_STEP_RANGE = 14, WIDE_STEP_RANGE = 11, ZERO_EXPONENT = -200 };

/* One lane of one group. */
typedef struct {
    uint8_t *bytes;
    size_t blocks, lane;
} Slot;

static Slot slot_of(const Matrix *matrix, Layout layout, size_t row, size_t plane, size_t group)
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
    memcpy(slot.bytes + offset + 2 * slot.lane, &stored, sizeof stored);
}

static void write_codes(Layout layout, Slot slot, size_t block, const uint8_t *codes)
{
    uint32_t lines[BLOCK_QUADS] = { 0 };
    for (size_t quad = 0; quad < BLOCK_QUADS; quad++) {
        uint32_t four;
        memcpy(&four, codes + 4 * quad, sizeof four);
        for (size_t i = 0; i < QUAD_PIECES; i++) {
            QuadPiece piece = quad_piece(layout, quad, i);
            lines[piece.line] |= (four & piece.mask * 0x01010101u) << piece.shift;
        }
    }
    uint8_t *to = slot.bytes + codes_offset(layout, slot.blocks, block);
    for (size_t line = 0; line < layout.bits; line++)
        memcpy(to + lane_byte(slot.lane, 4 * line), &lines[line], sizeof lines[line]);
}

static void write_block(Layout layout, Slot slot, size_t first_block, const Block *block)
{
    for (size_t i = 0; i < (layout.block_scales ? 1 : (size_t)GROUP_BLOCKS); i++)
        write_codes(layout, slot, first_block + i, &block->code[i * BLOCK_COLUMNS]);
    for (size_t sub = 0; layout.sub_columns && sub * layout.sub_columns < GROUP_COLUMNS; sub++) {
        size_t from = sub * layout.sub_columns / BLOCK_SUB_VALUES, to = lane_byte(slot.lane, sub);
        slot.bytes[sub_scales_offset(layout, slot.blocks) + to] = (uint8_t)block->sub_scale[from];
        if (layout.has_min)
            slot.bytes[sub_mins_offset(layout, slot.blocks) + to] |=
                (uint8_t)(block->sub_min[from] << (mins_of(layout) == MINS_OF_HALVES ? 4 : 0));
    }
}

/* The least e with |value| < 2^e. */
static int exponent_above(Dyadic value)
{
    return value.mantissa ? value.exponent + bit_length(magnitude(value.mantissa)) : ZERO_EXPONENT;
}

static int32_t scale_integer(Dyadic scale, int row_shift)
{
    return (int32_t)rescale(scale.mantissa, -scale.exponent - row_shift, INT32_MAX);
}

static void pack_quantized(const Matrix *matrix, GgufType type, size_t row, const uint8_t *source)
{
    Layout layout = layouts[matrix->layout];
    size_t per_group = layout.block_scales ? GROUP_BLOCKS : 1;
    size_t count = matrix->columns * per_group / GROUP_COLUMNS;
    size_t stride = gguf_type_info(type)->block_bytes;
    Dyadic scales[MAX_COLUMNS / BLOCK_COLUMNS], mins[MAX_COLUMNS / BLOCK_COLUMNS];
    int top_scale = ZERO_EXPONENT, top_min = ZERO_EXPONENT;
    for (size_t i = 0; i < count; i++) {
        Block block;
        block_unpack(type, source + i * stride, &block);
        write_block(layout, slot_of(matrix, layout, row, 0, i / per_group), i % per_group, &block);
        scales[i] = type == GGUF_MXFP4 ? (Dyadic){ 1, block.scale_e8m0 - MX_BIAS }
                                       : ieee_decode(IEEE_F16, block.scale_f16);
        mins[i] = ieee_decode(IEEE_F16, block.min_f16);
        top_scale = MAX(top_scale, exponent_above(scales[i]));
        top_min = MAX(top_min, exponent_above(mins[i]));
    }

    int scale_shift = (layout.block_scales ? BLOCK_SCALE_BITS : GROUP_SCALE_BITS) - top_scale;
    int min_shift = MIN_BITS - top_min;
    int shift = MIN(scale_shift, min_shift);
    matrix->row_shifts[row] = shift;
    for (size_t i = 0; i < count; i++) {
        Slot slot = slot_of(matrix, layout, row, 0, i / per_group);
        write_scale(slot, scale_offset(layout, i % per_group), scale_integer(scales[i], shift));
        if (layout.has_min)
            write_scale(slot, min_offset(layout, i % per_group), scale_integer(mins[i], shift));
    }
}

static uint32_t float_at(IeeeFormat format, const uint8_t *source, size_t index)
{
    uint16_t half;
    uint32_t single;
    if (format.fraction_bits == IEEE_F32.fraction_bits) {
        memcpy(&single, source + index * sizeof single, sizeof single);
        return single;
    }
    memcpy(&half, source + index * sizeof half, sizeof half);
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
static void round_floats(IeeeFormat format, const uint8_t *source, size_t first, size_t count,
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
        memcpy(to + lane_byte(slot.lane, 2 * i), &codes[i], 2 * sizeof *codes);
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

static void pack_floats(IeeeFormat format, const Matrix *matrix, size_t row, const uint8_t *source)
{
    bool wide = matrix->planes == 2;
    size_t span = wide ? BLOCK_COLUMNS : GROUP_COLUMNS;
    int16_t steps[MAX_COLUMNS / BLOCK_COLUMNS];
    int top_step = ZERO_EXPONENT;
    for (size_t run = 0; run * span < matrix->columns; run++) {
        uint32_t top = 0;
        for (size_t i = run * span; i < MIN((run + 1) * span, matrix->columns); i++)
            top = MAX(top, ieee_abs(format, float_at(format, source, i)));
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
}

static IeeeFormat format_of(GgufType type)
{
    return type == GGUF_F32 ? IEEE_F32 : type == GGUF_BF16 ? IEEE_BF16 : IEEE_F16;
}

static Matrix empty_matrix(WeightFormat format, size_t rows, size_t columns)
{
    Matrix matrix = matrix_plan(format.type, rows, columns, format.width);
    matrix_attach(&matrix, test_alloc(matrix_bytes(&matrix)));
    return matrix;
}

static void check_same_bytes(WeightFormat format, size_t rows, size_t columns, const uint8_t *file)
{
    Matrix fast = empty_matrix(format, rows, columns), plain = empty_matrix(format, rows, columns);
    CHECK_EQ(matrix_pack_rows(&fast, format.type, 0, rows, file), rows);
    for (size_t row = 0; row < rows; row++) {
        const uint8_t *source = file + row * gguf_row_bytes(format.type, columns);
        if (gguf_type_info(format.type)->code_bits)
            pack_quantized(&plain, format.type, row, source);
        else
            pack_floats(format_of(format.type), &plain, row, source);
    }
    CHECK_MSG(memcmp(fast.panels, plain.panels, matrix_bytes(&fast)) == 0,
              "%s, width %d, %zu x %zu", gguf_type_info(format.type)->name, format.width, rows,
              columns);
}

TEST(pack_gives_the_plain_packers_bytes_in_any_shape)
{
    for (size_t f = 0; f < weight_format_count; f++) {
        for (size_t round = 0; round < 36; round++) {
            size_t rows = round ? round : 1;
            size_t columns = round ? (size_t)test_random_range(1, 800) : MAX_COLUMNS;
            InputMatrix input =
                input_matrix(weight_formats[f], (WeightKind)(round % WEIGHT_KINDS), rows, columns);
            check_same_bytes(weight_formats[f], rows, input.matrix.columns, input.file_rows);
        }
    }
}

/* Sets a weight of a float type, or else a block's scale or minimum. MXFP4's finite scales are
 * spread over binary16's. */
static void set_float(GgufType type, uint8_t *file, size_t index, bool min, uint32_t bits)
{
    const GgufTypeInfo *info = gguf_type_info(type);
    uint8_t *bytes = file + index * info->block_bytes;
    if (info->code_bits == 0) {
        memcpy(bytes, &bits, info->block_bytes);
        return;
    }
    Block block;
    block_unpack(type, bytes, &block);
    *(min && info->has_min ? &block.min_f16 : &block.scale_f16) = (uint16_t)bits;
    block.scale_e8m0 =
        ieee_is_finite(IEEE_F16, bits) ? (uint8_t)(ieee_abs(IEEE_F16, bits) / 125) : MX_NAN;
    block_pack(type, &block, bytes);
}

/* Each row has a ceiling of its own, subnormal ones too, and values close enough below it to be
 * rounded and not just dropped. Their low bits are often zero, which makes ties. */
TEST(pack_rounds_as_the_plain_packer_at_every_size)
{
    enum { ROWS = 256, COLUMNS = 2 * GROUP_COLUMNS };
    for (size_t f = 0; f < weight_format_count; f++) {
        GgufType type = weight_formats[f].type;
        IeeeFormat format = format_of(type);
        size_t per_row = (size_t)COLUMNS / gguf_type_info(type)->block_values;
        uint8_t *file = test_alloc(ROWS * gguf_row_bytes(type, COLUMNS));
        for (size_t row = 0; row < ROWS; row++) {
            int64_t unit = INT64_C(1) << format.fraction_bits;
            int64_t ceiling = test_random_range(0, row % 2 ? ieee_infinity(format) - 1 : 4 * unit);
            ceiling >>= row % 4 ? 0 : test_random_range(0, format.fraction_bits);
            for (size_t i = 0; i < 2 * per_row; i++) {
                int64_t drop = (int64_t)(i / 64 % 4 * (row % 7)) * unit,
                        top = MAX(ceiling - drop, 0);
                int64_t size = test_random_range(MAX(top - 24 * unit, 0), top);
                size &= -(INT64_C(1) << test_random_range(0, format.fraction_bits));
                set_float(type, file, row * per_row + i / 2, i % 2,
                          ieee_sign(format, test_random() % 2) | (uint32_t)size);
            }
        }
        check_same_bytes(weight_formats[f], ROWS, COLUMNS, file);
    }
}

TEST(pack_stores_every_scale_as_the_plain_packer)
{
    enum { ROWS = 2 * 0x7c00 / 31, BLOCKS = 32, COLUMNS = BLOCKS * BLOCK_COLUMNS };
    uint8_t *file = test_alloc(ROWS * gguf_row_bytes(GGUF_Q4_0, COLUMNS));
    for (uint32_t top = 0; top < 0x7c00; top += 0x0f00) {
        for (uint32_t row = 0, next = 0; row < ROWS; row++) {
            set_float(GGUF_Q4_0, file, (size_t)row * BLOCKS, false, top);
            for (size_t i = 1; i < BLOCKS; i++, next++)
                set_float(GGUF_Q4_0, file, (size_t)row * BLOCKS + i, false,
                          next / 2 | ieee_sign(IEEE_F16, next % 2));
        }
        check_same_bytes((WeightFormat){ GGUF_Q4_0, WEIGHTS_NARROW }, ROWS, COLUMNS, file);
    }
}

TEST(pack_names_the_first_row_that_is_not_finite)
{
    enum { ROWS = PANEL_ROWS + 11, COLUMNS = 2 * GROUP_COLUMNS };
    for (size_t f = 0; f < weight_format_count; f++) {
        GgufType type = weight_formats[f].type;
        IeeeFormat format = format_of(type);
        size_t per_row = (size_t)COLUMNS / gguf_type_info(type)->block_values;
        uint8_t *file = test_alloc(ROWS * gguf_row_bytes(type, COLUMNS));
        for (size_t row = ROWS; row-- > 0;) {
            uint32_t bad = ieee_sign(format, row & 1) | ieee_infinity(format) | (row & 2);
            set_float(type, file, row * per_row + test_random() % per_row, row & 4, bad);
            Matrix matrix = empty_matrix(weight_formats[f], ROWS, COLUMNS);
            CHECK_EQ(matrix_pack_rows(&matrix, type, 0, ROWS, file), row);
        }
    }
}

/* Peak memory may exceed the file by a tenth. */
TEST(pack_adds_under_a_tenth_to_any_type)
{
    for (size_t f = 0; f < weight_format_count; f++) {
        GgufType type = weight_formats[f].type;
        size_t step = MAX((size_t)gguf_type_info(type)->block_values, (size_t)BLOCK_COLUMNS);
        for (size_t columns = 512; columns <= MAX_COLUMNS; columns += step) {
            Matrix matrix = matrix_plan(type, STRIP_ROWS, columns, weight_formats[f].width);
            size_t in_file = STRIP_ROWS * gguf_row_bytes(type, columns);
            CHECK_MSG(matrix_bytes(&matrix) * 100 <= in_file * 108, "%s, %zu columns",
                      gguf_type_info(type)->name, columns);
        }
    }
}
