/* Recall over a long context: a number is hidden in a text, and the model is asked for it. */
#ifndef INT_EVAL_NEEDLE_H
#define INT_EVAL_NEEDLE_H

#include "int/decode/runner.h"
#include "int/decode/target.h"
#include "int/eval/ledger.h"

enum { MAX_STEPS = 32, NEEDLE_MAX_TRIALS = 1000, NEEDLE_MAX_LENGTH = 1 << 24 };
enum { NEEDLE_LEAST = 100000, NEEDLE_KINDS = 900000 }; /* the numbers of six digits */
enum { MOST_BYTES_PER_TOKEN = 16 };                    /* on average, in any ordinary text */

/* Ascending, and at least one. */
typedef struct {
    size_t values[MAX_STEPS], count;
} Steps;

typedef struct {
    Steps lengths; /* tokens of a prompt and its answer */
    Steps depths;  /* percent of the text that comes before the needle */
    size_t trials, token_cap;
    uint64_t seed;
    bool raw;
    Str haystack;                   /* UTF-8, and not just white space; empty for made-up prose */
    const Json *template_arguments; /* or NULL */
} NeedlePlan;

typedef struct {
    size_t length, depth, trial;
} NeedleSpot;

static inline size_t needles_per_length(const NeedlePlan *plan)
{
    return plan->trials * plan->depths.count;
}

/* Depths change fastest, since their prompts begin alike. */
static inline NeedleSpot needle_spot(const NeedlePlan *plan, size_t index)
{
    return (NeedleSpot){ plan->lengths.values[index / needles_per_length(plan)],
                         plan->depths.values[index % plan->depths.count],
                         index / plan->depths.count % plan->trials };
}

typedef struct {
    Tokens prompt;
    char number[sizeof "999999"];
} Needle;

/* ---- needle_prompt.c ---- */

/* The longest prompt that leaves room for the answer in spot.length. It lives in mem. */
MUST_USE bool needle_make(const Target *target, const NeedlePlan *plan, NeedleSpot spot, Arena *mem,
                          Needle *out, Error *err);

/* ---- needle.c ---- */

typedef struct {
    const NeedlePlan *plan;
    Arena scratch;
    size_t mark;
    Target target;
    Runner runner;
} NeedleHunt;

typedef struct {
    Needle needle;
    Str reply;
    Summary summary;
    bool found;
} NeedleOutcome;

/* The hunt must not move, and has the model's cache until it is stopped, even after a failure. */
MUST_USE bool needle_hunt_start(NeedleHunt *hunt, const TextModel *model, const NeedlePlan *plan,
                                Error *err);
/* It is the index-th of so many, for the progress bar. *out lasts until the next try. */
MUST_USE bool needle_hunt_try(NeedleHunt *hunt, NeedleSpot spot, size_t index, size_t count,
                              NeedleOutcome *out, Error *err);
void needle_hunt_stop(NeedleHunt *hunt);

void needle_put_settings(const NeedlePlan *plan, JsonWriter *w);
/* Fills an open ledger. */
MUST_USE bool needle_run(NeedleHunt *hunt, Ledger *ledger, Error *err);
/* Writes a line of JSON for each prompt. */
MUST_USE bool needle_write_prompts(NeedleHunt *hunt, OsFile file, Error *err);

/* ---- needle_report.c ---- */

/* How many were found at the length and the depth with these indexes. */
size_t needles_found(const NeedlePlan *plan, const Ledger *ledger, size_t length, size_t depth);

void needle_put_baseline(JsonWriter *w);
void needle_report(const NeedlePlan *plan, const Ledger *ledger, JsonWriter *w);
void needle_write_table(const Json *report, Buffer *out);

/* ---- needle_against.c ---- */

/* Takes the lengths, depths, trials, seed, cap and raw from an earlier, untrusted report. Refuses
 * one that no run could fall short of. */
MUST_USE bool needle_read_plan(const Json *report, NeedlePlan *out, Error *err);
/* Adds "regressions": the cells whose recall is lower than in `before` by more than so many
 * percentage points. The two have the same settings. Returns their number. */
size_t needle_put_regressions(const Json *before, const NeedlePlan *plan, const Ledger *ledger,
                              size_t tolerance, JsonWriter *w);

#endif
