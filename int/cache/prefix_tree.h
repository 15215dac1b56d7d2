/* Keeps computed pages for reuse, in a radix tree whose edges are a page's tokens. Keys and values
 * depend on nothing but the tokens before them, so a kept page equals one computed afresh. */
#ifndef INT_CACHE_PREFIX_TREE_H
#define INT_CACHE_PREFIX_TREE_H

#include "int/cache/kv_cache.h"

typedef struct PrefixNode PrefixNode;

typedef struct {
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

#endif
