/* The input is a file for --results, and then one for --against. */
#include "int/eval/needle.h"
#include "rt/str.h"

enum { TASKS = 2 };

static void take_up(Str text, Arena *mem)
{
    Ledger ledger = { mem, .total = TASKS };
    Str whole;
    Error err;
    ledger_begin_setup(&ledger, "fuzz", &(ModelIdentity){ 0 });
    if (ledger_take_up(&ledger, text, &whole, &err))
        ASSERT(ledger.count <= TASKS && str_ends_with(whole, STR("\n")));
}

/* A run that finds nothing falls short of any report that is accepted. */
static void hold_against(Str text, Arena *mem)
{
    Json report;
    NeedlePlan plan = { 0 };
    Error err;
    if (!json_parse_unique(text, mem, &report, &err) || !needle_read_plan(&report, &plan, &err))
        return;
    Ledger ledger = { .records =
                          ARENA_ARRAY(mem, Json, plan.lengths.count * needles_per_length(&plan)) };
    Buffer out = buffer_make(mem, SIZE_MAX);
    ASSERT(ledger.records);
    ASSERT(needle_put_regressions(&report, &plan, &ledger, 0, &(JsonWriter){ .out = &out }) > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Arena mem;
    Error err;
    ASSERT(mem.base || arena_create(&mem, 256 * MIB, &err));
    take_up(str_make(data, size), &mem);
    hold_against(str_make(data, size), &mem);
    arena_rewind(&mem, 0);
    return 0;
}
