/* Rotary positions. A phase is position * frequency in 64 bits, which wraps at exactly one turn, so
 * an angle is as good at position 1,000,000 as at 1. */
#ifndef INT_MODEL_ROPE_H
#define INT_MODEL_ROPE_H

#include "int/model/model.h"

/* factors are F32 bits, by which frequencies are divided; or NULL. */
MUST_USE bool rope_plan(const ModelSpec *spec, const RopeSpec *rule, const uint32_t *factors,
                        Rope *rope, Error *err);

/* One position's rotation of each pair, in Q30. */
typedef struct {
    int32_t cosine[MAX_HEAD_SIZE / 2], sine[MAX_HEAD_SIZE / 2];
} PairTurns;

typedef struct {
    PairTurns key, query;
} RopeTurns;

void rope_turns(const Rope *rope, size_t head_size, uint32_t position, RopeTurns *out);

/* An Attention's tile_turns: head_size numbers for each tile. */
void rope_tile_turns(const Rope *rope, size_t head_size, size_t tiles, int32_t *out);

#endif
