/* A kernel's control flow, and where its registers are live. */
#ifndef TESTS_NVIDIA_PTX_GRAPH_H
#define TESTS_NVIDIA_PTX_GRAPH_H

#include "tests/nvidia/ptx/parser.h"

typedef struct {
    Statement *statements;
    Block *blocks; /* `first` and `end` count statements, until link.c has made the instructions */
    uint32_t block_count;
    /* By register: 0 if it never outlives a block, and else its place, from 1, among those that do.
     */
    uint32_t *lasting;
    uint32_t lasting_count;
    const uint64_t *live_at_entry; /* a bit for each such place */
} Graph;

MUST_USE bool ptx_make_graph(Parser *p, Graph *graph);

static inline bool is_register(Slot slot)
{
    return (slot & AREA_MASK) == AREA_WARP;
}

static inline uint32_t register_of(Slot slot)
{
    return slot >> 2;
}

/* Its inputs and then its guard. Returns how many. */
static inline size_t reads_of(Statement *s, Slot *reads[MAX_INPUTS + 1])
{
    size_t count = 0;
    for (size_t i = 0; i < s->inputs; i++) {
        if (is_register(s->instruction.in[i]))
            reads[count++] = &s->instruction.in[i];
    }
    if (s->guard.present)
        reads[count++] = &s->guard.predicate;
    return count;
}

#endif
