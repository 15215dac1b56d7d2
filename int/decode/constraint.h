/* Holds one job's reply to the grammars of its plan. Until the model begins a call that it was free
 * not to make, no grammar restricts it, and the text is only watched for that moment. */
#ifndef INT_DECODE_CONSTRAINT_H
#define INT_DECODE_CONSTRAINT_H

#include "int/decode/answer.h"
#include "int/decode/reply_plan.h"
#include "tok/grammar/matcher.h"

typedef struct {
    Matcher *active;  /* what the next token must satisfy; or NULL */
    Matcher *waiting; /* for the first call; or NULL */
    Splitter *watcher;
} Constraint;

/* Arena bytes for constraint_init, for a reply of up to max_bytes. */
size_t constraint_size(const Target *target, const ReplyPlan *plan, size_t max_bytes);
/* `split` is the plan's, with tools that outlive the job. */
void constraint_init(Constraint *constraint, const Target *target, const ReplyPlan *plan,
                     const SplitRules *split, size_t max_bytes, Arena *mem);

/* Follows a token that the answer has just taken. Fails if the reply cannot go on. */
MUST_USE bool constraint_advance(Constraint *constraint, int32_t token, const Answer *answer,
                                 Error *err);

/* For when the sampler found no token: true if the reply is complete all the same. */
MUST_USE bool constraint_may_end(const Constraint *constraint, Error *err);

#endif
