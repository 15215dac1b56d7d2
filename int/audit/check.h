/* Judges a receipt: first by itself, and then against the receipt of its own replay. */
#ifndef INT_AUDIT_CHECK_H
#define INT_AUDIT_CHECK_H

#include "int/audit/receipt.h"

/* These are also the exit statuses of the commands that judge. */
typedef enum { VERDICT_SAME, VERDICT_MISMATCH, VERDICT_UNCHECKED } Verdict;

static inline const char *verdict_word(Verdict verdict)
{
    return verdict == VERDICT_SAME       ? "verified"
           : verdict == VERDICT_MISMATCH ? "mismatch"
                                         : "unchecked";
}

/* As fail() is to false. */
#define judge(verdict, why, ...) (error_set(why, __VA_ARGS__), verdict)

/* A mismatch outweighs whatever could not be checked. */
static inline Verdict verdict_worse(Verdict a, Verdict b)
{
    return a == VERDICT_MISMATCH || b == VERDICT_SAME ? a : b;
}

/* It points into the JSON and the arena that it was opened with. */
typedef struct {
    const Json *root;
    uint8_t hash[SHA256_BYTES]; /* as stated */
    bool in_log;
    LogLink link;
    /* The rest is set if it can be replayed, which an altered one often can. */
    bool replayable;
    ModelIdentity identity;
    Request request; /* ready to submit */
} Receipt;

/* Arena bytes that are enough to parse, open and compare a receipt of this size. */
size_t receipt_check_room(size_t text_len);

/* Checks its versions, its hash and its shape. Unless the verdict is VERDICT_SAME, *why says why.
 */
MUST_USE Verdict receipt_open(const Json *root, Arena *mem, Receipt *out, Error *why);

/* The verdict on a receipt whose request the engine refuses. */
MUST_USE Verdict receipt_refused(const Refusal *refusal, Error *why);
/* Names the first field, or token, in which it differs from the text of its replay's receipt. */
MUST_USE Verdict receipt_compare(const Json *root, Str replayed, Error *why);

#endif
