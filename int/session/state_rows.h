/* A recurrent state in a session file, in an order that owes nothing to how kernels keep it. */
#ifndef INT_SESSION_STATE_ROWS_H
#define INT_SESSION_STATE_ROWS_H

#include "int/model/spec.h"
#include "int/session/records.h"

/* The state takes `bytes` in memory, and is that after `positions` tokens. */
typedef struct {
    const DeltaSpec *spec;
    size_t bytes, positions;
} StateShape;

uint64_t state_rows_bytes(StateShape shape);
void state_rows_write(RecordWriter *w, StateShape shape, const uint8_t *state);
/* Refuses numbers outside the bounds that the kernels rely on. */
MUST_USE bool state_rows_read(RecordReader *r, StateShape shape, uint8_t *state);

#endif
