/* Weights in memory. Every GGUF type is rearranged into one family of layouts, which all kernel
 * sets read.
 *
 * A matrix is made of panels of 16 rows, in the order that matrix_panel() gives. A panel is a list
 * of groups of 256 columns, the last of which may be short. A group is made of 64-byte lines, and a
 * line gives four bytes to each row, so a vector holds one row per lane and nothing is ever summed
 * across lanes:
 *
 *     scales      16 x 2 bytes, once or for each block; each followed by as many minimums
 *     padding     to a whole line
 *     sub-scales  lines of four sub-blocks each, then the sub-minimums likewise; but where
 *                 sub-minimums are for 16 columns, each is the high nibble of its sub-scale's byte
 *     codes       for each block of 32 columns, `bits` lines
 *
 * weight = (scale * sub_scale * (level - zero) + min * sub_min) / 2^row_shift, where the level is
 * the code, or its entry in the layout's table. */
#ifndef KERNELS_MATRIX_H
#define KERNELS_MATRIX_H

#include "gguf/blocks.h"
#include "kernels/value.h"

enum {
    PANEL_ROWS = 16,
    STRIP_ROWS = 2 * PANEL_ROWS, /* the unit of work; matrices are padded to whole strips */
    LINE_BYTES = 64,
    SCALE_BYTES = 2 * PANEL_ROWS,
    BLOCK_QUADS = BLOCK_COLUMNS / 4,
    HALF_COLUMNS = BLOCK_COLUMNS / 2,
    WEIGHT_LIMIT = 4096, /* of sub_scale * (level - zero) */
};

typedef struct {
    uint8_t bits;        /* per code: unsigned up to 8, or signed at 16 */
    uint8_t zero;        /* 0 or 2^(level_bits - 1) */
    bool block_scales;   /* a scale for each block, not each group */
    uint8_t sub_columns; /* per sub-scale: 16 or 32, or 0 for none */
    bool has_min;
    uint8_t table; /* a LevelTable */
} Layout;

/* X(name, bits, zero, block_scales, sub_columns, has_min, table) */
#define EACH_LAYOUT(X)                                                                             \
    X(BLOCK4, 4, 8, true, 0, false, TABLE_NONE)                                                    \
    X(BLOCK4_MIN, 4, 0, true, 0, true, TABLE_NONE)                                                 \
    X(BLOCK5, 5, 16, true, 0, false, TABLE_NONE)                                                   \
    X(BLOCK5_MIN, 5, 0, true, 0, true, TABLE_NONE)                                                 \
    X(BLOCK8, 8, 128, true, 0, false, TABLE_NONE)                                                  \
    X(BLOCK4_IQ, 4, IQ4_ZERO, true, 0, false, TABLE_IQ4)                                           \
    X(BLOCK4_FP, 4, FP4_ZERO, true, 0, false, TABLE_FP4)                                           \
    X(GROUP2_MIN, 2, 0, false, 16, true, TABLE_NONE)                                               \
    X(GROUP3, 3, 4, false, 16, false, TABLE_NONE)                                                  \
    X(GROUP4_IQ, 4, IQ4_ZERO, false, 32, false, TABLE_IQ4)                                         \
    X(GROUP4_MIN, 4, 0, false, 32, true, TABLE_NONE)                                               \
    X(GROUP5_MIN, 5, 0, false, 32, true, TABLE_NONE)                                               \
    X(GROUP6, 6, 32, false, 16, false, TABLE_NONE)                                                 \
    X(GROUP16, 16, 0, false, 0, false, TABLE_NONE)

#define LAYOUT_ID(name, ...) LAYOUT_##name,
typedef enum { EACH_LAYOUT(LAYOUT_ID) LAYOUT_COUNT } LayoutId;

#define LAYOUT_ENTRY(name, ...) { __VA_ARGS__ },
static const Layout layouts[LAYOUT_COUNT] = { EACH_LAYOUT(LAYOUT_ENTRY) };

SPECIALIZED int level_bits(Layout layout)
{
    return layout.table ? bit_length(layout.zero) : layout.bits;
}

/* What each of a layout's minimums covers: a block, or half of one. */
typedef enum { MINS_NONE, MINS_OF_BLOCKS, MINS_OF_HALVES } Mins;

SPECIALIZED Mins mins_of(Layout layout)
{
    if (!layout.has_min)
        return MINS_NONE;
    return layout.sub_columns == HALF_COLUMNS ? MINS_OF_HALVES : MINS_OF_BLOCKS;
}

/* Bounds, with activations that sum to under 2^19 and a group shift of at most 8: a group's dot is
 * under 2^31 with group scales (2^30 if it has minimums, whose own dot is under 2^25), and under
 * 2^26 with block scales. So a group's terms stay under 2^54, and a row of 256 groups under 2^62.
 */
enum { GROUP_SCALE_BITS = 15, BLOCK_SCALE_BITS = 20, MIN_BITS = 20 };

typedef struct {
    LayoutId layout;
    size_t rows, columns;
    /* 2 for wide weights: a panel then holds all its groups twice, high bytes and low bytes, and
     * the weight is their sum. */
    size_t planes;
    size_t plane_bytes; /* within one panel */
    uint8_t *panels;
    int32_t *row_shifts; /* 0 for padding rows, whose scales are 0 too */
} Matrix;

/* A stored scale or minimum is a signed 12-bit mantissa above a 4-bit left shift. */
static inline int32_t scale_value(int16_t stored)
{
    return (stored >> 4) * (1 << (stored & 15));
}

/* Lane order: rows 0 to 7 of a panel take the even lanes and rows 8 to 15 the odd ones, so that
 * widening the even and the odd lanes to 64 bits leaves the rows in order. */
static inline size_t lane_of(size_t index)
{
    return index / 16 * 16 + index % 8 * 2 + index / 8 % 2;
}

static inline size_t column_blocks(size_t columns)
{
    return (columns + BLOCK_COLUMNS - 1) / BLOCK_COLUMNS;
}

static inline size_t column_groups(size_t columns)
{
    return (columns + GROUP_COLUMNS - 1) / GROUP_COLUMNS;
}

static inline size_t blocks_in_group(size_t columns, size_t group)
{
    return MIN(column_blocks(columns) - group * GROUP_BLOCKS, (size_t)GROUP_BLOCKS);
}

/* Offsets within a group. */
SPECIALIZED size_t scale_offset(Layout layout, size_t block)
{
    return layout.block_scales ? block * SCALE_BYTES * (1u + layout.has_min) : 0;
}

SPECIALIZED size_t min_offset(Layout layout, size_t block)
{
    return scale_offset(layout, block) + SCALE_BYTES;
}

SPECIALIZED size_t sub_scales_offset(Layout layout, size_t blocks)
{
    return layout.block_scales ? round_up(scale_offset(layout, blocks), LINE_BYTES) : LINE_BYTES;
}

SPECIALIZED size_t sub_scales_bytes(Layout layout)
{
    return layout.sub_columns ? (size_t)GROUP_COLUMNS / layout.sub_columns * PANEL_ROWS : 0;
}

SPECIALIZED size_t sub_mins_offset(Layout layout, size_t blocks)
{
    return sub_scales_offset(layout, blocks) +
           (mins_of(layout) == MINS_OF_BLOCKS ? sub_scales_bytes(layout) : 0);
}

SPECIALIZED size_t codes_offset(Layout layout, size_t blocks, size_t block)
{
    return sub_mins_offset(layout, blocks) + sub_scales_bytes(layout) +
           block * layout.bits * LINE_BYTES;
}

SPECIALIZED size_t group_bytes(Layout layout, size_t blocks)
{
    return codes_offset(layout, blocks, blocks);
}

/* Where a lane's index-th byte lies in a run of lines. */
static inline size_t lane_byte(size_t lane, size_t index)
{
    return index / 4 * LINE_BYTES + lane * 4 + index % 4;
}

static inline size_t matrix_strips(const Matrix *matrix)
{
    return (matrix->rows + STRIP_ROWS - 1) / STRIP_ROWS;
}

/* From a strip's first panel to its second. All the first panels lie together, and then all the
 * second ones: a run of strips is two long streams, which a core reads faster than one. */
static inline size_t panel_distance(const Matrix *matrix)
{
    return matrix_strips(matrix) * matrix->planes * matrix->plane_bytes;
}

static inline uint8_t *matrix_panel(const Matrix *matrix, size_t row)
{
    return matrix->panels + row / STRIP_ROWS * matrix->planes * matrix->plane_bytes +
           row / PANEL_ROWS % 2 * panel_distance(matrix);
}

/* Each of a block's eight quads, four columns of codes with a byte to each, is the union of up to
 * three pieces (line >> shift) & mask. Most quads take one piece, which is what makes 3, 5 and 6
 * bits cheap to unpack. 16-bit codes are simply two to a line. */
enum { QUAD_PIECES = 3 };

typedef struct {
    uint8_t line, shift, mask;
} QuadPiece;

SPECIALIZED QuadPiece quad_piece(Layout layout, size_t quad, size_t piece)
{
    static const QuadPiece three[BLOCK_QUADS][QUAD_PIECES] = {
        { { 0, 0, 0x07 } },
        { { 0, 3, 0x07 } },
        { { 1, 0, 0x07 } },
        { { 1, 3, 0x07 } },
        { { 2, 0, 0x07 } },
        { { 2, 3, 0x07 } },
        { { 0, 6, 0x03 }, { 2, 4, 0x04 } },
        { { 1, 6, 0x03 }, { 2, 5, 0x04 } },
    };
    static const QuadPiece five[BLOCK_QUADS][QUAD_PIECES] = {
        { { 0, 0, 0x1f } },
        { { 1, 0, 0x1f } },
        { { 0, 5, 0x07 }, { 1, 2, 0x18 } },
        { { 2, 0, 0x1f } },
        { { 2, 5, 0x07 }, { 1, 4, 0x08 }, { 3, 3, 0x10 } },
        { { 3, 0, 0x1f } },
        { { 4, 0, 0x1f } },
        { { 4, 5, 0x07 }, { 3, 2, 0x18 } },
    };
    static const QuadPiece six[BLOCK_QUADS][QUAD_PIECES] = {
        { { 0, 0, 0x3f } }, { { 1, 0, 0x3f } },
        { { 2, 0, 0x3f } }, { { 0, 6, 0x03 }, { 1, 4, 0x0c }, { 2, 2, 0x30 } },
        { { 3, 0, 0x3f } }, { { 4, 0, 0x3f } },
        { { 5, 0, 0x3f } }, { { 3, 6, 0x03 }, { 4, 4, 0x0c }, { 5, 2, 0x30 } },
    };
    if (layout.bits == 3)
        return three[quad][piece];
    if (layout.bits == 5)
        return five[quad][piece];
    if (layout.bits == 6)
        return six[quad][piece];
    if (piece > 0)
        return (QuadPiece){ 0, 0, 0 };
    if (layout.bits == 2)
        return (QuadPiece){ (uint8_t)(quad / 4), (uint8_t)(quad % 4 * 2), 0x03 };
    if (layout.bits == 4)
        return (QuadPiece){ (uint8_t)(quad / 2), (uint8_t)(quad % 2 * 4), 0x0f };
    return (QuadPiece){ (uint8_t)quad, 0, 0xff };
}

/* One group of one row, in plain integers. Entries for blocks repeat a group's scale. */
typedef struct {
    int16_t weight[GROUP_COLUMNS]; /* sub_scale * (level - zero) */
    int32_t scale[GROUP_BLOCKS];
    int32_t min[GROUP_COLUMNS / HALF_COLUMNS]; /* min * sub_min */
} RowGroup;

/* Fills blocks_in_group() blocks. */
void matrix_read_group(const Matrix *matrix, size_t row, size_t plane, size_t group, RowGroup *out);

/* A row as values, each rounded once: an embedding look-up. */
void matrix_read_row(const Matrix *matrix, size_t row, Value *out);

#endif
