#include "tests/nvidia/ptx/graph.h"

#include "rt/str.h"

static bool is_label(const Statement *s)
{
    return !s->instruction.run && s->flow == FLOW_ON;
}

/* A label begins a block, and a flow ends one. With NULL, only counts them. */
static uint32_t split_blocks(const Statement *statements, size_t count, Block *blocks)
{
    uint32_t made = 0;
    Block block = { 0 };
    for (uint32_t at = 0; at < count; at++) {
        const Statement *s = &statements[at];
        block.steps += !is_label(s);
        if (s->needs_warp && !block.sync_line)
            block.sync_line = s->instruction.line;
        if (s->flow == FLOW_ON && !is_label(s + 1))
            continue;
        block.end = at + 1;
        block.flow = s->flow;
        block.line = s->instruction.line;
        block.guard.present = s->flow != FLOW_ON && s->guard.present;
        if (blocks)
            blocks[made] = block;
        made++;
        block = (Block){ .first = at + 1 };
    }
    return made;
}

/* The table has twice as many entries as blocks: each is 0, or 1 more than a block's index. */
static uint32_t *entry_for(const Graph *g, uint32_t *table, Str label)
{
    size_t size = 2 * (size_t)g->block_count, at = str_hash(label) % size;
    while (table[at] && !str_equal(g->statements[g->blocks[table[at] - 1].first].label, label))
        at = (at + 1) % size;
    return &table[at];
}

static bool resolve_labels(Parser *p, Graph *g, uint32_t *table)
{
    for (uint32_t b = 0; b < g->block_count; b++) {
        const Statement *s = &g->statements[g->blocks[b].first];
        if (!is_label(s))
            continue;
        uint32_t *entry = entry_for(g, table, s->label);
        if (*entry)
            return ptx_refuse(p, "a second label is named %.*s", STR_ARG(s->label));
        *entry = b + 1;
    }
    for (Block *block = g->blocks; block < g->blocks + g->block_count; block++) {
        if (block->flow != FLOW_BRANCH)
            continue;
        Str label = g->statements[block->end - 1].label;
        uint32_t entry = *entry_for(g, table, label);
        if (!entry)
            return ptx_refuse(p, "no label is named %.*s", STR_ARG(label));
        block->target = entry - 1;
    }
    return true;
}

/* The later in the text comes first. Returns how many. */
static size_t successors_of(const Graph *g, uint32_t b, uint32_t next[2])
{
    const Block *block = &g->blocks[b];
    bool goes_on = block->guard.present || block->flow == FLOW_ON || block->flow == FLOW_BARRIER;
    if (block->flow != FLOW_BRANCH) {
        next[0] = b + 1;
        return goes_on;
    }
    next[0] = goes_on ? MAX(block->target, b + 1) : block->target;
    next[1] = MIN(block->target, b + 1);
    return goes_on ? 2 : 1;
}

/* Reverse post-order, in which a join follows all that leads to it, but by a loop's back edge.
 * Returns how many blocks are reachable, and lists them in post-order. */
static uint32_t rank_blocks(Graph *g, uint32_t *stack, uint32_t *order)
{
    uint32_t depth = 1, finished = 0;
    stack[0] = 0;
    g->blocks[0].rank = UINT32_MAX;
    while (depth) {
        uint32_t b = stack[depth - 1], next[2];
        size_t count = successors_of(g, b, next), fresh = 0;
        while (fresh < count && g->blocks[next[fresh]].rank)
            fresh++;
        if (fresh < count) {
            stack[depth++] = next[fresh];
            g->blocks[next[fresh]].rank = UINT32_MAX;
        } else {
            g->blocks[b].rank = g->block_count - finished;
            order[finished++] = b;
            depth--;
        }
    }
    return finished;
}

static void make_lasting(Graph *g, uint32_t number)
{
    if (!g->lasting[number])
        g->lasting[number] = ++g->lasting_count;
}

/* Those that some block reads before it writes them, and those that a guard may leave unwritten. */
static void find_lasting(Graph *g, uint32_t *written_in)
{
    for (uint32_t b = 0; b < g->block_count; b++) {
        for (uint32_t at = g->blocks[b].first; at < g->blocks[b].end; at++) {
            Statement *s = &g->statements[at];
            Slot *reads[MAX_INPUTS + 1];
            for (size_t i = reads_of(s, reads); i--;) {
                if (written_in[register_of(*reads[i])] != b + 1)
                    make_lasting(g, register_of(*reads[i]));
            }
            for (size_t i = 0; i < s->outputs; i++) {
                uint32_t number = register_of(s->instruction.out[i]);
                written_in[number] = b + 1;
                if (s->guard.present && number != UNREAD_REGISTER)
                    make_lasting(g, number);
            }
        }
    }
}

/* From what is live after the block to what is live before it. Bit 0 stands for all the rest. */
static void pass_backward(const Graph *g, const Block *block, uint64_t *live)
{
    for (uint32_t at = block->end; at-- > block->first;) {
        Statement *s = &g->statements[at];
        for (size_t i = 0; i < s->outputs && !s->guard.present; i++) {
            uint32_t place = g->lasting[register_of(s->instruction.out[i])];
            live[place / 64] &= ~(UINT64_C(1) << place % 64);
        }
        Slot *reads[MAX_INPUTS + 1];
        for (size_t i = reads_of(s, reads); i--;) {
            uint32_t place = g->lasting[register_of(*reads[i])];
            live[place / 64] |= UINT64_C(1) << place % 64;
        }
    }
    live[0] &= ~UINT64_C(1);
}

static bool find_live(Parser *p, Graph *g, const uint32_t *order, uint32_t reachable)
{
    size_t words = g->lasting_count / 64 + 1;
    uint64_t *before = arena_array(p->scratch, (size_t)g->block_count + 1, words * 8);
    if (!before)
        return ptx_refuse(p, "out of memory");
    uint64_t *live = before + g->block_count * words;
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t i = 0; i < reachable; i++) {
            uint32_t b = order[i], next[2];
            memset(live, 0, words * 8);
            for (size_t n = successors_of(g, b, next); n--;) {
                for (size_t w = 0; w < words; w++)
                    live[w] |= before[next[n] * words + w];
            }
            pass_backward(g, &g->blocks[b], live);
            changed |= memcmp(before + b * words, live, words * 8) != 0;
            memcpy(before + b * words, live, words * 8);
        }
    }
    g->live_at_entry = before;
    return true;
}

bool ptx_make_graph(Parser *p, Graph *g)
{
    size_t count = p->statements.len / sizeof(Statement), registers = p->register_bits.len;
    *g = (Graph){ .statements = (Statement *)p->statements.ptr };
    g->block_count = split_blocks(g->statements, count, NULL);
    g->blocks = ARENA_ARRAY(p->mem, Block, g->block_count);
    g->lasting = ARENA_ARRAY(p->scratch, uint32_t, registers);
    uint32_t *written_in = ARENA_ARRAY(p->scratch, uint32_t, registers);
    uint32_t *labels = ARENA_ARRAY(p->scratch, uint32_t, 2 * (size_t)g->block_count);
    uint32_t *stack = ARENA_ARRAY(p->scratch, uint32_t, g->block_count);
    uint32_t *order = ARENA_ARRAY(p->scratch, uint32_t, g->block_count);
    if (!g->blocks || !g->lasting || !written_in || !labels || !stack || !order)
        return ptx_refuse(p, "out of memory");
    split_blocks(g->statements, count, g->blocks);
    if (!resolve_labels(p, g, labels))
        return false;
    find_lasting(g, written_in);
    return find_live(p, g, order, rank_blocks(g, stack, order));
}
