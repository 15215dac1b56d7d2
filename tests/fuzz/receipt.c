/* Any file is surveyed and replayed as `verify` would, on a generated model, whichever it names. */
#include "gguf/generated.h"
#include "int/audit/evidence.h"
#include "int/audit/replayer.h"
#include "rt/str.h"

enum { CONTEXT = 96 };

static void discard(const char *format, ...)
{
    (void)format;
}

static Replayer *the_replayer(void)
{
    static Arena mem;
    static Replayer replayer;
    if (mem.base)
        return &replayer;
    Error err;
    Gguf *file;
    ASSERT(arena_create(&mem, 64 * MIB, &err));
    Buffer bytes = buffer_make(&mem, SIZE_MAX);
    ASSERT(generated_write(generated_model("gpt2"), NULL, &bytes, &err));
    ASSERT(gguf_open_memory(buffer_str(&bytes), &file, &err));
    ASSERT(replayer_open(&replayer, file, &(InstanceOptions){ .threads = 1, .context = CONTEXT },
                         &err));
    return &replayer;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Arena mem;
    Error why;
    ASSERT(arena_create(&mem, 64 * MIB, &why));
    Exhibit exhibit = { "input", .bytes = size ? str_make(data, size) : STR("") };
    Evidence evidence = { .mem = &mem, .print = discard };
    evidence_survey(&evidence, &exhibit, 1);
    ASSERT(evidence.verdict != VERDICT_SAME || evidence.pending_count);
    EntrySource source;
    ASSERT(exhibit_open(&exhibit, &source, &why));
    for (size_t i = 0; i < evidence.pending_count; i++) {
        OpenedEntry opened;
        entry_open(&source, &evidence.pending[i].entry, &opened);
        ASSERT(opened.receipt.replayable);
        ASSERT(replayer_check(the_replayer(), &opened.receipt, &why) == VERDICT_SAME || *why.text);
        arena_destroy(&opened.mem);
    }
    arena_destroy(&mem);
    return 0;
}
