/* The first pass of `verify`: all that can be checked without a model. */
#include "int/audit/evidence.h"
#include "rt/format.h"
#include "rt/sort.h"
#include "rt/str.h"

enum { ENTRIES_TO_RECOGNIZE_LOG = 16 };

typedef struct {
    Evidence *evidence;
    Exhibit *exhibit;
    size_t pending_room;
    size_t log_entries;
    bool lost_track; /* the last entry's place in the chain could not be read */
    Exhibit *opener; /* of the first log entry, if that did not open its file */
    uint64_t opener_line;
    uint64_t torn_line;       /* that no entry has yet made up for; 0 if there is none */
    uint64_t last_head_entry; /* the sequence of the entry that has Evidence.last_head */
    bool has_log;             /* among the exhibits */
} Survey;

#define report(survey, verdict, line, ...)                                                         \
    do {                                                                                           \
        Error what;                                                                                \
        error_set(&what, __VA_ARGS__);                                                             \
        evidence_report((survey)->evidence, verdict, (survey)->exhibit, line, &what);              \
    } while (0)

/* ---- The order of the files ---- */

uint64_t exhibit_first_sequence(const Exhibit *exhibit)
{
    Error ignored; /* the survey meets it again */
    EntrySource source;
    if (!exhibit_open(exhibit, &source, &ignored))
        return 0;
    EntryReader reader = entries_in(source);
    Entry entry;
    uint64_t sequence = 0;
    for (size_t i = 0; !sequence && i < ENTRIES_TO_RECOGNIZE_LOG &&
                       entries_next(&reader, &entry, &ignored) && entry.shape != ENTRY_NONE;
         i++) {
        OpenedEntry opened;
        entry_open(&source, &entry, &opened);
        sequence = opened.receipt.in_log ? opened.receipt.link.sequence : 0;
        arena_destroy(&opened.mem);
    }
    exhibit_close(&source);
    return sequence;
}

static int compare_exhibits(const void *a, const void *b, void *context)
{
    (void)context;
    const Exhibit *x = a, *y = b;
    if (x->first_sequence != y->first_sequence)
        return x->first_sequence < y->first_sequence ? -1 : 1;
    return str_compare(str_from_c(x->name), str_from_c(y->name));
}

/* ---- The chain ---- */

static bool is_zero(const uint8_t hash[SHA256_BYTES])
{
    return !memcmp(hash, (uint8_t[SHA256_BYTES]){ 0 }, SHA256_BYTES);
}

static void look_for_last_head(Survey *survey, uint64_t sequence, const uint8_t hash[SHA256_BYTES])
{
    const LogHead *wanted = survey->evidence->last_head;
    if (wanted && !memcmp(wanted->hash, hash, SHA256_BYTES))
        survey->last_head_entry = sequence;
}

static void begin_chain(Survey *survey, const LogLink *link, uint64_t line)
{
    look_for_last_head(survey, link->sequence - 1, link->previous);
    survey->evidence->first_sequence = link->sequence;
    if (link->sequence == 1 && !is_zero(link->previous))
        report(survey, VERDICT_MISMATCH, line, "log.previous must be zero in entry 1");
    if (link->sequence > 1 && !link->opens_file && !survey->lost_track) {
        survey->opener = survey->exhibit;
        survey->opener_line = line;
    }
}

static void extend_chain(Survey *survey, const Receipt *receipt, uint64_t line)
{
    Evidence *evidence = survey->evidence;
    const LogLink *link = &receipt->link;
    unsigned long long sequence = link->sequence, before = evidence->head.sequence;
    if (!survey->log_entries++)
        begin_chain(survey, link, line);
    else if (!survey->lost_track && sequence != before + 1)
        report(survey, VERDICT_MISMATCH, line,
               "entry %llu comes after entry %llu, so lines are missing or out of order", sequence,
               before);
    else if (!survey->lost_track && memcmp(link->previous, evidence->head.hash, SHA256_BYTES) != 0)
        report(survey, VERDICT_MISMATCH, line, "log.previous is not the hash of entry %llu",
               before);
    if (survey->torn_line)
        report(survey, VERDICT_SAME, survey->torn_line,
               "a torn line, from an answer that was never finished");
    survey->torn_line = 0;
    survey->lost_track = false;
    evidence->head.sequence = sequence;
    memcpy(evidence->head.hash, receipt->hash, SHA256_BYTES);
    look_for_last_head(survey, sequence, receipt->hash);
}

/* One entry may be shown alone; a run of them must not have lost its start. */
static void end_chain(Survey *survey)
{
    const Evidence *evidence = survey->evidence;
    unsigned long long first = evidence->first_sequence, last = evidence->head.sequence;
    survey->exhibit = survey->opener;
    if (survey->opener && survey->log_entries > 1)
        report(survey, VERDICT_MISMATCH, survey->opener_line,
               "entry %llu was not the first in its file, so lines before it are missing", first);
    else if (first > 1)
        report(survey, VERDICT_SAME, survey->opener_line,
               "the entries before %llu were not given, and are not checked", first);
    survey->exhibit = NULL;
    const LogHead *wanted = evidence->last_head;
    if (!wanted || is_zero(wanted->hash))
        return;
    if (!survey->last_head_entry && wanted->sequence && wanted->sequence + 1 < first)
        report(survey, VERDICT_UNCHECKED, 0,
               "--head is of entry %llu, so the older files are needed too",
               (unsigned long long)wanted->sequence);
    else if (!survey->last_head_entry)
        report(survey, VERDICT_MISMATCH, 0,
               "no entry has the hash in --head, so the log was cut short or rewritten");
    else if (survey->last_head_entry < last)
        report(survey, VERDICT_SAME, 0, "--head vouches for the log up to entry %llu of %llu",
               (unsigned long long)survey->last_head_entry, last);
}

/* ---- Entries ---- */

/* A reply's id has a prefix, such as "chatcmpl-" or "msg_". Ollama's replies have only a digest. */
static bool is_chosen(const Evidence *evidence, const Receipt *receipt)
{
    Str id = json_text(json_get(json_get(receipt->root, "about"), "id"));
    Str digest = json_text(json_get(json_get(receipt->root, "replay"), "digest"));
    Str wanted = evidence->id;
    size_t start = wanted.len;
    while (start && wanted.ptr[start - 1] != '-' && wanted.ptr[start - 1] != '_')
        start--;
    return !wanted.len || (id.len && str_equal(str_skip(wanted, start), id)) ||
           str_equal(wanted, digest);
}

/* NULL if there is no room. */
static const Adapters *keep_adapters(const Evidence *evidence, const Adapters *adapters)
{
    const Adapters *last =
        evidence->pending_count ? evidence->pending[evidence->pending_count - 1].adapters : NULL;
    if (last && adapters_equal(last, adapters))
        return last;
    Adapters *copy = ARENA_NEW(evidence->mem, Adapters);
    return copy ? memcpy(copy, adapters, sizeof *copy) : NULL;
}

static bool add_pending(Survey *survey, const Entry *entry, const Receipt *receipt)
{
    Evidence *evidence = survey->evidence;
    const Adapters *adapters = keep_adapters(evidence, &receipt->identity.adapters);
    if (!adapters)
        return false;
    if (evidence->pending_count == survey->pending_room) {
        size_t room = 2 * survey->pending_room + 1;
        Pending *grown =
            arena_grow(evidence->mem, evidence->pending, survey->pending_room, room, sizeof *grown);
        if (!grown)
            return false;
        evidence->pending = grown;
        survey->pending_room = room;
    }
    Pending *pending = &evidence->pending[evidence->pending_count++];
    *pending =
        (Pending){ survey->exhibit, *entry, .adapters = adapters, .modes = receipt->identity.modes,
                   .positions = replay_positions(receipt->request.replay) };
    memcpy(pending->hash, receipt->hash, SHA256_BYTES);
    memcpy(pending->model, receipt->identity.sha256, SHA256_BYTES);
    return true;
}

/* An altered receipt is replayed too, where it can be, since that names what was altered. */
static void take_object(Survey *survey, const Entry *entry, const OpenedEntry *opened)
{
    Evidence *evidence = survey->evidence;
    const Receipt *receipt = &opened->receipt;
    bool in_log_file = survey->exhibit->first_sequence;
    if (opened->verdict != VERDICT_SAME)
        evidence_report(evidence,
                        in_log_file && !receipt->in_log ? VERDICT_MISMATCH : opened->verdict,
                        survey->exhibit, entry->line, &opened->why);
    else if (in_log_file && !receipt->in_log)
        report(survey, VERDICT_MISMATCH, entry->line,
               "this receipt is no part of the log around it");
    if (receipt->in_log)
        extend_chain(survey, receipt, entry->line);
    else if (in_log_file && opened->verdict != VERDICT_SAME)
        survey->lost_track = true;
    if (!is_chosen(evidence, receipt))
        return;
    evidence->answers += opened->is_json;
    if (opened->verdict == VERDICT_SAME) {
        evidence->own_templates += receipt->identity.template.len > 0;
        evidence->own_split_rules += receipt->identity.split_rule.len > 0;
        evidence->adapted += receipt->identity.adapters.count > 0;
        evidence->in_modes += !modes_equal(receipt->identity.modes, (ModelModes){ 0 });
        evidence->cut_off += receipt->request.replay->cut_off;
    }
    if (receipt->replayable && !add_pending(survey, entry, receipt))
        report(survey, VERDICT_UNCHECKED, entry->line, "no memory to list this answer");
}

/* A crash tears only a file's last line. The next start leaves it there, and the chain goes on. */
static void take_torn(Survey *survey, const Entry *entry)
{
    if (!survey->has_log)
        report(survey, VERDICT_UNCHECKED, entry->line, "the receipt breaks off before its end");
    else if (entry->ends_file)
        report(survey, VERDICT_SAME, entry->line,
               "a torn last line, from an answer that was never finished");
    else
        survey->torn_line = entry->line;
}

/* Returns whether to read on: a file of some other kind gets one line. */
static bool take_entry(Survey *survey, const EntrySource *source, const Entry *entry)
{
    if (entry->shape == ENTRY_TORN) {
        take_torn(survey, entry);
        return true;
    }
    if (entry->shape == ENTRY_OTHER) {
        bool in_log_file = survey->exhibit->first_sequence;
        report(survey, in_log_file ? VERDICT_MISMATCH : VERDICT_UNCHECKED, entry->line,
               "this is no receipt: it is not a whole JSON object%s",
               str_ends_with(str_from_c(survey->exhibit->name), STR(".gz"))
                   ? "; decompress it first"
                   : "");
        survey->lost_track |= in_log_file;
        return in_log_file;
    }
    OpenedEntry opened;
    entry_open(source, entry, &opened);
    take_object(survey, entry, &opened);
    arena_destroy(&opened.mem);
    return true;
}

static bool read_exhibit(Survey *survey, Error *err)
{
    EntrySource source;
    if (!exhibit_open(survey->exhibit, &source, err))
        return false;
    EntryReader reader = entries_in(source);
    Entry entry;
    bool ok;
    while ((ok = entries_next(&reader, &entry, err)) && entry.shape != ENTRY_NONE &&
           take_entry(survey, &source, &entry))
        continue;
    exhibit_close(&source);
    if (survey->torn_line)
        report(survey, VERDICT_MISMATCH, survey->torn_line,
               "this line breaks off, but not as a crash would leave it");
    survey->torn_line = 0;
    return ok;
}

void evidence_survey(Evidence *evidence, Exhibit *exhibits, size_t count)
{
    for (size_t i = 0; i < count; i++)
        exhibits[i].first_sequence = exhibit_first_sequence(&exhibits[i]);
    sort(exhibits, count, sizeof *exhibits, compare_exhibits, NULL);
    Survey survey = { .evidence = evidence,
                      .has_log = count && exhibits[count - 1].first_sequence };
    for (size_t i = 0; i < count; i++) {
        Error err;
        survey.exhibit = &exhibits[i];
        if (!read_exhibit(&survey, &err))
            evidence_report(evidence, VERDICT_UNCHECKED, NULL, 0, &err);
    }
    end_chain(&survey);
    if (evidence->answers || evidence->verdict != VERDICT_SAME)
        return;
    if (evidence->id.len)
        report(&survey, VERDICT_UNCHECKED, 0, "no answer has the id '%.*s'", STR_ARG(evidence->id));
    else
        report(&survey, VERDICT_UNCHECKED, 0, "there is no receipt in %s",
               count == 1 ? exhibits->name : "these files");
}
