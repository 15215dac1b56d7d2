/* A sequence that holds a node's page holds its ancestors' too. So the pages without users are
 * whole subtrees, and dropping leaves can free them all. */
#include "int/cache/prefix_tree.h"

#include "int/cache/snapshots.h"

/* Its page says how many of the tokens count. Only a whole page has children. */
struct PrefixNode {
    PrefixNode *parent, *first_child, *next_sibling;
    uint64_t last_used;
    int32_t tokens[TILE_KEYS];
};

typedef struct {
    PrefixNode *node;
    size_t shared; /* tokens; 0 if there is no node */
} Match;

size_t prefix_tree_size(const KvCache *cache)
{
    return (cache->shape.pages + 1) * sizeof(PrefixNode) + ARENA_BLOCK_OVERHEAD;
}

void prefix_tree_init(PrefixTree *tree, KvCache *cache, Arena *mem)
{
    *tree = (PrefixTree){ cache, ARENA_ARRAY(mem, PrefixNode, cache->shape.pages + 1), 0 };
    ASSERT(tree->nodes && cache->free_count + cache->used_count == cache->shape.pages);
}

static PrefixNode *root_of(const PrefixTree *tree)
{
    return &tree->nodes[tree->cache->shape.pages];
}

static uint32_t page_of(const PrefixTree *tree, const PrefixNode *node)
{
    return (uint32_t)(node - tree->nodes);
}

static const KvPage *state_of(const PrefixTree *tree, const PrefixNode *node)
{
    return &tree->cache->pages[page_of(tree, node)];
}

static size_t shared_tokens(const PrefixTree *tree, const PrefixNode *node, const int32_t *tokens,
                            size_t count)
{
    size_t most = MIN(count, (size_t)state_of(tree, node)->kept), shared = 0;
    while (shared < most && node->tokens[shared] == tokens[shared])
        shared++;
    return shared;
}

static Match best_child(const PrefixTree *tree, const PrefixNode *parent, const int32_t *tokens,
                        size_t count)
{
    Match best = { 0 };
    for (PrefixNode *node = parent->first_child; node; node = node->next_sibling) {
        size_t shared = shared_tokens(tree, node, tokens, count);
        if (shared > best.shared)
            best = (Match){ node, shared };
    }
    return best;
}

static void drop_leaf(PrefixTree *tree, PrefixNode *node)
{
    ASSERT(!node->first_child);
    PrefixNode **link = &node->parent->first_child;
    while (*link != node)
        link = &(*link)->next_sibling;
    *link = node->next_sibling;
    kv_keep(tree->cache, page_of(tree, node), 0);
}

/* Keeps `count` tokens of a page that has more than `rival`, the closest among parent's children.
 */
static PrefixNode *keep_page(PrefixTree *tree, PrefixNode *parent, uint32_t page,
                             const int32_t *tokens, size_t count, Match rival)
{
    const KvPage *outgrown = rival.node ? state_of(tree, rival.node) : NULL;
    if (outgrown && !outgrown->users && outgrown->kept == rival.shared)
        drop_leaf(tree, rival.node);
    PrefixNode *node = &tree->nodes[page];
    if (!state_of(tree, node)->kept) {
        *node = (PrefixNode){ .parent = parent, .next_sibling = parent->first_child };
        parent->first_child = node;
    }
    ASSERT(node->parent == parent);
    memcpy(node->tokens, tokens, count * sizeof *tokens);
    kv_keep(tree->cache, page, count);
    return node;
}

void prefix_tree_add(PrefixTree *tree, KvSequence *sequence, const int32_t *tokens)
{
    PrefixNode *node = root_of(tree);
    tree->clock++;
    for (size_t index = 0; index < kv_pages_for(sequence->length); index++, tokens += TILE_KEYS) {
        size_t count = MIN(sequence->length - index * TILE_KEYS, (size_t)TILE_KEYS);
        uint32_t page = kv_page_at(tree->cache, sequence, index);
        Match match = best_child(tree, node, tokens, count);
        if (match.shared < count)
            match.node = keep_page(tree, node, page, tokens, count, match);
        else if (count == TILE_KEYS && page_of(tree, match.node) != page)
            kv_swap(tree->cache, sequence, index, page_of(tree, match.node));
        node = match.node;
        node->last_used = tree->clock;
    }
}

typedef struct {
    size_t kept;   /* the longest prefix in the tree */
    size_t usable; /* the longest that has the annexes to go on from */
} Prefix;

/* Adds the kept prefix to `into`, unless that is NULL. */
static Prefix walk(PrefixTree *tree, const int32_t *tokens, size_t most, KvSequence *into)
{
    KvCache *cache = tree->cache;
    Prefix prefix = { 0 };
    size_t windows_from = 0; /* the pages from here on all have their annex, as must sinks */
    for (Match match = { root_of(tree), TILE_KEYS }; match.shared == TILE_KEYS;) {
        match = best_child(tree, match.node, tokens + prefix.kept, most - prefix.kept);
        if (!match.node)
            break;
        uint32_t page = page_of(tree, match.node);
        prefix.kept += match.shared;
        if (cache->shape.window_bytes && !cache->windows.of_page[page] &&
            windows_from != SIZE_MAX) {
            size_t pages = kv_pages_for(prefix.kept);
            windows_from = pages <= cache->shape.sink_pages ? SIZE_MAX : pages;
        }
        if (windows_from <= kv_first_window(cache, prefix.kept) &&
            (!cache->shape.state_bytes ||
             (match.shared == TILE_KEYS && cache->snapshots.of_page[page])))
            prefix.usable = prefix.kept;
        if (into)
            kv_share(cache, into, page, match.shared);
    }
    return prefix;
}

size_t prefix_tree_extend(PrefixTree *tree, KvSequence *sequence, const int32_t *tokens,
                          size_t most)
{
    size_t before = sequence->length;
    Prefix prefix = walk(tree, tokens, most, NULL);
    if (prefix.usable > before) {
        kv_truncate(tree->cache, sequence, 0);
        walk(tree, tokens, prefix.usable, sequence);
        kv_resume(tree->cache, sequence);
    }
    snapshots_want(sequence, prefix.kept, most);
    return sequence->length - before;
}

static PrefixNode *oldest_leaf(const PrefixTree *tree)
{
    PrefixNode *oldest = NULL;
    for (PrefixNode *node = tree->nodes; node < root_of(tree); node++) {
        const KvPage *page = state_of(tree, node);
        if (page->kept && !page->users && !node->first_child &&
            (!oldest || node->last_used < oldest->last_used))
            oldest = node;
    }
    return oldest;
}

static void drop_oldest(PrefixTree *tree)
{
    PrefixNode *oldest = oldest_leaf(tree);
    ASSERT(oldest);
    drop_leaf(tree, oldest);
}

bool prefix_tree_reserve(PrefixTree *tree, KvSequence *sequence, size_t length)
{
    KvCache *cache = tree->cache;
    size_t needed = kv_shortfall(cache, sequence, length);
    if (needed > cache->shape.pages - cache->used_count)
        return false;
    while (cache->free_count < needed)
        drop_oldest(tree);
    kv_reserve(cache, sequence, length);
    return true;
}

void prefix_tree_clear(PrefixTree *tree)
{
    const KvCache *cache = tree->cache;
    while (cache->free_count + cache->used_count < cache->shape.pages)
        drop_oldest(tree);
}

/* ---- For saved sessions ---- */

size_t prefix_tree_usable(PrefixTree *tree, const int32_t *tokens, size_t most)
{
    return walk(tree, tokens, most, NULL).usable;
}

static PrefixNode *node_of(const PrefixTree *tree, uint32_t page)
{
    return page == PREFIX_ROOT ? root_of(tree) : &tree->nodes[page];
}

bool prefix_tree_find(const PrefixTree *tree, uint32_t parent, const int32_t *tokens, size_t count,
                      uint32_t *page)
{
    Match match = best_child(tree, node_of(tree, parent), tokens, count);
    if (!match.node || match.shared < count)
        return false;
    *page = page_of(tree, match.node);
    return true;
}

KeptPage prefix_tree_page(const PrefixTree *tree, uint32_t page)
{
    const PrefixNode *node = &tree->nodes[page];
    uint32_t parent = node->parent == root_of(tree) ? PREFIX_ROOT : page_of(tree, node->parent);
    return (KeptPage){ node->tokens, parent, node->last_used };
}

Grafting prefix_tree_begin_grafts(PrefixTree *tree)
{
    uint64_t before = tree->clock;
    tree->clock += tree->cache->shape.pages + 1;
    return (Grafting){ before, tree->clock, PREFIX_ROOT };
}

/* A sequence of one page takes it, and leaves it to the tree. */
static PrefixNode *keep_free_page(PrefixTree *tree, PrefixNode *parent, const int32_t *tokens,
                                  size_t count)
{
    KvCache *cache = tree->cache;
    uint8_t *bytes = NULL, *window = NULL;
    KvSequence holder = { .cache = cache, .pages = &bytes, .window_pages = &window };
    kv_reserve(cache, &holder, 1);
    PrefixNode *node = keep_page(tree, parent, kv_page_at(cache, &holder, 0), tokens, count,
                                 best_child(tree, parent, tokens, count));
    kv_truncate(cache, &holder, 0);
    return node;
}

GraftResult prefix_tree_graft(PrefixTree *tree, Grafting *grafting, uint32_t parent,
                              const int32_t *tokens, size_t count, uint32_t *page)
{
    bool found = prefix_tree_find(tree, parent, tokens, count, page);
    if (!found && !tree->cache->free_count) {
        PrefixNode *oldest = oldest_leaf(tree);
        if (!oldest || oldest->last_used > grafting->before)
            return GRAFT_NO_ROOM;
        drop_leaf(tree, oldest);
    }
    if (!found)
        *page = page_of(tree, keep_free_page(tree, node_of(tree, parent), tokens, count));
    grafting->now -= parent != grafting->last && grafting->now > grafting->before + 1;
    grafting->last = *page;
    tree->nodes[*page].last_used = grafting->now;
    return found ? GRAFT_FOUND : GRAFT_NEW;
}

void prefix_tree_prune(PrefixTree *tree, uint32_t page)
{
    drop_leaf(tree, &tree->nodes[page]);
}
