/* Ends reasoning that has used its budget, by allowing only the tag that closes it. Any grammar of
 * the reply takes that tag anywhere in reasoning, so the two never disagree. */
#ifndef INT_DECODE_REASONING_LIMIT_H
#define INT_DECODE_REASONING_LIMIT_H

#include "int/decode/answer.h"
#include "int/decode/reply_plan.h"
#include "tok/grammar/matcher.h"

typedef struct {
    size_t budget;
    Matcher *closer; /* NULL if there is no budget */
    Splitter *watcher;
} ReasoningLimit;

/* Arena bytes for reasoning_limit_init, for a reply of up to max_bytes. */
size_t reasoning_limit_size(const Target *target, const ReplyPlan *plan, size_t max_bytes);
/* `split` is the plan's, with tools that outlive the job. */
void reasoning_limit_init(ReasoningLimit *limit, const Target *target, const ReplyPlan *plan,
                          const SplitRules *split, size_t max_bytes, Arena *mem);

/* What the token after the first `sampled` must satisfy; NULL if the budget has no say in it. */
Matcher *reasoning_limit_matcher(ReasoningLimit *limit, size_t sampled, const Answer *answer);

#endif
