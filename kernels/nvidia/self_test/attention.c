#include "kernels/nvidia/self_test/trial.h"
#include "kernels/nvidia/stored.h"
#include "kernels/scalar/anchor.h"

/* Of two KV heads, the second is compared. The GPU stores one tile of it, in page 1, and page 0
 * gets the same keys backwards. Those two make up a long sequence. */
enum { GROUP = 2, KV_HEADS = 2, HEADS = GROUP * KV_HEADS, ROWS = TILE_KEYS, QUERY_ROWS = 2 };
enum { PAGES = 67, TABLE_START = 5 };

static uint32_t page_at(size_t index)
{
    return index % 3 != 0;
}

typedef struct {
    size_t head_size;
    KvType type;
    bool head_norms, offset, anchor, balance, sinks, gates, rolls;
    uint32_t window, position; /* of the first query */
} Kind;

static const Kind kinds[ATTENTION_TRIALS] = {
    { 24, KV_I16, .offset = true, .balance = true, .position = PAGES * TILE_KEYS - 9 },
    { 136, KV_I16, .head_norms = true, .sinks = true, .gates = true, .window = 100,
      .position = 300 },
    { 72, KV_I8, .anchor = true, .balance = true, .rolls = true, .window = 128, .position = 400 },
    { 48, KV_I4, .position = 70 },
};

typedef struct {
    GpuTrial *t;
    Kind kind;
    size_t stride, tile_bytes;
    Value *projected, *offset;
    int32_t *turns, *tile_turns;
    uint16_t order[MAX_HEAD_SIZE];
    int8_t balance[MAX_HEAD_SIZE / 2];
    Anchor *anchor;
    Norm norm;
    KvTile *tiles[2];
    HeadParameters sent;
} Case;

/* Each pair's norm is under 1. */
static int32_t *random_turns(Probe *p, size_t count)
{
    int32_t *turns = probe_take(p, count, sizeof *turns);
    for (size_t i = 0; i < count; i++)
        turns[i] = probe_random(p) / 3;
    return turns;
}

static void make_inputs(Case *c)
{
    Probe *p = &c->t->probe;
    size_t size = c->kind.head_size;
    c->stride = (size_t)((c->kind.gates ? 3 * HEADS : HEADS) + 2 * KV_HEADS) * size;
    c->tile_bytes = kv_tile_bytes(size, c->kind.type);
    c->projected = probe_values(p, ROWS * c->stride);
    for (size_t i = 0; i < ROWS * c->stride; i++)
        c->projected[i] >>= 2 + i / size % 3;
    c->offset = c->kind.offset ? probe_values(p, size) : NULL;
    c->turns = random_turns(p, ROWS * gpu_turn_count(size));
    c->tile_turns = random_turns(p, PAGES * size);
    c->anchor = c->kind.anchor ? probe_take(p, gpu_anchor_bytes(size), 1) : NULL;
    for (size_t i = 0; i < size; i++) {
        c->order[i] = (uint16_t)(size - 1 - i);
        c->balance[i / 2] = (int8_t)(probe_random(p) % 2);
        if (c->anchor)
            c->anchor->codes[i] = (int16_t)(probe_random(p) >> 20);
    }
    if (c->anchor)
        c->anchor->step = 18;
    for (size_t i = 0; i < COUNT_OF(c->tiles); i++)
        c->tiles[i] = probe_take(p, c->tile_bytes, 1);
}

/* The first KV head gets zeros. */
static GpuAddress send_for_second(GpuTrial *t, const void *bytes, size_t size)
{
    uint8_t *both = probe_take(&t->probe, KV_HEADS, size);
    if (bytes)
        memcpy(both + size, bytes, size);
    return trial_send(t, bytes ? both : NULL, KV_HEADS * size);
}

static GpuRow row_at(const Case *c, uint32_t position)
{
    uint32_t window = c->kind.window;
    return (GpuRow){ position, position + 1, window ? 0 : TABLE_START, window ? TABLE_START : 0 };
}

static GpuAddress second_tile(const Case *c, size_t page)
{
    return c->sent.cache.tiles + page * c->sent.cache.page_bytes + c->tile_bytes;
}

static void send_inputs(Case *c)
{
    GpuTrial *t = c->t;
    Kind kind = c->kind;
    size_t size = kind.head_size;
    GpuRow rows[ROWS];
    uint32_t tables[TABLE_START + PAGES] = { 0 };
    for (uint32_t r = 0; r < ROWS; r++)
        rows[r] = row_at(c, TILE_KEYS + r);
    for (size_t i = 0; i < PAGES; i++)
        tables[TABLE_START + i] = page_at(i);
    GpuAddress balances = send_for_second(t, kind.balance ? c->balance : NULL, size / 2);
    c->sent = (HeadParameters){
        .cache = { .rows = trial_send(t, rows, sizeof rows),
                   .tables = trial_send(t, tables, sizeof tables),
                   .tiles =
                       trial_send(t, probe_take(&t->probe, 2 * (size_t)KV_HEADS, c->tile_bytes),
                                  c->tile_bytes * 2 * KV_HEADS),
                   .page_bytes = KV_HEADS * c->tile_bytes,
                   .anchors = send_for_second(t, c->anchor, gpu_anchor_bytes(size)),
                   .tile_turns = trial_send(t, c->tile_turns, PAGES * size * sizeof(int32_t)),
                   .window = kind.window,
                   .rolls = kind.rolls,
                   .kept_tiles = kind.rolls,
                   .type = kind.type,
                   .head_size = (uint32_t)size,
                   .kv_heads = KV_HEADS,
                   .group = GROUP },
        .projected = { trial_send(t, c->projected, ROWS * c->stride * sizeof(Value)), c->stride },
        .gates_column = kind.gates ? (uint32_t)(c->stride - HEADS * size) : 0,
        .turn_stride = (uint32_t)gpu_turn_count(size),
        .turns = trial_send(t, c->turns, ROWS * gpu_turn_count(size) * sizeof(int32_t)),
        .order = trial_send(t, c->order, sizeof c->order),
        .key_offsets = send_for_second(t, c->offset, size * sizeof(Value)),
        .query_balances = balances,
        .key_balances = balances,
        .queries = trial_room(t, (size_t)ROWS * HEADS * gpu_query_bytes(size)),
        .stored = trial_room(t, (size_t)ROWS * KV_HEADS * 2 * gpu_head_bytes(size)),
    };
    if (kind.head_norms)
        c->norm = trial_norm(t, size, false, &c->sent.key_norm);
    c->sent.query_norm = c->sent.key_norm;
}

/* A row's query `head` of the second KV head, or that one's key if `head` is GROUP. */
static Value *begin_head(const Case *c, size_t row, size_t head, HeadTransform *transform)
{
    size_t size = c->kind.head_size;
    size_t place = (GROUP + head) * (c->kind.gates ? 2 : 1) + (head == GROUP);
    Value *x = c->projected + row * c->stride + place * size;
    const int32_t *turns = c->turns + row * gpu_turn_count(size) + (head < GROUP ? size : 0);
    if (c->kind.head_norms)
        c->t->probe.kernels->norm(&c->norm, x, x);
    *transform = (HeadTransform){ size,  c->order,
                                  turns, turns + size / 2,
                                  NULL,  c->kind.balance ? c->balance : NULL };
    return x;
}

static bool stores_alike(Case *c)
{
    const Kernels *cpu = c->t->probe.kernels;
    size_t size = c->kind.head_size, each = 2 * gpu_head_bytes(size);
    gpu_heads(c->t->gpu, ROWS, &c->sent);
    const uint8_t *stored = trial_fetch(c->t, c->sent.stored, each * ROWS * KV_HEADS);
    KvTile *kept = probe_take(&c->t->probe, c->tile_bytes, 1);
    Value offset[MAX_HEAD_SIZE];
    if (c->anchor)
        anchor_offsets(c->anchor, size, c->tile_turns + size, offset);
    for (size_t r = 0; r < ROWS; r++) {
        HeadTransform transform;
        int16_t codes[MAX_HEAD_SIZE];
        const Value *key = begin_head(c, r, GROUP, &transform);
        transform.offset = c->anchor ? offset : c->offset;
        int step = cpu->encode_head(&transform, key, codes);
        for (size_t page = 0; page < COUNT_OF(c->tiles); page++)
            cpu->store_head(c->tiles[page], page ? r : ROWS - 1 - r, size, c->kind.type, codes,
                            step, key + KV_HEADS * size);
        gpu_keep_stored(stored + (r * KV_HEADS + 1) * each, size, c->kind.type, kept, r);
    }
    return gpu_upload(c->t->gpu->gpu, second_tile(c, 0), c->tiles[0], c->tile_bytes,
                      &(Error){ 0 }) &&
           trial_matches(c->t, second_tile(c, 1), c->tiles[1], c->tile_bytes) &&
           !memcmp(kept, c->tiles[1], c->tile_bytes);
}

static bool moved_the_gates(const Case *c)
{
    size_t size = c->kind.head_size;
    for (size_t head = 0; c->kind.gates && head < HEADS; head++)
        if (!trial_matches(c->t,
                           c->sent.projected.values +
                               (c->sent.gates_column + head * size) * sizeof(Value),
                           c->projected + (2 * head + 1) * size, size * sizeof(Value)))
            return false;
    return true;
}

static void attend_on_cpu(const Case *c, size_t row, size_t head, uint32_t position,
                          const int64_t *sink_q19, Value *out)
{
    Probe *p = &c->t->probe;
    uint8_t *pages[PAGES];
    for (size_t i = 0; i < PAGES; i++)
        pages[i] = (uint8_t *)c->tiles[page_at(i)];
    uint32_t first_seen = c->kind.window ? position + 1 - c->kind.window : 0;
    uint32_t skipped = first_seen / TILE_KEYS - c->kind.rolls;
    HeadTransform transform;
    int16_t codes[MAX_HEAD_SIZE];
    int32_t moments[MAX_HEAD_SIZE];
    const Value *x = begin_head(c, row, head, &transform);
    Query query = {
        codes, p->kernels->encode_head(&transform, x, codes), position + 1 - skipped * TILE_KEYS,
        out,   c->kind.rolls ? 0 : first_seen % TILE_KEYS,    .sink_q19 = sink_q19
    };
    if (c->anchor) {
        query.moments = moments;
        query.anchor_step = anchor_query(c->anchor, &transform, x, moments) - query.step;
    }
    p->kernels->attend(&(Attention){
        .pages = pages,
        .head_size = c->kind.head_size,
        .count = 1,
        .queries = { query },
        .scores = probe_take(p, (size_t)PAGES * TILE_KEYS, sizeof(int32_t)),
        .type = c->kind.type,
        .kept = c->kind.rolls,
        .skipped = skipped,
        .tile_turns = c->tile_turns,
    });
}

static bool attends_alike(const Case *c)
{
    static const uint32_t chosen[QUERY_ROWS] = { 5, 2 };
    static const int64_t sinks_q19[HEADS] = { 0, 0, 1234567, 23456789 };
    size_t size = c->kind.head_size, group_bytes = GROUP * size * sizeof(Value);
    GpuRow rows[ROWS] = { 0 };
    for (uint32_t i = 0; i < QUERY_ROWS; i++)
        rows[chosen[i]] = row_at(c, c->kind.position - 41 * i);
    AttendParameters p = { c->sent.cache,
                           c->sent.queries,
                           trial_send(c->t, chosen, sizeof chosen),
                           c->kind.sinks ? trial_send(c->t, sinks_q19, sizeof sinks_q19) : 0,
                           { trial_room(c->t, group_bytes * QUERY_ROWS * KV_HEADS),
                             HEADS * size } };
    p.cache.rows = trial_send(c->t, rows, sizeof rows);
    gpu_attend(c->t->gpu, QUERY_ROWS, c->kind.position + 1, &p);

    Value *expected = probe_take(&c->t->probe, group_bytes, 1);
    for (size_t i = 0; i < QUERY_ROWS; i++) {
        for (size_t head = 0; head < GROUP; head++)
            attend_on_cpu(c, chosen[i], head, rows[chosen[i]].position,
                          c->kind.sinks ? &sinks_q19[GROUP + head] : NULL, expected + head * size);
        if (!trial_matches(c->t, p.out.values + (i * KV_HEADS + 1) * group_bytes, expected,
                           group_bytes))
            return false;
    }
    return true;
}

const char *try_attention(GpuTrial *t, size_t variant)
{
    Case c = { .t = t, .kind = kinds[variant] };
    make_inputs(&c);
    send_inputs(&c);
    return !stores_alike(&c)      ? "rotating and storing keys and values"
           : !moved_the_gates(&c) ? "attention's gate"
           : !attends_alike(&c)   ? "attention"
                                  : NULL;
}
