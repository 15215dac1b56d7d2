#include "int/model/attention.h"

#include "int/cache/kv_cache.h"

/* One task stores a head for this many rows: neighbouring positions share cache lines. */
enum { STORE_ROWS = 32 };

typedef struct {
    const Pass *pass;
    const Layer *layer;
    size_t runs;           /* of rows that are attended together */
    size_t heads_per_task; /* of one KV head's group of query heads */
    size_t parts;          /* into which that cuts the group */
} AttentionJob;

static size_t tile_offset(const AttentionJob *job, size_t kv_head)
{
    return job->layer->page_offset + kv_head * kv_tile_bytes(job->pass->model->spec.head_size);
}

static uint8_t *const *pages_of(const Layer *layer, const Row *row)
{
    return layer->spec.window ? row->sequence->window_pages : row->sequence->pages;
}

static const RopeTurns *turns_of(const AttentionJob *job, size_t row)
{
    const RowTurns *turns = &job->pass->turns[row];
    return job->layer->spec.local ? &turns->local : &turns->global;
}

static size_t first_seen(const Layer *layer, const Row *row)
{
    size_t window = layer->spec.window;
    return window && row->position >= window ? row->position + 1 - window : 0;
}

/* The head is normed in place first, if the model has head norms. */
static int encode(const AttentionJob *job, const Norm *norm, const PairTurns *turns,
                  const Value *offset, const int8_t *balance, Value *head, int16_t *codes)
{
    const Pass *pass = job->pass;
    const Model *model = pass->model;
    if (model->spec.architecture->head_norms)
        pass->kernels->norm(norm, head, head);
    HeadTransform transform = {
        model->spec.head_size, job->layer->rope->order, turns->cosine, turns->sine, offset, balance,
    };
    return pass->kernels->encode_head(&transform, head, codes);
}

static size_t store_runs(const Pass *pass)
{
    return (pass->count + STORE_ROWS - 1) / STORE_ROWS;
}

static void store_task(void *context, size_t task, size_t worker)
{
    (void)worker;
    const AttentionJob *job = context;
    const Pass *pass = job->pass;
    const Layer *layer = job->layer;
    size_t kv_head = task % layer->spec.kv_heads, first = task / layer->spec.kv_heads * STORE_ROWS;
    const HeadConditioning *conditioning = &layer->conditioning[kv_head];
    size_t size = pass->model->spec.head_size;
    for (size_t r = first; r < MIN(first + STORE_ROWS, pass->count); r++) {
        if (r + 1 < pass->count) {
            const Value *next =
                row_values(pass->inner, r + 1) + (layer->spec.heads + kv_head) * size;
            prefetch_bytes(next, size * sizeof *next);
            prefetch_bytes(next + layer->spec.kv_heads * size, size * sizeof *next);
        }
        const Row *row = &pass->rows[r];
        Value *key = row_values(pass->inner, r) + (layer->spec.heads + kv_head) * size;
        int16_t codes[MAX_HEAD_SIZE];
        int step = encode(job, &layer->key_norm, &turns_of(job, r)->key, conditioning->key_offset,
                          conditioning->key_balance, key, codes);
        void *tile = pages_of(layer, row)[row->position / TILE_KEYS] + tile_offset(job, kv_head);
        pass->kernels->store_head(tile, row->position % TILE_KEYS, size, codes, step,
                                  key + layer->spec.kv_heads * size);
    }
}

void attention_store(Pass *pass, const Layer *layer)
{
    pool_for(pass->pool, layer->spec.kv_heads * store_runs(pass), store_task,
             &(AttentionJob){ .pass = pass, .layer = layer });
}

static void attend_task(void *context, size_t task, size_t worker)
{
    const AttentionJob *job = context;
    const Pass *pass = job->pass;
    const Layer *layer = job->layer;
    size_t size = pass->model->spec.head_size, group = layer->spec.heads / layer->spec.kv_heads;
    /* Later rows see more keys, so they go first. */
    size_t run = job->runs - 1 - task % job->runs;
    size_t part = task / job->runs % job->parts, kv_head = task / job->runs / job->parts;
    size_t first_head = kv_head * group + part * job->heads_per_task;
    size_t end_head = MIN(first_head + job->heads_per_task, (kv_head + 1) * group);

    for (size_t r = pass->run_starts[run]; r < pass->run_starts[run + 1]; r++)
        prefetch_bytes(row_values(pass->inner, r) + first_head * size,
                       (end_head - first_head) * size * sizeof(Value));

    int16_t codes[MAX_QUERIES][MAX_HEAD_SIZE];
    const Row *first_row = &pass->rows[pass->run_starts[run]];
    size_t first_tile = first_seen(layer, first_row) / TILE_KEYS, origin = first_tile * TILE_KEYS;
    Attention attention = {
        .pages = pages_of(layer, first_row) + first_tile,
        .tile_offset = tile_offset(job, kv_head),
        .head_size = size,
        .scores = pass->workers[worker].scores,
        .score_stride = pass->score_stride,
    };
    for (size_t r = pass->run_starts[run]; r < pass->run_starts[run + 1]; r++) {
        for (size_t head = first_head; head < end_head; head++) {
            Value *query = row_values(pass->inner, r) + head * size;
            size_t i = attention.count++;
            int step = encode(job, &layer->query_norm, &turns_of(job, r)->query, NULL,
                              layer->conditioning[kv_head].query_balance, query, codes[i]);
            attention.queries[i] = (Query){ codes[i],
                                            step,
                                            (uint32_t)(row_horizon(pass, &pass->rows[r]) - origin),
                                            query,
                                            (uint32_t)(first_seen(layer, &pass->rows[r]) - origin),
                                            layer->sinks_q19 ? &layer->sinks_q19[head] : NULL };
        }
    }
    pass->kernels->attend(&attention);
}

/* Cuts the batch into runs of one sequence's rows, each of at most `longest`, whose windows begin
 * in one tile. */
static size_t find_runs(const Pass *pass, const Layer *layer, size_t longest)
{
    size_t runs = 0;
    for (size_t r = 0; r < pass->count; r++) {
        if (r == 0 || r - pass->run_starts[runs - 1] == longest ||
            pass->rows[r].sequence != pass->rows[r - 1].sequence ||
            first_seen(layer, &pass->rows[r]) / TILE_KEYS !=
                first_seen(layer, &pass->rows[r - 1]) / TILE_KEYS)
            pass->run_starts[runs++] = r;
    }
    pass->run_starts[runs] = pass->count;
    return runs;
}

void attention_apply(Pass *pass, const Layer *layer)
{
    size_t kv_heads = layer->spec.kv_heads, group = layer->spec.heads / kv_heads;
    AttentionJob job = { .pass = pass,
                         .layer = layer,
                         .heads_per_task = MIN(group, (size_t)MAX_QUERIES) };
    job.runs = find_runs(pass, layer, MAX_QUERIES / job.heads_per_task);
    /* Sharing a key's load is worth less than an idle thread. */
    for (;; job.heads_per_task = (job.heads_per_task + 1) / 2) {
        job.parts = (group + job.heads_per_task - 1) / job.heads_per_task;
        if (job.heads_per_task == 1 || job.runs * kv_heads * job.parts >= pool_threads(pass->pool))
            break;
    }
    pool_for(pass->pool, job.runs * kv_heads * job.parts, attend_task, &job);
}
