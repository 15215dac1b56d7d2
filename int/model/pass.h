/* The state and scratch of one pass of a batch of rows through the model. */
#ifndef INT_MODEL_PASS_H
#define INT_MODEL_PASS_H

#include "int/model/instance.h"
#include "int/model/rope.h"

/* One vector of values for each row of the batch. */
typedef struct {
    Value *values;
    size_t stride;
} RowValues;

static inline Value *row_values(RowValues all, size_t row)
{
    return all.values + row * all.stride;
}

typedef struct {
    StripValues *strips; /* two per row of the batch */
    int32_t *scores;     /* MAX_QUERIES x score_stride */
    Value *vector;       /* the model's width */
} WorkerScratch;

typedef struct {
    const Model *model;
    const Kernels *kernels;
    Pool *pool;
    size_t capacity, count; /* rows */
    Row *rows;
    RopeTurns *turns;
    RowValues residual;
    /* Attention's queries, keys and values, side by side; or the feed-forward's hidden values. */
    RowValues inner;
    Operand operand;
    size_t *run_starts; /* attention's runs of rows; one more than the capacity */
    size_t score_stride;
    WorkerScratch *workers;
    Profile *profile; /* or NULL */
} Pass;

typedef struct {
    size_t rows, context, threads;
} PassLimits;

uint64_t pass_bytes(const Model *model, PassLimits limits);

/* mem has room for pass_bytes(). */
void pass_create(Pass *pass, const Model *model, const Kernels *kernels, Pool *pool,
                 PassLimits limits, Arena *mem);

#endif
