#include "kernels/matrix.h"

static int16_t read_int16(const uint8_t *bytes)
{
    return (int16_t)(bytes[0] | bytes[1] << 8);
}

/* Writes level - zero for one block of one lane. */
SPECIALIZED void read_codes(Layout layout, const uint8_t *codes, size_t lane, int16_t *out)
{
    if (layout.bits == 16) {
        for (size_t i = 0; i < BLOCK_COLUMNS; i++)
            out[i] = read_int16(codes + lane_byte(lane, 2 * i));
        return;
    }
    UNROLLED
    for (size_t quad = 0; quad < BLOCK_QUADS; quad++) {
        uint32_t four = 0;
        UNROLLED
        for (size_t i = 0; i < QUAD_PIECES; i++) {
            QuadPiece piece = quad_piece(layout, quad, i);
            uint32_t line;
            __builtin_memcpy(&line, codes + lane_byte(lane, 4 * (size_t)piece.line), sizeof line);
            four |= line >> piece.shift & piece.mask * 0x01010101u;
        }
        for (size_t i = 0; i < 4; i++)
            out[4 * quad + i] =
                (int16_t)(code_level(layout.table, four >> 8 * i & 0xff) - layout.zero);
    }
}

SPECIALIZED void apply_sub_scales(Layout layout, const uint8_t *sub_scales, size_t block,
                                  size_t lane, int16_t *weights)
{
    for (size_t first = 0; first < BLOCK_COLUMNS; first += layout.sub_columns) {
        size_t sub = (block * BLOCK_COLUMNS + first) / layout.sub_columns;
        int8_t factor = (int8_t)sub_scales[lane_byte(lane, sub)];
        if (mins_of(layout) == MINS_OF_HALVES)
            factor &= 15;
        for (size_t i = first; i < first + layout.sub_columns; i++)
            weights[i] = (int16_t)(weights[i] * factor);
    }
}

/* For one half of a block, counted from the group's start. */
SPECIALIZED int32_t read_min(Layout layout, const uint8_t *group, size_t blocks, size_t lane,
                             size_t half)
{
    if (!layout.has_min)
        return 0;
    int32_t min = scale_value(read_int16(group + min_offset(layout, half / 2) + 2 * lane));
    const uint8_t *sub_mins = group + sub_mins_offset(layout, blocks);
    if (mins_of(layout) == MINS_OF_HALVES)
        return min * (sub_mins[lane_byte(lane, half)] >> 4);
    return layout.sub_columns ? min * sub_mins[lane_byte(lane, half / 2)] : min;
}

SPECIALIZED void read_group(Layout layout, const uint8_t *group, size_t blocks, size_t lane,
                            RowGroup *out)
{
    for (size_t block = 0; block < blocks; block++) {
        read_codes(layout, group + codes_offset(layout, blocks, block), lane,
                   &out->weight[block * BLOCK_COLUMNS]);
        if (layout.sub_columns)
            apply_sub_scales(layout, group + sub_scales_offset(layout, blocks), block, lane,
                             &out->weight[block * BLOCK_COLUMNS]);
        out->scale[block] = scale_value(read_int16(group + scale_offset(layout, block) + 2 * lane));
        for (size_t half = 2 * block; half < 2 * block + 2; half++)
            out->min[half] = read_min(layout, group, blocks, lane, half);
    }
}

void matrix_read_group(const Matrix *matrix, size_t row, size_t plane, size_t group, RowGroup *out)
{
    const uint8_t *bytes = matrix_panel(matrix, row) + plane * matrix->plane_bytes +
                           group * group_bytes(layouts[matrix->layout], GROUP_BLOCKS);
    size_t blocks = blocks_in_group(matrix->columns, group), lane = lane_of(row % PANEL_ROWS);
    switch (matrix->layout) {
#define READ_CASE(name, ...)                                                                       \
    case LAYOUT_##name:                                                                            \
        read_group(layouts[LAYOUT_##name], bytes, blocks, lane, out);                              \
        break;
        EACH_LAYOUT(READ_CASE)
    default:
        rt_panic(__FILE__, __LINE__, "an unknown layout");
    }
}

void matrix_read_row(const Matrix *matrix, size_t row, Value *out)
{
    memset(out, 0, matrix->columns * sizeof *out);
    for (size_t plane = 0; plane < matrix->planes; plane++) {
        for (size_t first = 0; first < matrix->columns; first += GROUP_COLUMNS) {
            RowGroup group = { 0 };
            matrix_read_group(matrix, row, plane, first / GROUP_COLUMNS, &group);
            for (size_t i = 0; i < MIN(matrix->columns - first, (size_t)GROUP_COLUMNS); i++)
                out[first + i] += (int64_t)group.weight[i] * group.scale[i / BLOCK_COLUMNS] +
                                  group.min[i / HALF_COLUMNS];
        }
    }
    for (size_t i = 0; i < matrix->columns; i++)
        out[i] = rescale(out[i], matrix->row_shifts[row] - VALUE_FRACTION_BITS, VALUE_LIMIT);
}
