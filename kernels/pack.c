#include "kernels/pack.h"

#include "kernels/pack/blocks.h"
#include "kernels/pack/floats.h"

static LayoutId layout_of(GgufType type, WeightWidth width)
{
    const GgufTypeInfo *info = gguf_type_info(type);
    if (info->code_bits == 0)
        return width == WEIGHTS_WIDE ? LAYOUT_BLOCK8 : LAYOUT_GROUP16;
    LayoutId id = 0;
    while (layouts[id].bits != info->code_bits || layouts[id].has_min != info->has_min ||
           layouts[id].table != info->table ||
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
    return STRIP_ROWS / PANEL_ROWS * panel_distance(matrix);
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

void matrix_clear_strips(const Matrix *matrix, size_t first, size_t count)
{
    ASSERT(first % STRIP_ROWS == 0 && first + count <= matrix->rows);
    size_t rows = round_up(count, STRIP_ROWS);
    for (size_t row = first; row < first + STRIP_ROWS; row += PANEL_ROWS)
        memset(matrix_panel(matrix, row), 0,
               rows / STRIP_ROWS * matrix->planes * matrix->plane_bytes);
    memset(matrix->row_shifts + first, 0, rows * sizeof *matrix->row_shifts);
}

static size_t pack_panel(const Matrix *matrix, GgufType type, size_t first, const PanelRows *rows)
{
#define FLOAT_CASE(name)                                                                           \
    if (type == GGUF_##name)                                                                       \
        return matrix->planes == 2 ? pack_floats(IEEE_##name, true, matrix, first, rows)           \
                                   : pack_floats(IEEE_##name, false, matrix, first, rows);
    FLOAT_CASE(F32)
    FLOAT_CASE(F16)
    FLOAT_CASE(BF16)
#define PACK_CASE(name, bits, ...)                                                                 \
    if ((bits) <= 8 && matrix->layout == LAYOUT_##name)                                            \
        return pack_blocks(layouts[LAYOUT_##name], matrix, first, rows);
    EACH_LAYOUT(PACK_CASE)
    rt_panic(__FILE__, __LINE__, "a known layout");
}

size_t matrix_pack_rows(const Matrix *matrix, GgufType type, size_t first, size_t count,
                        const uint8_t *source)
{
    ASSERT(first % PANEL_ROWS == 0 && first + count <= matrix->rows);
    ASSERT(count % PANEL_ROWS == 0 || first + count == matrix->rows);
    size_t stride = gguf_row_bytes(type, matrix->columns);
    for (size_t done = 0; done < count; done += PANEL_ROWS) {
        PanelRows rows =
            panel_rows(source + done * stride, stride, MIN(count - done, (size_t)PANEL_ROWS));
        size_t finite = pack_panel(matrix, type, first + done, &rows);
        if (finite < rows.count)
            return done + finite;
    }
    return count;
}
