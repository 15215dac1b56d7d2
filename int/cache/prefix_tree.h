/* Keeps computed pages for reuse, in a radix tree whose edges are a page's tokens. Keys and values
 * depend on nothing but the tokens before them, so a kept page equals one computed afresh. */
#ifndef INT_CACHE_PREFIX_TREE_H
#define INT_CACHE_PREFIX_TREE_H

#include "int/cache/kv_cache.h"

typedef struct PrefixNode PrefixNode;

typedef struct PrefixTree {
    KvCache *cache;
    PrefixNode *nodes; /* one for each page, then the root */
    uint64_t clock;
} PrefixTree;

size_t prefix_tree_size(const KvCache *cache);
/* mem has room for prefix_tree_size(). The cache keeps nothing yet. */
void prefix_tree_init(PrefixTree *tree, KvCache *cache, Arena *mem);

/* Keeps the sequence, whose tokens these are. A page that the tree has already is shared. */
void prefix_tree_add(PrefixTree *tree, KvSequence *sequence, const int32_t *tokens);

/* Makes the sequence, which is a prefix of the tokens, the longest kept one of at most `most` that
 * it can go on from, if that is longer. Returns the positions gained. */
size_t prefix_tree_extend(PrefixTree *tree, KvSequence *sequence, const int32_t *tokens,
                          size_t most);

/* kv_reserve, after dropping as many of the least recently used pages as that takes. False, with
 * nothing dropped, if sequences hold too many. */
MUST_USE bool prefix_tree_reserve(PrefixTree *tree, KvSequence *sequence, size_t length);

/* Drops every page that no sequence holds. */
void prefix_tree_clear(PrefixTree *tree);

/* For saved sessions, which go page by page. */

#define PREFIX_ROOT UINT32_MAX /* in place of a page: what comes before the first */

/* What prefix_tree_extend would give an empty sequence. */
size_t prefix_tree_usable(PrefixTree *tree, const int32_t *tokens, size_t most);
/* A kept page after `parent` that begins with all of these tokens. */
MUST_USE bool prefix_tree_find(const PrefixTree *tree, uint32_t parent, const int32_t *tokens,
                               size_t count, uint32_t *page);

typedef struct {
    const int32_t *tokens;
    uint32_t parent;
    uint64_t last_used; /* pages with the same time are of one prompt */
} KeptPage;

KeptPage prefix_tree_page(const PrefixTree *tree, uint32_t page);

/* Pages that come in together, the most valued first. They displace none of each other. */
typedef struct {
    uint64_t before, now; /* times of use */
    uint32_t last;        /* a page after any other begins another prompt */
} Grafting;

typedef enum { GRAFT_FOUND, GRAFT_NEW, GRAFT_NO_ROOM } GraftResult;

Grafting prefix_tree_begin_grafts(PrefixTree *tree);
/* Keeps a page with these tokens after `parent`, a whole page of the same grafting. The caller must
 * fill a new one, or prune it, before the tree is used again. */
GraftResult prefix_tree_graft(PrefixTree *tree, Grafting *grafting, uint32_t parent,
                              const int32_t *tokens, size_t count, uint32_t *page);
void prefix_tree_prune(PrefixTree *tree, uint32_t page);

#endif
