/* The files that an auditor hands over, the answers in them, and what has been found so far. */
#ifndef INT_AUDIT_EVIDENCE_H
#define INT_AUDIT_EVIDENCE_H

#include "int/audit/check.h"
#include "int/audit/entries.h"
#include "int/audit/log.h"

typedef struct {
    const char *name;
    Str bytes; /* those of a pipe; otherwise ptr is NULL, and the file is opened when it is needed
                */
    uint64_t first_sequence; /* of its first log entry; 0 if it is no log */
} Exhibit;

/* An answer that has yet to be replayed. */
typedef struct {
    const Exhibit *exhibit;
    Entry entry;
    uint8_t hash[SHA256_BYTES], model[SHA256_BYTES];
    const Adapters *adapters; /* without files; neighbours share them */
    ModelModes modes;
    size_t positions;
    bool settled;
} Pending;

typedef struct {
    /* Set by the caller. */
    Arena *mem;
    PRINTF_LIKE(1, 2) void (*print)(const char *format, ...);
    Str id;                   /* replay only answers with this id or digest; empty for all */
    const LogHead *last_head; /* that the log must reach; may be NULL, and its sequence 0 */
    Adapter *adapters;        /* whose files are at hand */
    size_t adapter_count;

    Pending *pending;
    size_t pending_count;
    size_t answers, verified; /* that were chosen; that were also replayed and found the same */
    size_t own_templates, own_split_rules, adapted, in_modes, cut_off; /* of those chosen */
    uint64_t first_sequence;
    LogHead head;
    Verdict verdict; /* the worst so far */
} Evidence;

/* One entry, read and judged by itself. */
typedef struct {
    Arena mem; /* the caller destroys it */
    bool is_json;
    Receipt receipt;
    Verdict verdict;
    Error why;
} OpenedEntry;

MUST_USE bool exhibit_open(const Exhibit *exhibit, EntrySource *out, Error *err);
void exhibit_close(const EntrySource *source);
void entry_open(const EntrySource *source, const Entry *entry, OpenedEntry *out);

/* Prints one line, and keeps the verdict. VERDICT_SAME makes it a note. exhibit may be NULL. */
void evidence_report(Evidence *evidence, Verdict verdict, const Exhibit *exhibit, uint64_t line,
                     const Error *what);

/* ---- survey.c ---- */

/* As Exhibit.first_sequence. */
uint64_t exhibit_first_sequence(const Exhibit *exhibit);

/* Puts the exhibits in the log's order, checks every hash and the chain, and lists the answers. */
void evidence_survey(Evidence *evidence, Exhibit *exhibits, size_t count);

/* ---- verify.c ---- */

/* Whether any answer still waits for its model. */
bool evidence_is_pending(const Evidence *evidence);
/* Replays the answers that name this file. The context and the adapters are chosen to suit them. */
void evidence_replay(Evidence *evidence, Gguf *file, const uint8_t sha256[SHA256_BYTES],
                     InstanceOptions options);
/* Reports the answers that no model was found for, as `problem` explains, and then the totals. */
MUST_USE Verdict evidence_conclude(Evidence *evidence, const char *problem);

#endif
