/* Decides whether one more guess would make a step give more tokens for its time. What a row costs
 * is learned from the clock: nearly nothing where memory bounds a step, and most of a step where
 * arithmetic does. */
#ifndef INT_DECODE_SCHEDULE_PACE_H
#define INT_DECODE_SCHEDULE_PACE_H

#include "int/decode/schedule/odds.h"

/* Costs are relative to a step of one row, which is CHANCE_ONE. */
typedef struct {
    uint64_t lone_row_ns; /* 0 until such a step has run */
    uint32_t row_cost;    /* of each further row */
} Pace;

Pace pace_start(void);
/* Learns from a step in which every row gave logits. */
void pace_record(Pace *pace, size_t rows, uint64_t ns);

/* What a step is expected to give and to cost, both in fractions of CHANCE_ONE. */
typedef struct {
    uint64_t tokens, cost;
} Yield;

/* For a step of that many rows, at least 1, none of them a guess. */
Yield pace_yield(const Pace *pace, size_t rows);
/* Whether a guess with this chance is clearly worth this further cost. */
bool yield_would_rise(Yield yield, uint32_t chance, uint32_t cost);

#endif
