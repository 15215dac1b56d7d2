/* The state and scratch of one pass of a batch of rows through the model. */
#ifndef INT_MODEL_PASS_H
#define INT_MODEL_PASS_H

#include "int/model/instance.h"
#include "int/model/rope.h"
#include "int/model/routing.h"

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
    StripValues *strips;  /* two per row of the batch */
    int32_t *scores;      /* MAX_QUERIES x score_stride */
    StripValues *changes; /* one per row, if there are adapters */
    Value *vector;        /* the model's width */
    Value *delta;         /* as DeltaGroup says */
} WorkerScratch;

typedef struct {
    size_t first_slot, count;
    Operand operand;
} ExpertGroup;

/* Who goes to which expert in the present layer. Routes are listed row by row, and slots list the
 * same routes expert by expert. */
typedef struct {
    size_t routes_per_row;
    Route *routes;
    uint32_t *slot_of_route, *route_of_slot;
    ExpertGroup *groups; /* one for each expert */
    RowValues hidden;    /* for each slot */
    Operand storage;     /* that the groups' operands share */
} Dispatch;

typedef struct {
    RopeTurns global, local;
} RowTurns;

/* The batch between the two matrices of a LowRank. */
typedef struct {
    RowValues values;
    Operand operand;
} ChangeScratch;

typedef struct ExpertCache ExpertCache;
typedef struct Device Device;
typedef struct Offload Offload;

typedef struct {
    const Model *model;
    const Device *device; /* that has the present layer */
    Offload *offload;     /* NULL without a GPU */
    const Kernels *kernels;
    Pool *pool;
    size_t capacity, count; /* rows */
    Row *rows;
    RowTurns *turns;
    RowValues residual;
    /* Attention's queries, keys and values, side by side; or the feed-forward's hidden values. */
    RowValues inner;
    Operand operand;
    ChangeScratch *changes; /* one for each of the model's slots */
    Dispatch dispatch;
    ExpertCache *expert_cache; /* NULL if every expert is in memory */
    size_t *run_starts; /* attention's runs of rows, or each sequence's first; capacity + 1 */
    size_t score_stride;
    int32_t *tile_turns; /* as an Attention's, if the model needs them */
    WorkerScratch *workers;
    Profile *profile;         /* or NULL */
    const Observer *observer; /* or NULL */
    size_t shown_ahead;       /* coming operations that it has seen, from a GPU that then failed */
} Pass;

static inline size_t scored_rows(const Row *rows, size_t count)
{
    size_t scored = 0;
    for (size_t r = 0; r < count; r++)
        scored += rows[r].logits != NULL;
    return scored;
}

/* The row sees the positions below this. */
static inline size_t row_horizon(const Pass *pass, const Row *row)
{
    return pass->model->spec.architecture->bidirectional ? instance_length(row->sequence)
                                                         : row->position + 1;
}

typedef struct {
    size_t rows, context, threads;
} PassLimits;

/* The rows of tile_turns. */
static inline size_t turned_tiles(const Model *model, size_t context)
{
    return model->needs_tile_turns ? round_up(context, TILE_KEYS) / TILE_KEYS : 0;
}

uint64_t pass_bytes(const Model *model, PassLimits limits);

/* mem has room for pass_bytes(). */
void pass_create(Pass *pass, const Model *model, const Kernels *kernels, Pool *pool,
                 PassLimits limits, Arena *mem);

#endif
