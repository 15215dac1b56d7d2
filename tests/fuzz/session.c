/* Edits the records of a true session file, seals them again, and goes on from whatever loads.
 * Input: a byte that picks the model, then edits of a kind, a record, a 16-bit place and a value.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "gguf/generated.h"
#include "int/decode/runner.h"
#include "int/session/load.h"
#include "int/session/records.h"
#include "rt/str.h"

enum { PROMPT = 76, EDIT_BYTES = 5, MAX_RECORDS = 24, RUN_BYTES = 16 };

typedef enum { SET_BYTE, SET_RUN, RESIZE, RETAG, REMOVE, COPY, SET_UNSEALED, EDIT_KINDS } EditKind;

typedef struct {
    uint32_t tag;
    Str contents;
} Record;

typedef struct {
    Record items[MAX_RECORDS];
    size_t count;
} Records;

typedef struct {
    TextModel model;
    Runner runner;
    Records original;
} Subject;

static Arena lasting;
static Error err;

static void answer(Subject *subject)
{
    int32_t ids[PROMPT];
    for (int32_t i = 0; i < PROMPT; i++)
        ids[i] = i;
    Request request = request_defaults();
    request.kind = PROMPT_TOKENS;
    request.tokens = ids;
    request.token_count = PROMPT;
    request.max_tokens = 1;
    Job *job = service_submit(subject->runner.service, &request, &(Refusal){ 0 });
    ASSERT(job && runner_finish(&subject->runner, job).kind == EVENT_DONE);
    job_release(job);
}

static Records split(Str file)
{
    Records records = { 0 };
    file = str_skip(file, STR(SESSION_MARK).len + sizeof(uint32_t));
    for (uint64_t len; file.len; file = str_skip(file, SHA256_BYTES)) {
        Record *record = &records.items[records.count++];
        ASSERT(str_take_u32le(&file, &record->tag) && str_take_u64le(&file, &len) &&
               str_take(&file, len, &record->contents));
    }
    return records;
}

static Subject *subject_for(size_t which, const char *path)
{
    /* The corpus names them by their places. */
    static const struct {
        const char *name;
        ModelModes modes;
    } setups[] = { { "qwen2", { 0 } },
                   { "gemma3", { .kv_type = KV_I4 } },
                   { "qwen35", { .kv_type = KV_I8 } },
                   { "llama", { .rolling_window = 192, .sink_tokens = 64 } } };
    static Subject subjects[COUNT_OF(setups)];
    which %= COUNT_OF(setups);
    Subject *subject = &subjects[which];
    TextModel *model = &subject->model;
    if (model->instance)
        return subject;
    Buffer weights = buffer_make(&lasting, SIZE_MAX);
    model->identity.modes = setups[which].modes;
    InstanceOptions options = { .threads = 1, .context = 192, .modes = setups[which].modes };
    ASSERT(generated_write(generated_model(setups[which].name), NULL, &weights, &err) &&
           gguf_open_memory(buffer_str(&weights), &model->file, &err) &&
           instance_open(model->file, &options, &model->instance, &err) &&
           text_model_load_text(model, &lasting, &err) &&
           runner_start(&subject->runner, model, 1, &err));
    answer(subject);
    Json chat;
    Str file;
    SessionDraft *draft;
    ASSERT(json_parse(STR("[{\"role\":\"user\",\"content\":\"Hi\"}]"), &lasting, &chat, &err) &&
           session_draft_start(path, model, &draft, &err) &&
           session_draft_add_latest(draft, subject->runner.service, 1, false) &&
           session_draft_finish(draft, &chat, &(SessionSize){ 0 }, &err) &&
           os_read_file(path, GIB, &lasting, &file, &err));
    session_draft_close(draft);
    subject->original = split(file);
    return subject;
}

static size_t place_of(const uint8_t *edit)
{
    return edit[2] | (size_t)edit[3] << 8;
}

static void apply(Records *records, const uint8_t *edit, Arena *mem)
{
    EditKind kind = edit[0] % EDIT_KINDS;
    size_t index = edit[1] % records->count;
    Record *record = &records->items[index], other = records->items[edit[4] % records->count];
    if (kind == RETAG)
        record->tag = other.tag;
    if (kind == REMOVE && records->count > 1)
        memmove(record, record + 1, (--records->count - index) * sizeof *record);
    if (kind == COPY && records->count < MAX_RECORDS) {
        memmove(record + 1, record, (records->count++ - index) * sizeof *record);
        *record = other;
    }
    size_t len = kind == RESIZE ? place_of(edit) : record->contents.len;
    uint8_t *bytes = kind <= RESIZE ? arena_array(mem, len, 1) : NULL;
    if (!bytes)
        return;
    copy_bytes(bytes, record->contents.ptr, MIN(len, record->contents.len));
    record->contents = str_make(bytes, len);
    for (size_t i = 0; len && kind != RESIZE && i < (kind == SET_RUN ? RUN_BYTES : 1); i++)
        bytes[(place_of(edit) + i) % len] = edit[4];
}

static void seal(const Records *records, const char *path, Arena *mem)
{
    RecordWriter *w = ARENA_NEW(mem, RecordWriter);
    OsFile file;
    ASSERT(w && os_file_create(path, &file, &err));
    records_start(w, file);
    for (const Record *record = records->items; record < records->items + records->count;
         record++) {
        records_begin(w, record->tag, record->contents.len);
        records_put(w, record->contents.ptr, record->contents.len);
        records_end(w);
    }
    ASSERT(records_flush(w, &err));
    os_file_close(file);
}

static void damage(const char *path, const uint8_t *edit)
{
    FILE *file = fopen(path, "r+b");
    ASSERT(file && !fseek(file, (long)place_of(edit), SEEK_SET) && fputc(edit[4], file) != EOF);
    ASSERT(!fclose(file));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char path[] = "/tmp/engine-fuzz-session-XXXXXX";
    Arena mem, working;
    ASSERT(!close(mkstemp(path)) && (lasting.base || arena_create(&lasting, 64 * MIB, &err)) &&
           arena_create(&mem, 16 * MIB, &err) && arena_create(&working, 16 * MIB, &err));
    Subject *subject = subject_for(size ? data[0] : 0, path);
    Records records = subject->original;
    for (size_t i = 1; i + EDIT_BYTES <= size; i += EDIT_BYTES)
        apply(&records, data + i, &mem);
    seal(&records, path, &working);
    for (size_t i = 1; i + EDIT_BYTES <= size; i += EDIT_BYTES)
        if (data[i] % EDIT_KINDS == SET_UNSEALED)
            damage(path, data + i);

    Service *service = subject->runner.service;
    session_forget(service);
    bool loaded = session_load(path, &subject->model, service, &working, &(Session){ 0 }, &err);
    ASSERT(!unlink(path) && (loaded || size > EDIT_BYTES));
    answer(subject);
    arena_destroy(&mem);
    arena_destroy(&working);
    return 0;
}
