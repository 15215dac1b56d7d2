/* Sampling settings, and the one reader of their text, so that flags and JSON agree.
 * docs/sampling.md says what each does. */
#ifndef INT_DECODE_SAMPLING_H
#define INT_DECODE_SAMPLING_H

#include "rt/decimal.h"

enum { SETTING_BITS = 32 }; /* fraction bits of every setting that is not a count */
#define SETTING_ONE (INT64_C(1) << SETTING_BITS)

typedef struct {
    int64_t temperature; /* 0 is greedy */
    int64_t top_k;       /* a count; 0 is off */
    int64_t typical_p, top_p, min_p;
    int64_t xtc_probability, xtc_threshold;
    int64_t repeat_penalty, frequency_penalty, presence_penalty;
    int64_t repeat_last_n; /* a count: the window of all three penalties; -1 is everything */
    uint64_t seed;
    bool fresh_seed; /* -1 was given: sampling_fix_seed has yet to draw one */
} Sampling;

typedef enum {
    SETTING_TEMPERATURE,
    SETTING_TOP_K,
    SETTING_TOP_P,
    SETTING_MIN_P,
    SETTING_TYPICAL_P,
    SETTING_XTC_PROBABILITY,
    SETTING_XTC_THRESHOLD,
    SETTING_REPEAT_PENALTY,
    SETTING_FREQUENCY_PENALTY,
    SETTING_PRESENCE_PENALTY,
    SETTING_REPEAT_LAST_N,
    SETTING_SEED,
    SETTING_COUNT
} Setting;

/* As they would be typed, for --help. */
#define DEFAULT_TEMPERATURE       "0.8"
#define DEFAULT_TOP_K             "40"
#define DEFAULT_TOP_P             "0.95"
#define DEFAULT_MIN_P             "0.05"
#define DEFAULT_TYPICAL_P         "1"
#define DEFAULT_XTC_PROBABILITY   "0"
#define DEFAULT_XTC_THRESHOLD     "0.1"
#define DEFAULT_REPEAT_PENALTY    "1"
#define DEFAULT_FREQUENCY_PENALTY "0"
#define DEFAULT_PRESENCE_PENALTY  "0"
#define DEFAULT_REPEAT_LAST_N     "64"
#define DEFAULT_SEED              "0"

Sampling sampling_defaults(void);

/* The setting's key in a JSON request: "temperature", "top_k" and so on. */
const char *setting_name(Setting setting);

/* Parses decimal text and checks its range. The message calls the setting `label`, which is
 * its flag or its JSON key. On failure *sampling is untouched. */
MUST_USE bool sampling_set(Sampling *sampling, Setting setting, const char *label, Str text,
                           Error *err);

/* The shortest text from which sampling_set gives the same value. */
DecimalText sampling_text(const Sampling *sampling, Setting setting);

/* Draws the seed if a fresh one was asked for. Submitting does this; call it beforehand to give
 * several choices one seed. A drawn seed is below 2^53, so any JSON reader keeps it exact. */
void sampling_fix_seed(Sampling *sampling);

#define BIAS_BAN INT64_MIN /* the token is never chosen */

typedef struct {
    int32_t token;
    int64_t bias; /* SETTING_BITS fraction bits, or BIAS_BAN */
} LogitBias;

/* Parses one entry. "-inf" and "false" ban the token. Submitting checks the id's upper bound. */
MUST_USE bool logit_bias_parse(const char *label, Str token, Str bias, LogitBias *out, Error *err);
DecimalText logit_bias_text(LogitBias entry);

#endif
