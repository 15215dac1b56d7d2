#include "int/model/offload/mirror.h"

#include "int/model/offload/copies.h"

/* What a layer adds to each of the pool's pages. */
static size_t layer_bytes(const Mirror *mirror, const MirroredPool *pool, size_t index)
{
    const Layer *layer = &mirror->model->layers[index];
    bool in_pool = (layer->spec.window != 0) == (pool == &mirror->annexes);
    return mirror->plan->has_layer[index] && in_pool
               ? layer->spec.kv_heads * spec_tile_bytes(&mirror->model->spec)
               : 0;
}

/* An encoder's layers all use the same tiles. */
static size_t bytes_before(const Mirror *mirror, const MirroredPool *pool, size_t end)
{
    size_t bytes = 0;
    for (size_t i = 0; i < end && !mirror->model->spec.architecture->bidirectional; i++)
        bytes += layer_bytes(mirror, pool, i);
    return bytes;
}

Mirror mirror_plan(const Model *model, const GpuPlan *plan, KvShape shape)
{
    Mirror mirror = { model, plan, .pages.count = shape.pages,
                      .annexes.count = kv_annex_count(shape) };
    mirror.pages.bytes = model->spec.architecture->bidirectional
                             ? shape.page_bytes
                             : bytes_before(&mirror, &mirror.pages, model->spec.layer_count);
    mirror.annexes.bytes = bytes_before(&mirror, &mirror.annexes, model->spec.layer_count);
    return mirror;
}

static uint64_t pool_bytes(const MirroredPool *pool)
{
    return round_up(pool->count * pool->bytes, GPU_ALIGNMENT);
}

uint64_t mirror_video_bytes(const Mirror *mirror)
{
    return pool_bytes(&mirror->pages) + pool_bytes(&mirror->annexes);
}

uint64_t mirror_host_bytes(const Mirror *mirror)
{
    return (mirror->pages.count + mirror->annexes.count) * sizeof(MirroredPage) +
           ARENA_BLOCK_OVERHEAD;
}

void mirror_attach(Mirror *mirror, const KvCache *cache, GpuAddress address, Arena *mem)
{
    mirror->cache = cache;
    mirror->pages.address = address;
    mirror->annexes.address = address + pool_bytes(&mirror->pages);
    mirror->pages.pages =
        ARENA_ARRAY(mem, MirroredPage, mirror->pages.count + mirror->annexes.count);
    ASSERT(mirror->pages.pages);
    mirror->annexes.pages = mirror->pages.pages + mirror->pages.count;
}

/* One of a sequence's pages, or that page's annex. `bytes` is NULL if the GPU has no use for it. */
typedef struct {
    const uint8_t *bytes;
    size_t number;
    uint64_t generation;
} Original;

static Original original_of(const Mirror *mirror, const MirroredPool *pool,
                            const KvSequence *sequence, size_t index)
{
    const KvCache *cache = mirror->cache;
    bool is_annex = pool == &mirror->annexes;
    if (is_annex && !sequence->window_pages[index])
        return (Original){ 0 };
    uint32_t page = kv_page_at(cache, sequence, index);
    if (!is_annex)
        return (Original){ sequence->pages[index], page, cache->pages[page].generation };
    const Annex *annex = cache->windows.of_page[page];
    return (Original){ annex->bytes, (size_t)(annex - cache->windows.slots), annex->generation };
}

static size_t positions_in_page(size_t length, size_t index)
{
    return MIN(length - MIN(length, index * TILE_KEYS), (size_t)TILE_KEYS);
}

/* Gathers copies in the pinned memory, so that many pages take one submission. */
typedef struct {
    Gpu *gpu;
    size_t used;
} Sender;

static void flush(Sender *sender)
{
    sender->used = 0;
    (void)!gpu_finish(sender->gpu, &(Error){ 0 }); /* the step's own wait reports a failure */
}

static void send_bytes(Sender *sender, GpuAddress to, const uint8_t *from, size_t bytes)
{
    GpuPinned pinned = gpu_pinned(sender->gpu);
    for (size_t done = 0, part; done < bytes && !gpu_failure(sender->gpu); done += part) {
        part = MIN(bytes - done, pinned.size - sender->used);
        memcpy(pinned.bytes + sender->used, from + done, part);
        gpu_copy(sender->gpu, to + done, pinned.address + sender->used, part);
        sender->used += part;
        if (sender->used == pinned.size)
            flush(sender);
    }
}

static void send_page(const Mirror *mirror, const MirroredPool *pool, Sender *sender,
                      Original original)
{
    GpuAddress to = pool->address + original.number * pool->bytes;
    for (size_t i = 0; i < mirror->model->spec.layer_count; i++) {
        size_t bytes = layer_bytes(mirror, pool, i);
        send_bytes(sender, to, original.bytes + mirror->model->layers[i].page_offset, bytes);
        to += bytes;
    }
}

/* The pass adds the positions from `first` on. */
static void refresh_pool(const Mirror *mirror, const MirroredPool *pool, Sender *sender,
                         const KvSequence *sequence, size_t first)
{
    for (size_t i = 0; pool->bytes && i < kv_pages_for(sequence->length); i++) {
        Original original = original_of(mirror, pool, sequence, i);
        if (!original.bytes)
            continue;
        MirroredPage *page = &pool->pages[original.number];
        size_t read = positions_in_page(first, i);
        if (page->generation != original.generation)
            *page = (MirroredPage){ original.generation, 0 };
        if (page->positions < read)
            send_page(mirror, pool, sender, original);
        page->positions = positions_in_page(sequence->length, i);
    }
}

/* The first of the rows that has the same sequence. */
static size_t first_of_sequence(const Row *rows, size_t r)
{
    size_t first = 0;
    while (rows[first].sequence != rows[r].sequence)
        first++;
    return first;
}

void mirror_refresh(Mirror *mirror, Gpu *gpu, const Row *rows, size_t count)
{
    Sender sender = { gpu, 0 };
    for (size_t r = 0; r < count; r++) {
        if (first_of_sequence(rows, r) != r)
            continue;
        refresh_pool(mirror, &mirror->pages, &sender, rows[r].sequence, rows[r].position);
        refresh_pool(mirror, &mirror->annexes, &sender, rows[r].sequence, rows[r].position);
    }
    flush(&sender);
}

static size_t write_table(const Mirror *mirror, const MirroredPool *pool,
                          const KvSequence *sequence, uint32_t *table)
{
    size_t count = pool->bytes ? kv_pages_for(sequence->length) : 0;
    for (size_t i = 0; i < count; i++)
        table[i] = (uint32_t)original_of(mirror, pool, sequence, i).number;
    return count;
}

size_t mirror_write_tables(const Mirror *mirror, const Row *rows, size_t count, GpuRow *facts,
                           uint32_t *tables)
{
    size_t used = 0;
    for (size_t r = 0; r < count; r++) {
        size_t first = first_of_sequence(rows, r);
        if (first != r) {
            facts[r] = facts[first];
            continue;
        }
        facts[r].first_page = (uint32_t)used;
        used += write_table(mirror, &mirror->pages, rows[r].sequence, tables + used);
        facts[r].first_annex = (uint32_t)used;
        used += write_table(mirror, &mirror->annexes, rows[r].sequence, tables + used);
    }
    return used;
}

GpuCache mirror_of_layer(const Mirror *mirror, const Layer *layer)
{
    const Model *model = mirror->model;
    const MirroredPool *pool = layer->spec.window ? &mirror->annexes : &mirror->pages;
    return (GpuCache){
        .tiles = pool->address + bytes_before(mirror, pool, (size_t)(layer - model->layers)),
        .page_bytes = pool->bytes,
        .window = (uint32_t)layer->spec.window,
        .rolls = layer->spec.rolls,
        .kept_tiles = layer->spec.rolls ? model->spec.modes.sink_tokens / TILE_KEYS : 0,
        .type = model->spec.modes.kv_type,
        .head_size = (uint32_t)model->spec.head_size,
        .kv_heads = (uint32_t)layer->spec.kv_heads,
        .group = (uint32_t)(layer->spec.heads / layer->spec.kv_heads),
    };
}
