/* The weights of a recurrent layer, and its place in a sequence's state. */
#ifndef INT_MODEL_DELTA_PLAN_H
#define INT_MODEL_DELTA_PLAN_H

#include "int/model/tensors.h"

/* Key head k and the value heads k, k + key_heads, ... form a group, which shares nothing with the
 * others. Its input is the query, the key, each value, each rate's score and each decay's. */
typedef struct {
    size_t members;        /* value heads */
    size_t channels;       /* of the input that are convolved: all before the scores */
    size_t inputs;         /* rounded up to whole cache lines */
    size_t history_bytes;  /* the channels at the last taps - 1 positions, by position % that */
    size_t member_bytes;   /* its blocks */
    size_t state_bytes;    /* the history, and then the members */
    size_t scratch_values; /* for one thread */
} DeltaGroup;

DeltaGroup delta_group(const DeltaSpec *spec);

/* Where a group's channel lies among the results of DeltaLayer.channels. */
size_t delta_column(const DeltaSpec *spec, size_t group, size_t channel);

void delta_plan(Tensors *t, Layer *layer);

#endif
