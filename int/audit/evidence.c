#include "int/audit/evidence.h"

#include "rt/format.h"
#include "rt/str.h"

bool exhibit_open(const Exhibit *exhibit, EntrySource *out, Error *err)
{
    *out = (EntrySource){ .memory = exhibit->bytes.ptr, .size = exhibit->bytes.len };
    if (exhibit->bytes.ptr)
        return true;
    FileInfo info;
    if (!os_file_open(exhibit->name, &out->file, &info, err))
        return false;
    out->size = info.size;
    return true;
}

void exhibit_close(const EntrySource *source)
{
    if (source->file.path)
        os_file_close(source->file);
}

static Verdict judge_entry(const EntrySource *source, const Entry *entry, OpenedEntry *out)
{
    Error *why = &out->why;
    if (entry->len > ENTRY_MAX_BYTES)
        return judge(VERDICT_UNCHECKED, why, "it is over %zu MiB", ENTRY_MAX_BYTES / MIB);
    if (!arena_create(&out->mem, receipt_check_room(entry->len), why))
        return VERDICT_UNCHECKED;
    Json *root = ARENA_NEW(&out->mem, Json);
    uint8_t *bytes = ARENA_ARRAY(&out->mem, uint8_t, entry->len);
    ASSERT(root && bytes);
    if (!entries_read(source, entry->offset, bytes, entry->len, why))
        return VERDICT_UNCHECKED;
    Str text = str_make(bytes, entry->len);
    size_t mark = arena_mark(&out->mem);
    bool unique = json_parse_unique(text, &out->mem, root, why);
    if (!unique)
        arena_rewind(&out->mem, mark);
    out->is_json = unique || json_parse(text, &out->mem, root, &(Error){ 0 });
    if (!unique)
        return out->is_json ? VERDICT_MISMATCH : VERDICT_UNCHECKED;
    return receipt_open(root, &out->mem, &out->receipt, why);
}

void entry_open(const EntrySource *source, const Entry *entry, OpenedEntry *out)
{
    *out = (OpenedEntry){ 0 };
    out->verdict = judge_entry(source, entry, out);
}

void evidence_report(Evidence *evidence, Verdict verdict, const Exhibit *exhibit, uint64_t line,
                     const Error *what)
{
    evidence->verdict = verdict_worse(evidence->verdict, verdict);
    const char *word = verdict == VERDICT_SAME ? "note" : verdict_word(verdict);
    Error place = { 0 };
    if (exhibit && line)
        error_set(&place, "%s:%llu: ", exhibit->name, (unsigned long long)line);
    else if (exhibit)
        error_set(&place, "%s: ", exhibit->name);
    evidence->print("%s: %s%s\n", word, place.text, what->text);
}
