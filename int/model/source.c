#include "int/model/source.h"

#include "kernels/pack.h"

enum { READ_BYTES = 128 << 10 };

size_t source_row_bytes(const MatrixSource *source)
{
    return gguf_row_bytes(source->tensor->type, source->matrix->columns);
}

size_t source_rows_per_read(const MatrixSource *source, size_t unit)
{
    return MAX(READ_BYTES / source_row_bytes(source) / unit, 1) * unit;
}

bool source_read(const MatrixSource *source, size_t row, size_t count, uint8_t *buffer, Error *err)
{
    size_t stride = source_row_bytes(source);
    return gguf_read_tensor(source->file, source->tensor, (source->first_row + row) * stride,
                            count * stride, buffer, err);
}

void source_expect(const MatrixSource *source, size_t row, size_t count)
{
    size_t stride = source_row_bytes(source);
    gguf_expect_read(source->file, source->tensor, (source->first_row + row) * stride,
                     count * stride);
}

bool source_pack(const MatrixSource *source, size_t row, size_t count, const uint8_t *buffer,
                 Error *err)
{
    size_t packed = matrix_pack_rows(source->matrix, source->tensor->type, row, count, buffer);
    return packed == count || fail(err, "tensor '%s' holds a NaN or an infinity in row %zu",
                                   source->tensor->name, source->first_row + row + packed);
}
