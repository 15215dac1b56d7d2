#include "int/session/selection.h"

#include "rt/sort.h"

enum { SELECTION_BLOCKS = 4 };

size_t selection_size(const KvCache *cache)
{
    return cache->shape.pages * (sizeof(ChosenPage) + 3 * sizeof(uint32_t)) +
           (size_t)SELECTION_BLOCKS * ARENA_BLOCK_OVERHEAD;
}

Selection select_prefix(PrefixTree *tree, const int32_t *tokens, size_t most, Arena *mem)
{
    const KvCache *cache = tree->cache;
    size_t length = prefix_tree_usable(tree, tokens, most);
    Selection chosen = { ARENA_ARRAY(mem, ChosenPage, kv_pages_for(length)), kv_pages_for(length) };
    ASSERT(chosen.pages);
    uint32_t page = PREFIX_ROOT;
    for (size_t i = 0; i < chosen.count; i++) {
        size_t start = i * TILE_KEYS, count = MIN(length - start, (size_t)TILE_KEYS);
        ASSERT(prefix_tree_find(tree, page, tokens + start, count, &page));
        chosen.pages[i] = (ChosenPage){
            page,
            (uint32_t)i,
            start,
            count,
            .window = cache->shape.window_bytes &&
                      kv_needs_window(cache, kv_first_window(cache, length), i),
            .state = cache->shape.state_bytes && i + 1 == chosen.count,
        };
    }
    return chosen;
}

static uint64_t time_of(const PrefixTree *tree, const void *page)
{
    return prefix_tree_page(tree, *(const uint32_t *)page).last_used;
}

static int later_first(const void *a, const void *b, void *context)
{
    uint64_t first = time_of(context, a), second = time_of(context, b);
    return (first < second) - (first > second);
}

/* Adds the page, after those before it that are missing.
 * places[page] is the page's place in the list, or 0. path is scratch. */
static void add_path(const PrefixTree *tree, uint32_t page, uint32_t *places, uint32_t *path,
                     Selection *chosen)
{
    const KvCache *cache = tree->cache;
    size_t missing = 0;
    for (; page != PREFIX_ROOT && !places[page]; page = prefix_tree_page(tree, page).parent)
        path[missing++] = page;
    for (uint32_t parent = page == PREFIX_ROOT ? 0 : places[page]; missing; parent = places[page]) {
        page = path[--missing];
        size_t count = cache->pages[page].kept;
        chosen->pages[chosen->count++] = (ChosenPage){
            page,
            parent,
            parent ? chosen->pages[parent - 1].start + TILE_KEYS : 0,
            count,
            .window = cache->windows.of_page[page],
            .state = count == TILE_KEYS && cache->snapshots.of_page[page],
        };
        places[page] = (uint32_t)chosen->count;
    }
}

Selection select_latest(const PrefixTree *tree, size_t prompts, Arena *mem)
{
    const KvCache *cache = tree->cache;
    size_t pages = cache->shape.pages, count = 0;
    Selection chosen = { ARENA_ARRAY(mem, ChosenPage, pages), 0 };
    uint32_t *kept = ARENA_ARRAY(mem, uint32_t, pages);
    uint32_t *places = ARENA_ARRAY(mem, uint32_t, pages), *path = ARENA_ARRAY(mem, uint32_t, pages);
    ASSERT(chosen.pages && kept && places && path);
    for (uint32_t page = 0; page < pages; page++)
        if (cache->pages[page].kept)
            kept[count++] = page;
    PrefixTree view = *tree;
    sort(kept, count, sizeof *kept, later_first, &view);
    for (size_t i = 0; i < count && prompts; i++) {
        add_path(tree, kept[i], places, path, &chosen);
        prompts -= i + 1 < count && time_of(tree, &kept[i + 1]) != time_of(tree, &kept[i]);
    }
    return chosen;
}
