#include "int/decode/constraint.h"

#include "rt/str.h"

size_t constraint_size(const Target *target, const ReplyPlan *plan, size_t max_bytes)
{
    size_t size = plan->whole ? matcher_size(plan->whole, target_token_index(target)) : 0;
    if (plan->calls)
        size += matcher_size(plan->calls, target_token_index(target)) +
                splitter_size(&plan->split, max_bytes);
    return size;
}

void constraint_init(Constraint *constraint, const Target *target, const ReplyPlan *plan,
                     const SplitRules *split, size_t max_bytes, Arena *mem)
{
    *constraint = (Constraint){ 0 };
    if (plan->whole) {
        constraint->active = matcher_create(plan->whole, target_token_index(target), mem);
        ASSERT(constraint->active && matcher_accept_bytes(constraint->active, plan->said));
    }
    if (plan->calls) {
        constraint->waiting = matcher_create(plan->calls, target_token_index(target), mem);
        constraint->watcher = splitter_create(split, max_bytes, mem);
        ASSERT(constraint->waiting && constraint->watcher);
    }
}

static bool too_hard(Error *err)
{
    return fail(err, "the answer cannot be held to its grammar any further: the grammar is too "
                     "ambiguous, or the answer too deeply nested");
}

/* The token that begins a call may go on with something that no call holds, as in "<tool_call>`".
 * That is text, unless the same token reaches the arguments, as none of a real vocabulary does. */
static bool watch_for_call(Constraint *constraint, const Answer *answer, Error *err)
{
    Str text = str_make(answer->text, answer->len);
    splitter_update(constraint->watcher, text);
    size_t start = splitter_first_call(constraint->watcher);
    if (start == STR_NOT_FOUND)
        return true;
    Matcher *calls = constraint->waiting;
    matcher_restart(calls);
    if (matcher_accept_bytes(calls, str_skip(text, start)) &&
        matcher_accept_bytes(calls, str_make(answer->partial, answer->partial_len))) {
        *constraint = (Constraint){ .active = calls };
        return true;
    }
    return splitter_call_count(constraint->watcher) == 0 ||
           fail(err, "the model began a tool call that does not fit the tool's parameters");
}

bool constraint_advance(Constraint *constraint, int32_t token, const Answer *answer, Error *err)
{
    if (constraint->active && !matcher_accept_token(constraint->active, token))
        return too_hard(err);
    return !constraint->waiting || watch_for_call(constraint, answer, err);
}

bool constraint_may_end(const Constraint *constraint, Error *err)
{
    ASSERT(constraint->active);
    bool complete = matcher_may_end(constraint->active);
    if (matcher_gave_up(constraint->active))
        return too_hard(err);
    return complete || fail(err, "the answer cannot be completed: its format or tool call needs a "
                                 "token that the model lacks, or that logit_bias forbids");
}
