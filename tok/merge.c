/* A binary heap holds priority << 32 | offset for each pair. Entries are not removed when a pair
 * changes; one that no longer agrees with its symbol is skipped when it comes up.
 * Bound: n - 1 entries at the start, and each of at most n - 1 joins takes one and adds two. */
#include "tok/merge.h"

typedef struct {
    const Tokenizer *tok;
    Str piece;
    Symbol *symbols;
    uint64_t *heap;
    size_t heap_count;
    uint64_t steps;
} Merger;

bool merge_reserve(Encoder *enc, size_t len)
{
    if (len <= enc->merge_capacity)
        return true;
    arena_rewind(enc->mem, enc->merge_mark);
    enc->symbols = ARENA_ARRAY(enc->mem, Symbol, len);
    enc->heap = ARENA_ARRAY(enc->mem, uint64_t, 2 * len);
    enc->merge_capacity = len;
    return enc->symbols && enc->heap;
}

static void heap_push(Merger *m, uint64_t entry)
{
    size_t at = m->heap_count++;
    for (; at > 0 && m->heap[(at - 1) / 2] > entry; at = (at - 1) / 2, m->steps++)
        m->heap[at] = m->heap[(at - 1) / 2];
    m->heap[at] = entry;
}

static uint64_t heap_pop(Merger *m)
{
    uint64_t least = m->heap[0];
    uint64_t entry = m->heap[--m->heap_count];
    size_t at = 0;
    for (size_t child = 1; child < m->heap_count; child = 2 * at + 1, m->steps++) {
        child += child + 1 < m->heap_count && m->heap[child + 1] < m->heap[child];
        if (m->heap[child] >= entry)
            break;
        m->heap[at] = m->heap[child];
        at = child;
    }
    m->heap[at] = entry;
    return least;
}

static uint32_t pair_priority(const Tokenizer *tok, Str joined, size_t cut)
{
    int32_t id = index_find(tok, joined);
    if (id == TOKEN_NONE)
        return PRIORITY_NEVER;
    return tok->model == MODEL_BPE ? tok->cut_priorities[tok->tokens[id].offset + cut]
                                   : tok->token_priorities[id];
}

/* Links the symbol at this offset to the next one, and queues the pair if it can be joined. */
static void consider_pair(Merger *m, size_t at)
{
    Symbol *left = &m->symbols[at];
    left->priority = PRIORITY_NEVER;
    if (at + left->len == m->piece.len)
        return;
    Symbol *right = &m->symbols[at + left->len];
    right->previous_len = left->len;
    Str joined = { m->piece.ptr + at, (size_t)left->len + right->len };
    m->steps += joined.len;
    left->priority = pair_priority(m->tok, joined, left->len);
    if (left->priority != PRIORITY_NEVER)
        heap_push(m, (uint64_t)left->priority << 32 | at);
}

void merge_symbols(Encoder *enc, Str piece)
{
    Merger m = { .tok = enc->tok, .piece = piece, .symbols = enc->symbols, .heap = enc->heap };
    for (size_t at = 0; at < piece.len; at += m.symbols[at].len)
        consider_pair(&m, at);
    while (m.heap_count > 0) {
        uint64_t entry = heap_pop(&m);
        size_t at = (uint32_t)entry;
        Symbol *left = &m.symbols[at];
        if (left->priority != entry >> 32)
            continue;
        Symbol *right = &m.symbols[at + left->len];
        left->len += right->len; /* a token, so at most TOKEN_MAX_BYTES */
        right->priority = PRIORITY_NEVER;
        if (at > 0)
            consider_pair(&m, at - left->previous_len);
        consider_pair(&m, at);
    }
    enc->report.steps += m.steps;
}
