/* Which of the kept pages go into a session file, and in what order. */
#ifndef INT_SESSION_SELECTION_H
#define INT_SESSION_SELECTION_H

#include "int/cache/prefix_tree.h"

typedef struct {
    uint32_t page;
    uint32_t parent;     /* its place in the list, from 1; 0 if this page starts a prompt */
    size_t start, count; /* positions */
    bool window, state;  /* the annexes that go with it */
} ChosenPage;

/* A page comes after its parent. */
typedef struct {
    ChosenPage *pages;
    size_t count;
} Selection;

/* The room that mem needs for either call. */
size_t selection_size(const KvCache *cache);

/* The longest prefix that can be gone on from, of at most `most` tokens, and only the annexes that
 * this needs: so it depends on nothing but those tokens. */
Selection select_prefix(PrefixTree *tree, const int32_t *tokens, size_t most, Arena *mem);

/* At most so many of the kept prompts, the latest first, with all the annexes that they have. */
Selection select_latest(const PrefixTree *tree, size_t prompts, Arena *mem);

#endif
