#include "int/eval/ledger.h"

#include "int/audit/record.h"
#include "rt/json_put.h"
#include "rt/str.h"

#define MAX_FILE_BYTES GIB
#define SYNC_EVERY_NS  (10 * NS_PER_SECOND) /* what a power cut may cost; a kill costs nothing */

uint64_t record_count(const Json *record, const char *key)
{
    const Json *value = json_get(record, key);
    uint64_t count = json_is(value, JSON_BOOL) && value->boolean;
    return json_to_u64(value, &count) && count > UINT64_C(1) << 40 ? 0 : count;
}

/* ---- Comparing setups ---- */

typedef struct {
    char text[48];
} Excerpt;

static Excerpt excerpt(const Json *value)
{
    char storage[KIB];
    Buffer text = buffer_fixed(storage, sizeof storage);
    Excerpt out = { "not set" };
    if (!value)
        return out;
    json_write_tree(&(JsonWriter){ .out = &text }, value);
    size_t shown = MIN(text.len, sizeof out.text - sizeof "...");
    format_text(out.text, sizeof out.text, "%.*s%s", (int)shown, storage,
                shown < text.len || text.overflow ? "..." : "");
    return out;
}

static bool members_match(const Json *listed, const Json *theirs, const Json *ours,
                          const char *name, Error *err)
{
    for (size_t i = 0; i < listed->count; i++) {
        Str key = listed->members[i].key;
        char inner[64];
        format_text(inner, sizeof inner, "%s%s%.*s", name, *name ? "." : "", STR_ARG(key));
        if (!setup_matches(json_get_str(theirs, key), json_get_str(ours, key), inner, err))
            return false;
    }
    return true;
}

static bool values_equal(const Json *a, const Json *b)
{
    if (!a || !b || a->type != b->type || json_count(a) != json_count(b))
        return false;
    for (size_t i = 0; i < json_count(a); i++) {
        bool listed = json_is(a, JSON_ARRAY);
        if (!values_equal(listed ? &a->items[i] : &a->members[i].value,
                          listed ? &b->items[i] : json_get_str(b, a->members[i].key)))
            return false;
    }
    return a->boolean == b->boolean && str_equal(json_text(a), json_text(b));
}

bool setup_matches(const Json *theirs, const Json *ours, const char *name, Error *err)
{
    if (values_equal(theirs, ours))
        return true;
    if (json_is(theirs, JSON_OBJECT) && json_is(ours, JSON_OBJECT))
        return members_match(ours, theirs, ours, name, err) &&
               members_match(theirs, theirs, ours, name, err);
    return fail(err, "its %s is %s, and this run's is %s", name, excerpt(theirs).text,
                excerpt(ours).text);
}

/* ---- Lines ---- */

static void chain(uint8_t digest[SHA256_BYTES], Str covered)
{
    Sha256 hash;
    sha256_init(&hash);
    sha256_update(&hash, digest, SHA256_BYTES);
    sha256_update(&hash, covered.ptr, covered.len);
    sha256_final(&hash, digest);
}

static JsonWriter *begin_line(Ledger *ledger)
{
    ledger->line = buffer_make(ledger->mem, SIZE_MAX);
    ledger->writer = (JsonWriter){ .out = &ledger->line };
    ledger->sealed = 0;
    json_begin_object(&ledger->writer);
    return &ledger->writer;
}

static bool end_line(Ledger *ledger, Json *parsed, Error *err)
{
    json_end_object(&ledger->writer);
    buffer_append_byte(&ledger->line, '\n');
    if (ledger->line.overflow)
        return fail(err, "no room for the results");
    return json_parse(buffer_str(&ledger->line), ledger->mem, parsed, err);
}

JsonWriter *ledger_begin_setup(Ledger *ledger, const char *name, const ModelIdentity *identity)
{
    JsonWriter *w = begin_line(ledger);
    put_text(w, "format", EVAL_FORMAT);
    put_count(w, "version", EVAL_VERSION);
    put_text(w, "eval", name);
    record_put_identity(w, identity);
    open_object(w, "settings");
    return w;
}

/* ---- Taking up a file ---- */

/* Inside a string the quotes would be escaped, so the first match is the member. */
static bool check_record(Str line, Arena *mem, uint8_t digest[SHA256_BYTES], Json *record)
{
    Error ignored;
    uint8_t claimed[SHA256_BYTES];
    size_t sealed = str_find(line, STR(",\"digest\":\""));
    if (sealed == STR_NOT_FOUND || !json_parse_unique(line, mem, record, &ignored) ||
        !str_parse_hex_bytes(json_text(json_get(record, "digest")), claimed, SHA256_BYTES))
        return false;
    chain(digest, str_slice(line, 0, sealed));
    return !memcmp(digest, claimed, SHA256_BYTES);
}

static bool take_up_records(Ledger *ledger, Str lines, Error *err)
{
    uint8_t digest[SHA256_BYTES];
    memcpy(digest, ledger->digest, sizeof digest);
    for (size_t number = 2; lines.len; number++) {
        Json record;
        Str line = str_trim(str_take_until(&lines, '\n'));
        if (!line.len)
            continue;
        if (!check_record(line, ledger->mem, digest, &record))
            return fail(err, "line %zu is damaged; delete it and all after it to go on", number);
        if (ledger->count < ledger->total) {
            ledger->records[ledger->count++] = record;
            memcpy(ledger->digest, digest, sizeof digest);
        }
    }
    return true;
}

bool ledger_take_up(Ledger *ledger, Str text, Str *whole, Error *err)
{
    json_end_object(&ledger->writer);
    if (!end_line(ledger, &ledger->setup, err))
        return false;
    *whole = buffer_str(&ledger->line);
    chain(ledger->digest, str_trim(*whole));
    ledger->records = ARENA_ARRAY(ledger->mem, Json, ledger->total);
    if (!ledger->records)
        return fail(err, "no room for %zu results", ledger->total);
    if (!text.len)
        return true;

    /* The first line is never cut short: it was complete before the file got its name. */
    *whole = str_slice(text, 0, str_find_last_byte(text, '\n') + 1);
    Str lines = *whole;
    Json theirs;
    if (!json_parse(str_take_until(&lines, '\n'), ledger->mem, &theirs, err) ||
        !json_equals(json_get(&theirs, "format"), EVAL_FORMAT) || json_get(&theirs, "digest"))
        return fail(err, "it exists, and was not written by --results");
    if (!setup_matches(&theirs, &ledger->setup, "", err))
        return fail(err, "it is from another run: %s", err->text);
    return take_up_records(ledger, lines, err);
}

/* What is whole is written anew and renamed into place, and that file stays open for more. */
static bool start_file(Ledger *ledger, Str whole, Error *err)
{
    NewFile draft = { 0 };
    ledger->has_file = new_file_start(ledger->path, ledger->mem, &draft, err) &&
                       os_file_write(draft.file, whole.ptr, whole.len, err) &&
                       os_file_sync(draft.file, err) &&
                       os_rename(draft.temporary, ledger->path, err);
    if (!ledger->has_file)
        new_file_abandon(&draft);
    ledger->file = draft.file;
    ledger->synced_ns = os_monotonic_ns();
    return ledger->has_file;
}

bool ledger_open(Ledger *ledger, Error *err)
{
    Str text = { 0 }, whole;
    FileInfo info;
    const char *path = ledger->path;
    if (path && os_path_info(path, &info, err) && info.kind == FILE_REGULAR &&
        !os_read_file(path, MAX_FILE_BYTES, ledger->mem, &text, err))
        return false;
    if (!ledger_take_up(ledger, text, &whole, err))
        return path && fail(err, "%s: %s", path, err->text);
    if (path && ledger->count < ledger->total && !start_file(ledger, whole, err))
        return false;
    if (ledger->progress)
        ledger->progress(ledger->progress_context, ledger->count, ledger->total);
    return true;
}

void ledger_close(Ledger *ledger)
{
    if (ledger->has_file)
        os_file_close(ledger->file);
    ledger->has_file = false;
}

/* ---- New records ---- */

JsonWriter *ledger_begin_record(Ledger *ledger)
{
    ASSERT(ledger->count < ledger->total);
    JsonWriter *w = begin_line(ledger);
    put_count(w, "item", ledger->count);
    return w;
}

void ledger_seal_record(Ledger *ledger)
{
    ledger->sealed = ledger->line.len;
    chain(ledger->digest, buffer_str(&ledger->line));
    put_sha256(&ledger->writer, "digest", ledger->digest);
}

static bool save_line(Ledger *ledger, Error *err)
{
    if (!os_file_write(ledger->file, ledger->line.ptr, ledger->line.len, err))
        return false;
    uint64_t now = os_monotonic_ns();
    if (ledger->count < ledger->total && now - ledger->synced_ns < SYNC_EVERY_NS)
        return true;
    ledger->synced_ns = now;
    return os_file_sync(ledger->file, err);
}

bool ledger_end_record(Ledger *ledger, Error *err)
{
    if (!ledger->sealed)
        ledger_seal_record(ledger);
    if (!end_line(ledger, &ledger->records[ledger->count], err))
        return false;
    ledger->count++;
    if (ledger->has_file && !save_line(ledger, err))
        return false;
    if (ledger->progress)
        ledger->progress(ledger->progress_context, ledger->count, ledger->total);
    return true;
}
