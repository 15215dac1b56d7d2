/* Rearranges the rows of a GGUF tensor into a Matrix. Quantized codes are kept as they are; float
 * weights become codes here. */
#ifndef KERNELS_PACK_H
#define KERNELS_PACK_H

#include "gguf/blocks.h"
#include "kernels/matrix.h"

/* How finely float weights are kept: within +-4,096 of a step per group, or within +-32,639 of a
 * step per block at twice the arithmetic. Quantized types ignore it. */
typedef enum { WEIGHTS_NARROW, WEIGHTS_WIDE } WeightWidth;

/* A matrix without memory. The type is supported, and columns are whole blocks of it and at most
 * MAX_COLUMNS. */
Matrix matrix_plan(GgufType type, size_t rows, size_t columns, WeightWidth width);

/* A multiple of 64. */
size_t matrix_bytes(const Matrix *matrix);

/* Gives it matrix_bytes() of zeroed memory, aligned to 64. */
void matrix_attach(Matrix *matrix, uint8_t *memory);

/* Zeroes the strips that hold these rows, so that used memory will do. `first` starts a strip. */
void matrix_clear_strips(const Matrix *matrix, size_t first, size_t count);

/* Packs whole panels, of which the matrix's last may be short, from rows as the file has them.
 * Returns count, or else how many rows come before the first that holds a NaN or an infinity.
 * Threads may pack different panels. */
MUST_USE size_t matrix_pack_rows(const Matrix *matrix, GgufType type, size_t first, size_t count,
                                 const uint8_t *source);

#endif
