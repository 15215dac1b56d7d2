/* Gives each register a place. Clang's PTX has thousands, nearly all of which live for a few
 * instructions: reusing temporaries for those keeps a warp's work in the CPU's nearest cache. */
#include "tests/nvidia/ptx/graph.h"

/* Temporaries are all of the widest size. The first is what unused inputs point at. */
enum { TEMPORARY_BYTES = LANES * 8, MAX_TEMPORARIES = MAX_FILE_BYTES / TEMPORARY_BYTES };

typedef struct {
    Slot slot;          /* its home, or the temporary that now has it */
    uint32_t last_read; /* the last statement that reads it; 0 if none */
} Register;

typedef struct {
    Parser *parser;
    Graph graph;
    Register *registers;
    Instruction *instructions;
    uint32_t count;
    Slot spare[MAX_TEMPORARIES];
    uint32_t spare_count, temporaries;
} Linker;

static bool give_homes(Linker *l)
{
    Parser *p = l->parser;
    PtxKernel *kernel = p->kernel;
    Buffer unset = buffer_make(p->mem, SIZE_MAX);
    for (uint32_t number = 0; number < p->register_bits.len; number++) {
        uint32_t place = l->graph.lasting[number], bits = p->register_bits.ptr[number];
        if (!place)
            continue;
        Unset entry = { kernel->file_bytes | AREA_WARP, number, bits };
        l->registers[number].slot = entry.home;
        kernel->file_bytes += register_bytes(bits);
        if (l->graph.live_at_entry[place / 64] >> place % 64 & 1)
            buffer_append(&unset, (Str){ (const uint8_t *)&entry, sizeof entry });
    }
    kernel->unset = (const Unset *)unset.ptr;
    kernel->unset_count = (uint32_t)(unset.len / sizeof(Unset));
    return (kernel->file_bytes <= MAX_FILE_BYTES && !unset.overflow) ||
           ptx_refuse(p, "too many registers");
}

/* Returns how many instructions there will be at most. */
static size_t find_last_reads(Linker *l, size_t statement_count)
{
    size_t most = 0;
    for (uint32_t at = 0; at < statement_count; at++) {
        Statement *s = &l->graph.statements[at];
        Slot *reads[MAX_INPUTS + 1];
        for (size_t i = reads_of(s, reads); i--;)
            l->registers[register_of(*reads[i])].last_read = at;
        most += s->instruction.run ? 1 + 2 * (size_t)s->guard.present : 0;
        for (size_t i = 0; i < s->outputs; i++)
            most += l->graph.lasting[register_of(s->instruction.out[i])] != 0;
    }
    return most;
}

static bool take_temporary(Linker *l, Slot *slot)
{
    if (!l->spare_count && l->temporaries == MAX_TEMPORARIES - 1)
        return ptx_refuse(l->parser, "too many registers");
    *slot = l->spare_count ? l->spare[--l->spare_count] : ++l->temporaries * TEMPORARY_BYTES;
    return true;
}

/* Harmless on a home, and on a register whose temporary has gone already. */
static void release(Linker *l, uint32_t number)
{
    Slot *slot = &l->registers[number].slot;
    if (!l->graph.lasting[number] && *slot) {
        l->spare[l->spare_count++] = *slot;
        *slot = 0;
    }
}

static void commit(Linker *l, uint32_t number, Slot from)
{
    Step *run = l->parser->register_bits.ptr[number] == 64 ? ptx_commit_64 : ptx_commit_32;
    l->instructions[l->count++] =
        (Instruction){ .run = run, .out = { l->registers[number].slot }, .in = { from } };
}

static bool add_with_results(Linker *l, const Statement *s, uint32_t at)
{
    Instruction *made = &l->instructions[l->count++];
    *made = s->instruction;
    for (size_t i = 0; i < s->outputs; i++) {
        if (!take_temporary(l, &made->out[i]))
            return false;
    }
    for (size_t i = 0; i < s->outputs; i++) {
        uint32_t number = register_of(s->instruction.out[i]);
        release(l, number);
        if (l->graph.lasting[number])
            commit(l, number, made->out[i]);
        if (l->graph.lasting[number] || l->registers[number].last_read <= at)
            l->spare[l->spare_count++] = made->out[i];
        else
            l->registers[number].slot = made->out[i];
    }
    return true;
}

static bool add_instruction(Linker *l, const Statement *s, uint32_t at)
{
    if (s->guard.present)
        l->instructions[l->count++] = (Instruction){ .run = ptx_begin_guard,
                                                     .in = { s->guard.predicate },
                                                     .detail.mode = s->guard.negated };
    uint32_t result = register_of(s->instruction.out[0]);
    if (s->is_move && l->graph.lasting[result])
        commit(l, result, s->instruction.in[0]);
    else if (!add_with_results(l, s, at))
        return false;
    if (s->guard.present)
        l->instructions[l->count++] = (Instruction){ .run = ptx_end_guard };
    return true;
}

static bool link_block(Linker *l, Block *block)
{
    uint32_t first = l->count;
    for (uint32_t at = block->first; at < block->end; at++) {
        Statement *s = &l->graph.statements[at];
        Slot *reads[MAX_INPUTS + 1];
        uint32_t numbers[MAX_INPUTS + 1];
        size_t count = reads_of(s, reads);
        for (size_t i = 0; i < count; i++) {
            numbers[i] = register_of(*reads[i]);
            *reads[i] = l->registers[numbers[i]].slot;
        }
        if (!s->instruction.run)
            block->guard = s->guard;
        else if (!add_instruction(l, s, at))
            return false;
        /* Only now, so that no result shares a temporary with an input. */
        for (size_t i = 0; i < count; i++) {
            if (l->registers[numbers[i]].last_read == at)
                release(l, numbers[i]);
        }
    }
    block->first = first;
    block->end = l->count;
    l->parser->kernel->has_barrier |= block->flow == FLOW_BARRIER;
    return true;
}

bool ptx_link(Parser *p)
{
    size_t mark = arena_mark(p->scratch);
    Linker *l = ARENA_NEW(p->scratch, Linker);
    Register *registers = ARENA_ARRAY(p->scratch, Register, p->register_bits.len);
    if (!l || !registers)
        return ptx_refuse(p, "out of memory");
    l->parser = p;
    l->registers = registers;
    if (!ptx_make_graph(p, &l->graph) || !give_homes(l))
        return false;

    PtxKernel *kernel = p->kernel;
    size_t most = find_last_reads(l, p->statements.len / sizeof(Statement));
    kernel->blocks = l->graph.blocks;
    kernel->instructions = l->instructions = ARENA_ARRAY(p->mem, Instruction, most);
    kernel->constants = ARENA_ARRAY(p->mem, uint8_t, p->constants.len);
    if (!kernel->instructions || !kernel->constants)
        return ptx_refuse(p, "out of memory");
    copy_bytes(kernel->constants, p->constants.ptr, p->constants.len);
    for (uint32_t b = 0; b < l->graph.block_count; b++) {
        if (!link_block(l, &l->graph.blocks[b]))
            return false;
    }
    arena_rewind(p->scratch, mark);
    return true;
}
