/* Keys and values in a session file: a row for each head and position that is in use. So the file
 * holds nothing of a tile's unused slots, and owes nothing to how kernels lay a tile out. */
#ifndef INT_SESSION_TILE_ROWS_H
#define INT_SESSION_TILE_ROWS_H

#include "int/model/spec.h"
#include "int/session/records.h"

/* A page or an annex that takes `bytes` in memory, with its first `positions` in use. */
typedef struct {
    const ModelSpec *spec;
    size_t bytes, positions;
} TileShape;

uint64_t tile_rows_bytes(TileShape shape);
void tile_rows_write(RecordWriter *w, TileShape shape, const uint8_t *tiles);
/* Refuses numbers outside the bounds that the kernels rely on. */
MUST_USE bool tile_rows_read(RecordReader *r, TileShape shape, uint8_t *tiles);

#endif
