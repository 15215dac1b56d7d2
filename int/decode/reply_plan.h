/* Works out, once for all of a request's choices, how the reply is split and what it is held to.
 * docs/tools.md has the rules. */
#ifndef INT_DECODE_REPLY_PLAN_H
#define INT_DECODE_REPLY_PLAN_H

#include "int/decode/request.h"
#include "int/decode/target.h"
#include "tok/grammar/grammar.h"
#include "tok/reply/splitter.h"

/* It starts zeroed, and points into the request. */
typedef struct {
    SplitRules split;       /* all but the seed of the ids */
    bool shows_tools;       /* the template is to be given them */
    const Grammar *whole;   /* holds the reply from its first byte; or NULL */
    Str said;               /* what `whole` has matched before that byte */
    const Grammar *calls;   /* takes over from the first call on, if one comes; or NULL */
    const Grammar *closing; /* the tag that ends reasoning, if that has a budget; or NULL */
    size_t reasoning_budget;
    Arena mem, whole_mem, calls_mem, closing_mem;
} ReplyPlan;

/* The first step, before the prompt is rendered: checks the tools and the choice among them. */
MUST_USE bool reply_plan_tools(ReplyPlan *plan, const Target *target, const Request *request,
                               Refusal *refusal);

/* The second. `prompt` is ignored unless the request is a chat; it must outlive the plan. */
MUST_USE bool reply_plan_grammars(ReplyPlan *plan, const Target *target, const Request *request,
                                  ChatPrompt prompt, Refusal *refusal);

/* After success or failure. */
void reply_plan_destroy(ReplyPlan *plan);

#endif
