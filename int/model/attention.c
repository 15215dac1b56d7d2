#include "int/model/attention.h"

#include "kernels/scalar/anchor.h"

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
    return job->layer->page_offset + kv_head * spec_tile_bytes(&job->pass->model->spec);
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

/* Norms the head in place, if the model has head norms, and says what else becomes of it. */
static HeadTransform begin_head(const AttentionJob *job, const Norm *norm, const PairTurns *turns,
                                const int8_t *balance, Value *head)
{
    const ModelSpec *spec = &job->pass->model->spec;
    if (spec->architecture->head_norms)
        job->pass->kernels->norm(norm, head, head);
    return (HeadTransform){
        spec->head_size, job->layer->rope->order, turns->cosine, turns->sine, NULL, balance,
    };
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
    Value offset[MAX_HEAD_SIZE];
    size_t offset_page = SIZE_MAX;
    for (size_t r = first; r < MIN(first + STORE_ROWS, pass->count); r++) {
        if (r + 1 < pass->count) {
            const Value *next =
                row_values(pass->inner, r + 1) + (layer->spec.heads + kv_head) * size;
            prefetch_bytes(next, size * sizeof *next);
            prefetch_bytes(next + layer->spec.kv_heads * size, size * sizeof *next);
        }
        const Row *row = &pass->rows[r];
        Value *key = row_values(pass->inner, r) + (layer->spec.heads + kv_head) * size;
        size_t page = row->position / TILE_KEYS;
        if (conditioning->anchor && page != offset_page)
            anchor_offsets(conditioning->anchor, size, pass->tile_turns + page * size, offset);
        offset_page = page;
        HeadTransform transform = begin_head(job, &layer->key_norm, &turns_of(job, r)->key,
                                             conditioning->key_balance, key);
        transform.offset = conditioning->anchor ? offset : conditioning->key_offset;
        int16_t codes[MAX_HEAD_SIZE];
        int step = pass->kernels->encode_head(&transform, key, codes);
        void *tile = pages_of(layer, row)[page] + tile_offset(job, kv_head);
        pass->kernels->store_head(tile, row->position % TILE_KEYS, size,
                                  (KvType)pass->model->spec.modes.kv_type, codes, step,
                                  key + layer->spec.kv_heads * size);
    }
}

void attention_store(Pass *pass, const Layer *layer)
{
    pool_for(pass->pool, layer->spec.kv_heads * store_runs(pass), store_task,
             &(AttentionJob){ .pass = pass, .layer = layer });
}

typedef struct {
    int16_t codes[MAX_HEAD_SIZE];
    int32_t moments[MAX_HEAD_SIZE];
} QueryStorage;

/* All but which keys it sees. */
static Query encode_query(const AttentionJob *job, size_t r, size_t head,
                          const HeadConditioning *conditioning, QueryStorage *storage)
{
    const Layer *layer = job->layer;
    Value *x = row_values(job->pass->inner, r) + head * job->pass->model->spec.head_size;
    HeadTransform transform = begin_head(job, &layer->query_norm, &turns_of(job, r)->query,
                                         conditioning->query_balance, x);
    Query query = { .codes = storage->codes,
                    .step = job->pass->kernels->encode_head(&transform, x, storage->codes),
                    .out = x,
                    .sink_q19 = layer->sinks_q19 ? &layer->sinks_q19[head] : NULL };
    if (conditioning->anchor) {
        query.moments = storage->moments;
        query.anchor_step =
            anchor_query(conditioning->anchor, &transform, x, storage->moments) - query.step;
    }
    return query;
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

    const ModelModes *modes = &pass->model->spec.modes;
    const Row *first_row = &pass->rows[pass->run_starts[run]];
    size_t first_tile = first_seen(layer, first_row) / TILE_KEYS;
    size_t kept = layer->spec.rolls ? modes->sink_tokens / TILE_KEYS : 0;
    Attention attention = {
        .pages = pages_of(layer, first_row),
        .tile_offset = tile_offset(job, kv_head),
        .head_size = size,
        .scores = pass->workers[worker].scores,
        .score_stride = pass->score_stride,
        .type = (KvType)modes->kv_type,
        .kept = kept,
        .skipped = first_tile - MIN(first_tile, kept),
        .tile_turns = pass->tile_turns,
    };
    size_t origin = attention.skipped * TILE_KEYS;
    QueryStorage storage[MAX_QUERIES];
    for (size_t r = pass->run_starts[run]; r < pass->run_starts[run + 1]; r++) {
        const Row *row = &pass->rows[r];
        for (size_t head = first_head; head < end_head; head++) {
            size_t i = attention.count++;
            Query *query = &attention.queries[i];
            *query = encode_query(job, r, head, &layer->conditioning[kv_head], &storage[i]);
            query->visible = (uint32_t)(row_horizon(pass, row) - origin);
            query->passed = layer->spec.rolls ? 0 : (uint32_t)(first_seen(layer, row) - origin);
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
