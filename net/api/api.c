#include "net/api/api.h"

#include "rt/str.h"

bool api_refusal(const Refusal *refusal, ApiError *error)
{
    static const char *const codes[] = {
        [REFUSAL_INVALID] = "invalid_value",
        [REFUSAL_CONTEXT_LENGTH] = "context_length_exceeded",
        [REFUSAL_NO_TEMPLATE] = "no_chat_template",
        [REFUSAL_WRONG_MODEL] = "wrong_kind_of_model",
        [REFUSAL_BUSY] = "server_busy",
        [REFUSAL_UNRECORDED] = UNRECORDED_CODE,
        [REFUSAL_UNREADABLE] = "model_unreadable",
    };
    return api_fail(error, refusal_may_pass(refusal) ? HTTP_UNAVAILABLE : HTTP_BAD_REQUEST,
                    refusal->field, codes[refusal->kind], "%s", refusal->error.text);
}

bool choice_next_step(Choice *choice, PartStep *step)
{
    size_t index = choice->parts_closed;
    if (index == choice->parts.count)
        return false;
    const Part *part = &choice->parts.items[index];
    *step = (PartStep){ .part = part, .index = index };
    if (choice->parts_opened == index) {
        step->kind = STEP_OPEN;
        choice->parts_opened++;
        choice->part_bytes_sent = 0;
    } else if (choice->part_bytes_sent < part->text.len) {
        step->kind = STEP_DELTA;
        step->delta = str_skip(part->text, choice->part_bytes_sent);
        choice->part_bytes_sent = part->text.len;
    } else if (part->closed || choice->summary) {
        step->kind = STEP_CLOSE;
        choice->parts_closed++;
    } else {
        return false;
    }
    return true;
}

bool choice_next_joined_step(Choice *choice, PartStep *step)
{
    if (!choice_next_step(choice, step))
        return false;
    bool opens_text = step->kind == STEP_OPEN && step->part->kind != PART_TOOL_CALL;
    for (size_t i = 0; opens_text && i < step->index; i++) {
        if (choice->parts.items[i].kind == step->part->kind)
            *step = (PartStep){ STEP_DELTA, step->part, step->index, STR(TEXT_GAP) };
    }
    return true;
}

bool choice_ends_in_calls(const Choice *choice)
{
    bool called = false;
    for (size_t i = 0; i < choice->parts.count; i++) {
        if (!choice->parts.items[i].closed)
            return false;
        called |= choice->parts.items[i].kind == PART_TOOL_CALL;
    }
    return called && summary_stopped(choice->summary);
}

Usage reply_usage(const Reply *reply)
{
    Usage usage = { 0 };
    for (size_t i = 0; i < reply->choice_count; i++) {
        const Summary *summary = reply->choices[i].summary;
        if (!summary)
            continue;
        usage.completion += summary->completion_tokens;
        usage.drafted += summary->drafted_tokens;
        usage.accepted += summary->accepted_tokens;
        if (i % reply->options.n == 0) {
            usage.prompt += summary->prompt_tokens;
            usage.cached += summary->cached_tokens;
        }
    }
    return usage;
}

/* Those up to the end of the reasoning that opens the reply. Only markup lies between its parts. */
static size_t reasoning_tokens(const Choice *choice)
{
    const Part *parts = choice->parts.items;
    size_t end = 0, count = 0;
    for (size_t i = 0; i < choice->parts.count && parts[i].kind == PART_REASONING; i++) {
        size_t start = str_find(str_skip(choice->text, MIN(end, choice->text.len)), parts[i].text);
        end += (start == STR_NOT_FOUND ? 0 : start) + parts[i].text.len;
    }
    while (count < choice->token_count && choice->tokens[count].text_offset < end)
        count++;
    return count;
}

size_t reply_reasoning_tokens(const Reply *reply)
{
    size_t count = 0;
    for (size_t i = 0; i < reply->choice_count; i++)
        count += reasoning_tokens(&reply->choices[i]);
    return count;
}

ModelNeed choose_no_model(const Json *body, Str *name)
{
    (void)body, (void)name;
    return NEED_NO_MODEL;
}
