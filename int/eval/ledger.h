/* The record of an evaluation: its setup, then a line of JSON for each task, each with a digest of
 * all so far. Reports are made from these lines alone, so a resumed run gives the same report.
 * docs/eval.md has the format. */
#ifndef INT_EVAL_LEDGER_H
#define INT_EVAL_LEDGER_H

#include "gguf/new_file.h"
#include "int/decode/text_model.h"
#include "rt/json.h"

#define EVAL_FORMAT "engine-eval"

/* Rises with any change to prompts, grading or fields that gives a run another digest. */
enum { EVAL_VERSION = 1 };

typedef void LedgerProgress(void *context, size_t done, size_t total);

/* The caller sets the first five, and zeroes the rest. */
typedef struct {
    Arena *mem;
    const char *path;         /* NULL keeps the records in memory alone */
    size_t total;             /* tasks in the run; at least 1 */
    LedgerProgress *progress; /* may be NULL */
    void *progress_context;

    Json setup;
    Json *records; /* of the first `count` tasks */
    size_t count;
    uint8_t digest[SHA256_BYTES];

    Buffer line;
    JsonWriter writer;
    size_t sealed; /* bytes of the line that its digest covers; 0 until that is written */
    bool has_file;
    OsFile file;
    uint64_t synced_ns;
} Ledger;

/* Begins the setup, and leaves its object "settings" open for the caller. */
JsonWriter *ledger_begin_setup(Ledger *ledger, const char *name, const ModelIdentity *identity);
/* Ends the setup, and takes up the records that the file has. One from another setup, or damaged
 * anywhere but in a last line that was cut short, is refused and left as it is. */
MUST_USE bool ledger_open(Ledger *ledger, Error *err);
/* The same for a file's untrusted text, without touching any file. *whole is the part to keep. */
MUST_USE bool ledger_take_up(Ledger *ledger, Str text, Str *whole, Error *err);

/* Begins the next task's record, for the caller to add members. None may be named "digest". */
JsonWriter *ledger_begin_record(Ledger *ledger);
/* Writes the record's digest. Members that follow are outside it: those that a clock decides. */
void ledger_seal_record(Ledger *ledger);
MUST_USE bool ledger_end_record(Ledger *ledger, Error *err);

/* Harmless if ledger_open failed or was never called. */
void ledger_close(Ledger *ledger);

/* A record's count, or 1 for true; 0 for anything else, and never above 2^40. */
uint64_t record_count(const Json *record, const char *key);

/* True if the two are equal. Otherwise says how, as "its KEY is A, and this run's is B". */
MUST_USE bool setup_matches(const Json *theirs, const Json *ours, const char *name, Error *err);

#endif
