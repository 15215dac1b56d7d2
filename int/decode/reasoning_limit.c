#include "int/decode/reasoning_limit.h"

#include "rt/str.h"

size_t reasoning_limit_size(const Target *target, const ReplyPlan *plan, size_t max_bytes)
{
    if (!plan->closing)
        return 0;
    return matcher_size(plan->closing, target_token_index(target)) +
           splitter_size(&plan->split, max_bytes);
}

void reasoning_limit_init(ReasoningLimit *limit, const Target *target, const ReplyPlan *plan,
                          const SplitRules *split, size_t max_bytes, Arena *mem)
{
    *limit = (ReasoningLimit){ .budget = plan->reasoning_budget };
    if (!plan->closing)
        return;
    limit->closer = matcher_create(plan->closing, target_token_index(target), mem);
    limit->watcher = splitter_create(split, max_bytes, mem);
    ASSERT(limit->closer && limit->watcher);
}

Matcher *reasoning_limit_matcher(ReasoningLimit *limit, size_t sampled, const Answer *answer)
{
    if (!limit->closer || sampled < limit->budget || answer->partial_len)
        return NULL;
    splitter_update(limit->watcher, str_make(answer->text, answer->len));
    Str begun;
    if (!splitter_in_reasoning(limit->watcher, &begun))
        return NULL;
    matcher_restart(limit->closer);
    ASSERT(matcher_accept_bytes(limit->closer, begun));
    return limit->closer;
}
