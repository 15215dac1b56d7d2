#include "int/model/expert_cache.h"

#include "int/model/source.h"
#include "kernels/pack.h"
#include "rt/checksum.h"
#include "rt/fixed/precise.h"
#include "rt/platform.h"
#include "rt/ranges.h"

enum { GATE, UP, DOWN, MATRICES };

enum {
    MAX_SHELVES = MATRICES * MAX_LAYERS,
    LEAST_SLOTS = 2, /* for a gate and its up */
    CACHE_BLOCKS = 7,
    FULL_DEMAND = UINT16_MAX,
    DEMAND_PASSES = 16, /* that it is a running mean over */
    CLOCK_BITS = 40,
};

/* Matrices of one size share slots, so that no room is lost where a file mixes types. */
typedef struct {
    size_t bytes, members;
    size_t first_slot, slots;
    uint8_t *memory;
} Shelf;

/* One matrix of one expert. It is read in pieces of whole strips. */
typedef struct {
    const MatrixSource *source;
    const Shelf *shelf;
    uint64_t *checksums; /* one for each piece */
    size_t slot;         /* or NO_SLOT */
    uint64_t used_at;
    uint32_t demand; /* how often its layer's recent passes needed it */
    bool awaited;    /* by the present layer */
} Entry;

#define NO_SLOT SIZE_MAX

/* The slot of least worth is taken first. An empty one has 0. */
typedef struct {
    uint64_t worth;
    Entry *entry;
} Slot;

#define AWAITED      (UINT64_C(1) << 63) /* a bit of the worth */
#define IN_THIS_WAVE UINT64_MAX

typedef struct {
    uint8_t *buffer;
    size_t failed_piece; /* its first in this wave, or SIZE_MAX */
    Error err;
} Reader;

struct ExpertCache {
    Arena mem, storage; /* the cache itself is in `mem` */
    const Model *model;
    Pool *pool;
    ChecksumKey key;
    Entry *entries;
    size_t first_entry[MAX_LAYERS];
    Slot *slots;
    Reader *readers;
    Entry *missing[LEAST_SLOTS * MAX_EXPERTS]; /* of the wave */
    size_t missing_count;
    uint64_t clock;
    ExpertTraffic traffic;
    bool loaded; /* the checksums are known */
    bool failed;
    Error failure;
};

/* ---- Sizes ---- */

static const Matrix *matrix_of(const Expert *expert, size_t which)
{
    return which == GATE ? &expert->gate : which == UP ? &expert->up : &expert->down;
}

static size_t piece_rows(const MatrixSource *source)
{
    return source_rows_per_read(source, STRIP_ROWS);
}

static size_t count_pieces(const MatrixSource *source)
{
    return (source->matrix->rows + piece_rows(source) - 1) / piece_rows(source);
}

/* Returns `count` if there is none. */
static size_t find_shelf(const Shelf *shelves, size_t count, size_t bytes)
{
    size_t i = 0;
    while (i < count && shelves[i].bytes != bytes)
        i++;
    return i;
}

typedef struct {
    Shelf shelves[MAX_SHELVES];
    size_t shelf_count, entries, pieces, buffer_bytes;
    ExpertSizes sizes;
} Census;

static void take_census(const Model *model, size_t threads, Census *out)
{
    *out = (Census){ 0 };
    ExpertSizes *sizes = &out->sizes;
    for (const MatrixSource *source = model->sources; source; source = source->next) {
        if (!source->routed_in)
            continue;
        size_t bytes = matrix_bytes(source->matrix);
        size_t shelf = find_shelf(out->shelves, out->shelf_count, bytes);
        out->shelf_count += shelf == out->shelf_count;
        out->shelves[shelf].bytes = bytes;
        sizes->least += out->shelves[shelf].members++ < LEAST_SLOTS ? bytes : 0;
        sizes->all += bytes;
        out->entries++;
        out->pieces += count_pieces(source);
        out->buffer_bytes = MAX(out->buffer_bytes, piece_rows(source) * source_row_bytes(source));
    }
    if (!out->entries)
        return;
    out->buffer_bytes = round_up(out->buffer_bytes, CACHE_LINE);
    sizes->per_token = sizes->all / model->spec.experts * model->spec.chosen_experts;
    sizes->bookkeeping = sizeof(ExpertCache) + out->shelf_count * sizeof(Shelf) +
                         out->entries * (sizeof(Entry) + sizeof(Slot)) +
                         out->pieces * sizeof(uint64_t) +
                         threads * (sizeof(Reader) + out->buffer_bytes) +
                         (size_t)CACHE_BLOCKS * ARENA_BLOCK_OVERHEAD;
}

ExpertSizes expert_sizes(const Model *model, size_t threads)
{
    Census census;
    take_census(model, threads, &census);
    return census.sizes;
}

/* ---- Choosing what stays ---- */

/* Layers come round in turn, so among equals the one that was just used is needed last. */
static void appraise(ExpertCache *cache, const Entry *entry)
{
    uint64_t age = ~entry->used_at & ((UINT64_C(1) << CLOCK_BITS) - 1);
    if (entry->slot != NO_SLOT)
        cache->slots[entry->slot].worth =
            (entry->awaited ? AWAITED : 0) | (uint64_t)(1 + entry->demand) << CLOCK_BITS | age;
}

static void evict(ExpertCache *cache, Entry *entry)
{
    cache->slots[entry->slot] = (Slot){ 0 };
    entry->slot = NO_SLOT;
    entry->source->matrix->panels = NULL;
}

/* Gives the entry a slot, unless all of its shelf's are worth `too_dear` or more. */
static bool join_wave(ExpertCache *cache, Entry *entry, uint64_t too_dear)
{
    if (entry->slot == NO_SLOT) {
        const Shelf *shelf = entry->shelf;
        Slot *slots = cache->slots + shelf->first_slot;
        size_t least = 0;
        for (size_t i = 1; i < shelf->slots; i++)
            least = slots[i].worth < slots[least].worth ? i : least;
        if (slots[least].worth >= too_dear)
            return false;
        if (slots[least].entry)
            evict(cache, slots[least].entry);
        entry->slot = shelf->first_slot + least;
        matrix_attach(entry->source->matrix, shelf->memory + least * shelf->bytes);
        cache->missing[cache->missing_count++] = entry;
    }
    cache->slots[entry->slot] = (Slot){ IN_THIS_WAVE, entry };
    return true;
}

/* ---- Reading ---- */

static bool read_piece(const ExpertCache *cache, const Entry *entry, size_t piece, Reader *reader)
{
    const MatrixSource *source = entry->source;
    size_t row = piece * piece_rows(source);
    size_t rows = MIN(piece_rows(source), source->matrix->rows - row);
    if (!source_read(source, row, rows, reader->buffer, &reader->err))
        return false;
    uint64_t sum = checksum(&cache->key, (Str){ reader->buffer, rows * source_row_bytes(source) });
    if (!cache->loaded)
        entry->checksums[piece] = sum;
    else if (sum != entry->checksums[piece])
        return fail(&reader->err, "the model's file has changed in tensor '%s' since it was loaded",
                    source->tensor->name);
    matrix_clear_strips(source->matrix, row, rows);
    return source_pack(source, row, rows, reader->buffer, &reader->err);
}

/* Pieces are numbered through all the missing entries. */
static void read_task(void *context, size_t first, size_t end, size_t worker)
{
    const ExpertCache *cache = context;
    Reader *reader = &cache->readers[worker];
    Entry *const *entry = cache->missing;
    for (size_t at = first, start = 0; at < end && reader->failed_piece == SIZE_MAX; at++) {
        while (at >= start + count_pieces((*entry)->source))
            start += count_pieces((*entry++)->source);
        if (!read_piece(cache, *entry, at - start, reader))
            reader->failed_piece = at;
    }
}

static void read_missing(ExpertCache *cache)
{
    size_t pieces = 0, threads = pool_threads(cache->pool), first_failure = SIZE_MAX;
    for (size_t i = 0; i < cache->missing_count; i++) {
        pieces += count_pieces(cache->missing[i]->source);
        cache->traffic.read_bytes += cache->missing[i]->shelf->bytes;
    }
    for (size_t i = 0; i < threads; i++)
        cache->readers[i].failed_piece = SIZE_MAX;
    ranges_for(cache->pool, pieces, read_task, cache);
    for (const Reader *reader = cache->readers; reader < cache->readers + threads; reader++) {
        if (reader->failed_piece < first_failure) {
            first_failure = reader->failed_piece;
            cache->failure = reader->err;
            cache->failed = true;
        }
    }
    for (size_t i = 0; cache->failed && i < cache->missing_count; i++)
        evict(cache, cache->missing[i]);
    cache->missing_count = 0;
}

/* So that the disk has all of a layer's reads at once, and not one from each thread. */
static void announce(const MatrixSource *source)
{
    for (size_t row = 0; row < source->matrix->rows; row += piece_rows(source))
        source_expect(source, row, MIN(piece_rows(source), source->matrix->rows - row));
}

/* ---- Passes ---- */

static Entry *entry_of(const ExpertCache *cache, const Layer *layer, size_t expert, size_t which)
{
    return &cache->entries[cache->first_entry[layer - cache->model->layers] + expert * MATRICES +
                           which];
}

void expert_cache_expect(ExpertCache *cache, const Layer *layer, const ExpertGroup *groups)
{
    for (size_t which = 0; which < MATRICES && !cache->failed; which++) {
        for (size_t e = 0; e < cache->model->spec.experts; e++) {
            Entry *entry = entry_of(cache, layer, e, which);
            entry->awaited = !groups || groups[e].count;
            if (entry->awaited)
                entry->demand += (FULL_DEMAND - entry->demand) / DEMAND_PASSES;
            else
                entry->demand -= entry->demand / DEMAND_PASSES;
            appraise(cache, entry);
            cache->traffic.used_bytes += entry->awaited ? entry->shelf->bytes : 0;
            if (cache->loaded && entry->awaited && entry->slot == NO_SLOT)
                announce(entry->source);
        }
    }
}

size_t expert_cache_fetch(ExpertCache *cache, const Layer *layer, ExpertPart part, size_t first)
{
    if (cache->failed)
        return first;
    size_t routed = cache->model->spec.experts, end = first;
    size_t from = part == EXPERT_DOWN ? DOWN : GATE, to = part == EXPERT_DOWN ? DOWN : UP;
    /* A wave ends rather than drive out what the next one needs. */
    for (uint64_t too_dear = IN_THIS_WAVE; end < routed; end++) {
        Entry *one = entry_of(cache, layer, end, from), *other = entry_of(cache, layer, end, to);
        if (!one->awaited)
            continue;
        if (!join_wave(cache, one, too_dear) || !join_wave(cache, other, too_dear))
            break;
        too_dear = AWAITED;
    }
    ASSERT(end > first);
    if (cache->missing_count)
        read_missing(cache);
    cache->clock++;
    /* The expert that ended the wave may have got one of its two slots. */
    for (size_t e = first; e < MIN(end + 1, routed); e++) {
        for (size_t which = from; which <= to; which++) {
            Entry *entry = entry_of(cache, layer, e, which);
            entry->used_at = entry->awaited ? cache->clock : entry->used_at;
            entry->awaited &= e == end;
            appraise(cache, entry);
        }
    }
    return cache->failed ? first : end == routed ? layer->expert_count : end;
}

const Error *expert_cache_failure(const ExpertCache *cache)
{
    return cache->failed ? &cache->failure : NULL;
}

void expert_cache_retry(ExpertCache *cache)
{
    cache->failed = false;
}

ExpertTraffic expert_cache_traffic(const ExpertCache *cache)
{
    return cache->traffic;
}

/* ---- Opening ---- */

/* Each shelf gets its least, and then the same share of its other members. */
static bool build_shelves(ExpertCache *cache, Census *census, uint64_t bytes, Error *err)
{
    ExpertSizes sizes = census->sizes;
    if (!arena_create(&cache->storage, bytes + ARENA_BLOCK_OVERHEAD, err))
        return false;
    uint8_t *memory = arena_array(&cache->storage, bytes, 1);
    ASSERT(memory && bytes >= sizes.least && bytes <= sizes.all);
    os_prefer_huge_pages(memory, bytes);
    size_t slots = 0;
    for (Shelf *shelf = census->shelves; shelf < census->shelves + census->shelf_count; shelf++) {
        size_t least = MIN(shelf->members, (size_t)LEAST_SLOTS);
        shelf->slots =
            least + divide_wide((Uint128)(shelf->members - least) * (bytes - sizes.least),
                                MAX(sizes.all - sizes.least, 1));
        shelf->first_slot = slots;
        shelf->memory = memory;
        slots += shelf->slots;
        memory += shelf->slots * shelf->bytes;
    }
    return true;
}

static void take_sources(ExpertCache *cache, Model *model, const Shelf *shelves, size_t shelf_count,
                         uint64_t *checksums)
{
    for (size_t i = 0, count = 0; i < model->spec.layer_count; i++) {
        cache->first_entry[i] = count;
        count += model->layers[i].experts ? model->spec.experts * MATRICES : 0;
    }
    for (MatrixSource **link = &model->sources; *link;) {
        MatrixSource *source = *link;
        const Layer *layer = source->routed_in;
        if (!layer) {
            link = &source->next;
            continue;
        }
        size_t expert = ((uintptr_t)source->matrix - (uintptr_t)layer->experts) / sizeof(Expert);
        size_t which = GATE, bytes = matrix_bytes(source->matrix);
        while (matrix_of(&layer->experts[expert], which) != source->matrix)
            which++;
        *entry_of(cache, layer, expert, which) =
            (Entry){ source, &shelves[find_shelf(shelves, shelf_count, bytes)], checksums, NO_SLOT,
                     .demand = FULL_DEMAND };
        checksums += count_pieces(source);
        model->matrix_bytes -= bytes;
        *link = source->next;
    }
}

static void index_entries(ExpertCache *cache, Model *model, const Census *census)
{
    Arena *mem = &cache->mem;
    size_t threads = pool_threads(cache->pool);
    Shelf *shelves = ARENA_ARRAY(mem, Shelf, census->shelf_count);
    uint64_t *checksums = ARENA_ARRAY(mem, uint64_t, census->pieces);
    uint8_t *buffers = arena_array(mem, threads, census->buffer_bytes);
    cache->entries = ARENA_ARRAY(mem, Entry, census->entries);
    cache->slots = ARENA_ARRAY(mem, Slot, census->entries);
    cache->readers = ARENA_ARRAY(mem, Reader, threads);
    ASSERT(shelves && checksums && buffers && cache->entries && cache->slots && cache->readers);
    memcpy(shelves, census->shelves, census->shelf_count * sizeof *shelves);
    for (size_t i = 0; i < threads; i++)
        cache->readers[i].buffer = buffers + i * census->buffer_bytes;
    take_sources(cache, model, shelves, census->shelf_count, checksums);
}

static bool read_layer(ExpertCache *cache, const Layer *layer, Error *err)
{
    expert_cache_expect(cache, layer, NULL);
    for (ExpertPart part = EXPERT_HIDDEN; part <= EXPERT_DOWN; part++) {
        for (size_t expert = 0; expert < layer->expert_count;) {
            if (os_stop_requested())
                return fail(err, "stopped while loading");
            expert = expert_cache_fetch(cache, layer, part, expert);
            if (cache->failed)
                return fail(err, "%s", cache->failure.text);
        }
    }
    return true;
}

bool expert_cache_open(Model *model, Pool *pool, uint64_t bytes, ExpertCache **out, Error *err)
{
    Census census;
    take_census(model, pool_threads(pool), &census);
    Arena mem;
    if (!arena_create(&mem, census.sizes.bookkeeping, err))
        return false;
    ExpertCache *cache = ARENA_NEW(&mem, ExpertCache);
    ASSERT(cache);
    cache->mem = mem;
    cache->model = model;
    cache->pool = pool;
    os_entropy(&cache->key, sizeof cache->key);
    bool ok = build_shelves(cache, &census, bytes, err);
    if (ok)
        index_entries(cache, model, &census);
    for (size_t i = 0; ok && i < model->spec.layer_count; i++)
        ok = !model->layers[i].experts || read_layer(cache, &model->layers[i], err);
    if (!ok) {
        expert_cache_close(cache);
        return false;
    }
    cache->loaded = true;
    cache->traffic = (ExpertTraffic){ 0 };
    *out = cache;
    return true;
}

void expert_cache_close(ExpertCache *cache)
{
    if (!cache)
        return;
    arena_destroy(&cache->storage);
    Arena mem = cache->mem;
    arena_destroy(&mem);
}
