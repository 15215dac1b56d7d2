/* Reads a run of a planned matrix's rows from its file, and packs it. */
#ifndef INT_MODEL_SOURCE_H
#define INT_MODEL_SOURCE_H

#include "int/model/model.h"

/* As the file has it. */
size_t source_row_bytes(const MatrixSource *source);
/* A multiple of `unit` that stays in the second-level cache, unless one unit does not. */
size_t source_rows_per_read(const MatrixSource *source, size_t unit);

MUST_USE bool source_read(const MatrixSource *source, size_t row, size_t count, uint8_t *buffer,
                          Error *err);
/* Asks for the rows to be brought from the disk meanwhile. */
void source_expect(const MatrixSource *source, size_t row, size_t count);
/* As matrix_pack_rows, but names a row that is not finite. */
MUST_USE bool source_pack(const MatrixSource *source, size_t row, size_t count,
                          const uint8_t *buffer, Error *err);

#endif
