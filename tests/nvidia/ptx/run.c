/* Runs a grid: blocks one after another, and in each the warps from barrier to barrier, both in an
 * order that the seed picks. */
#include "rt/format.h"
#include "rt/platform.h"
#include "rt/str.h"
#include "tests/nvidia/ptx/machine.h"

#include <stdatomic.h>

#define EXITED UINT32_MAX

/* Lanes that are at one block. */
typedef struct {
    uint32_t block, lanes;
} Path;

typedef struct {
    Path paths[LANES];
    uint32_t count;
} Paths;

bool ptx_fault(Machine *m, uint32_t line, uint32_t lane, const char *format, ...)
{
    Error what;
    va_list args;
    va_start(args, format);
    format_vtext(what.text, sizeof what.text, format, args);
    va_end(args);
    return fail(m->err, "ptx: %.*s, line %u, block (%u, %u, %u), thread %u: %s",
                STR_ARG(m->kernel->name), line, m->block[0], m->block[1], m->block[2],
                m->warp * LANES + lane, what.text);
}

static uint32_t draw(Machine *m)
{
    m->random = m->random * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((m->random ^ m->random >> 29) * 0xBF58476D1CE4E5B9u >> 32);
}

static void poison(Machine *m, void *bytes, size_t size)
{
    uint32_t *words = bytes, start = draw(m);
    for (uint32_t i = 0; i < (size + 3) / 4; i++)
        words[i] = start + i * 0x9E3779B9u;
}

static void set_special(const Machine *m, uint32_t number, uint32_t *lanes)
{
    const uint32_t *threads = m->launch->threads;
    uint32_t axis = number % 3, first = 0, step = 0;
    if (number == SPECIAL_LANE) {
        step = 1;
    } else if (number - axis == SPECIAL_CTAID) {
        first = m->block[axis];
    } else if (number - axis != SPECIAL_TID) {
        size_t word = number - axis == SPECIAL_NTID ? axis : 3 + axis;
        memcpy(&first, m->launch->constants.ptr + 4 * word, 4);
    } else if (threads[1] * threads[2] > 1) {
        uint32_t stride = axis == 0 ? 1 : axis == 1 ? threads[0] : threads[0] * threads[1];
        for (uint32_t lane = 0; lane < LANES; lane++)
            lanes[lane] = (m->warp * LANES + lane) / stride % threads[axis];
        return;
    } else if (axis == 0) {
        first = m->warp * LANES;
        step = 1;
    }
    for (uint32_t lane = 0; lane < LANES; lane++)
        lanes[lane] = first + lane * step;
}

static void start_warp(Machine *m)
{
    for (uint32_t i = 0; i < m->kernel->unset_count; i++) {
        const Unset *unset = &m->kernel->unset[i];
        uint32_t *lanes = lanes_at(m, unset->home);
        if (unset->number < SPECIAL_COUNT) {
            set_special(m, unset->number, lanes);
            continue;
        }
        poison(m, lanes, register_bytes(unset->bits));
        for (size_t lane = 0; lane < LANES && unset->bits < 32; lane++)
            lanes[lane] = unset->bits == 16 ? lanes[lane] >> 16 : 0 - (lanes[lane] >> 31);
    }
}

static void add_path(Paths *paths, uint32_t block, uint32_t lanes)
{
    if (!lanes)
        return;
    for (uint32_t i = 0; i < paths->count; i++) {
        if (paths->paths[i].block == block) {
            paths->paths[i].lanes |= lanes;
            return;
        }
    }
    paths->paths[paths->count++] = (Path){ block, lanes };
}

/* Lanes wait for the rest of the warp before a block that needs them all. */
static bool take_path(Machine *m, Paths *paths, uint32_t whole, Path *taken)
{
    const Block *blocks = m->kernel->blocks;
    Path *best = NULL;
    for (Path *path = paths->paths; path < paths->paths + paths->count; path++) {
        const Block *block = &blocks[path->block];
        if ((!block->sync_line || path->lanes == whole) &&
            (!best || block->rank < blocks[best->block].rank))
            best = path;
    }
    if (!best) {
        ptx_fault(m, blocks[paths->paths[0].block].sync_line,
                  first_lane(whole & ~paths->paths[0].lanes),
                  "never reaches an instruction that the rest of its warp waits at");
        return false;
    }
    *taken = *best;
    *best = paths->paths[--paths->count];
    return true;
}

/* From block *at to the block after a barrier, or to EXITED. */
static bool run_warp(Machine *m, uint32_t whole, uint64_t step_limit, uint32_t *at)
{
    const Instruction *instructions = m->kernel->instructions;
    Paths paths;
    paths.count = 0;
    add_path(&paths, *at, whole);
    *at = EXITED;
    while (paths.count) {
        Path path;
        if (!take_path(m, &paths, whole, &path))
            return false;
        const Block *block = &m->kernel->blocks[path.block];
        m->active = path.lanes;
        m->steps += block->steps;
        if (m->steps > step_limit)
            return ptx_fault(m, block->line, first_lane(path.lanes), "runs for too long");
        const Instruction *end = instructions + block->end;
        for (const Instruction *i = instructions + block->first; i < end; i++) {
            if (!i->run(m, i))
                return false;
        }

        uint32_t passing = block->flow == FLOW_ON ? 0 : path.lanes;
        if (block->guard.present) {
            uint32_t holds = lanes_where(lanes_at(m, block->guard.predicate));
            passing &= block->guard.negated ? ~holds : holds;
        }
        add_path(&paths, path.block + 1, path.lanes & ~passing);
        if (block->flow == FLOW_BRANCH)
            add_path(&paths, block->target, passing);
        else if (block->flow == FLOW_BARRIER)
            *at = path.block + 1;
        else if (block->flow == FLOW_TRAP && passing)
            return ptx_fault(m, block->line, first_lane(passing), "traps, or runs off the end");
    }
    return true;
}

static bool check_same_barrier(Machine *m, const uint32_t *at, uint32_t warps)
{
    for (uint32_t warp = 1; warp < warps; warp++) {
        if (at[warp] == at[0])
            continue;
        m->warp = at[0] == EXITED ? 0 : warp;
        return ptx_fault(m, m->kernel->blocks[at[at[0] == EXITED ? warp : 0] - 1].line, 0,
                         "never reaches the barrier that other warps wait at");
    }
    return true;
}

static bool run_block(Machine *m, uint32_t threads)
{
    const PtxKernel *kernel = m->kernel;
    uint64_t allowed = m->launch->max_steps ? m->launch->max_steps : UINT32_MAX;
    uint64_t step_limit = m->steps + MIN(allowed, UINT64_MAX - m->steps);
    uint32_t warps = (threads + LANES - 1) / LANES, at[MAX_WARPS] = { 0 }, order[MAX_WARPS] = { 0 };
    for (const Variable *v = kernel->variables; v < kernel->variables + kernel->variable_count; v++)
        poison(m, m->shared + v->offset, v->size);
    m->twist = draw(m) % LANES;
    while (at[0] != EXITED) {
        races_sync_block(&m->races);
        for (uint32_t warp = 0; warp < warps; warp++) {
            uint32_t other = draw(m) % (warp + 1);
            order[warp] = order[other];
            order[other] = warp;
        }
        for (uint32_t turn = 0; turn < warps; turn++) {
            uint32_t warp = m->warp = order[turn], lanes = MIN(threads - warp * LANES, 32u);
            m->areas[AREA_WARP] = m->files + (kernel->has_barrier ? warp * kernel->file_bytes : 0);
            if (!at[warp])
                start_warp(m);
            if (!run_warp(m, (uint32_t)low_bits(lanes), step_limit, &at[warp]))
                return false;
        }
        if (!check_same_barrier(m, at, warps))
            return false;
    }
    return true;
}

/* An odd multiplier and a shift each permute the numbers under a power of two. */
static bool run_grid(Machine *m)
{
    const uint32_t *blocks = m->launch->blocks, *threads = m->launch->threads;
    uint64_t count = (uint64_t)blocks[0] * blocks[1] * blocks[2];
    uint64_t mask = low_bits(64 - (unsigned)__builtin_clzll((count - 1) | 1));
    uint64_t multiplier = draw(m) | 1, start = draw(m);
    for (uint64_t turn = 0; turn <= mask; turn++) {
        uint64_t index = (start + turn * multiplier) & mask;
        index ^= index >> 1;
        if (index >= count)
            continue;
        m->block[0] = (uint32_t)(index % blocks[0]);
        m->block[1] = (uint32_t)(index / blocks[0] % blocks[1]);
        m->block[2] = (uint32_t)(index / blocks[0] / blocks[1]);
        if (!run_block(m, threads[0] * threads[1] * threads[2]))
            return false;
    }
    return true;
}

static bool check_launch(const PtxKernel *kernel, const PtxLaunch *launch, Error *err)
{
    static const uint32_t most_blocks[3] = { INT32_MAX, UINT16_MAX, UINT16_MAX };
    static const uint32_t most_threads[3] = { 1024, 1024, 64 };
    const uint32_t *threads = launch->threads;
    const char *fault = NULL;
    for (size_t axis = 0; axis < 3; axis++) {
        if (launch->blocks[axis] - 1 >= most_blocks[axis] ||
            threads[axis] - 1 >= most_threads[axis])
            fault = "a size of its grid or block is 0, or too large";
    }
    if (!fault && threads[0] * threads[1] * threads[2] > MAX_WARPS * LANES)
        fault = "a block has over 1,024 threads";
    if (launch->constants.len < PTX_PARAMETERS_AT + (size_t)kernel->parameter_bytes)
        fault = "constant bank 0 ends before the parameters do";
    if (kernel->shared_bytes && launch->shared_bytes < PTX_RESERVED_SHARED + kernel->shared_bytes)
        fault = "it is given too little shared memory";
    return !fault || fail(err, "ptx: %.*s: %s", STR_ARG(kernel->name), fault);
}

/* Fresh pages would cost more than a small launch does, so one Machine is kept for the next. */
static Machine *_Atomic idle_machine;

bool ptx_run(const PtxKernel *kernel, const PtxLaunch *launch, Error *err)
{
    if (!check_launch(kernel, launch, err))
        return false;
    Machine *m = atomic_exchange(&idle_machine, NULL);
    if (!m && !(m = os_reserve(sizeof *m)))
        return fail(err, "ptx: out of memory");
    m->areas[AREA_TEMPORARY] = m->temporaries;
    m->areas[AREA_CONSTANT] = kernel->constants;
    m->kernel = kernel;
    m->launch = launch;
    m->err = err;
    m->random = launch->seed;
    m->steps = m->regions_found = 0;
    bool ran = run_grid(m);
    if (launch->steps)
        *launch->steps += m->steps;
    m = atomic_exchange(&idle_machine, m);
    if (m)
        os_release(m, sizeof *m);
    return ran;
}
