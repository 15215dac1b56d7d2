/* A model's identity and a request, to and from the JSON of a receipt. docs/receipts.md has the
 * fields. */
#ifndef INT_AUDIT_RECORD_H
#define INT_AUDIT_RECORD_H

#include "int/decode/request.h"
#include "int/decode/text_model.h"

typedef struct Target Target;
typedef struct JobRecord JobRecord;

/* ---- record_write.c ---- */

/* Fills in the texts of the index-th choice, in out->mem, which the caller destroys. */
MUST_USE bool record_write(const Target *target, const Request *request, size_t index,
                           JobRecord *out, Refusal *refusal);

typedef struct {
    char text[sizeof "fp_" + 16];
} Fingerprint;

MUST_USE bool record_fingerprint(const ModelIdentity *identity, Fingerprint *out, Error *err);

/* The words for each value of these enums. NULL for a default that is left out. */
extern const char *const prompt_kind_words[5], *const format_words[4], *const tool_choice_words[4];

/* ---- record_read.c ----
 * Each takes the untrusted object `replay`, and points into it and into mem. */

MUST_USE bool record_read_identity(const Json *replay, Arena *mem, ModelIdentity *out, Error *err);
/* Takes `replay.request` instead. A prompt of ids is left empty. */
MUST_USE bool record_read_settings(const Json *request, Arena *mem, Request *out, Error *err);
/* Sets out->replay too. */
MUST_USE bool record_read_request(const Json *replay, Arena *mem, Request *out, Error *err);

bool model_identities_equal(const ModelIdentity *a, const ModelIdentity *b);

/* The members `arithmetic` and `model` of `replay`. */
void record_put_identity(JsonWriter *w, const ModelIdentity *identity);

#endif
