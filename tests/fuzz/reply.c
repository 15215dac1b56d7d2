/* A byte that picks the format, one that picks the rules, and a reply. The parts must not depend on
 * the steps in which the reply comes, and a reply with no markup must come back whole. */
#include "rt/str.h"
#include "rt/utf8.h"
#include "tests/tok/reply/splitting.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool may_hold_markup(Str reply)
{
    static const Str tags[] = { STR_INIT("<think>"),
                                STR_INIT("<tool_call>"),
                                STR_INIT("<|tool_call|>"),
                                STR_INIT("<|python_tag|>"),
                                STR_INIT("[TOOL_CALLS]"),
                                STR_INIT("\"parameters\""),
                                STR_INIT("<|"),
                                STR_INIT("to=") };
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        if (str_find(reply, tags[i]) != STR_NOT_FOUND)
            return true;
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Arena mem;
    Error err;
    ASSERT(mem.base || arena_create(&mem, GIB, &err));
    arena_rewind(&mem, 0);
    Str reply = str_make(data, size);
    uint8_t format, bits;
    if (!str_take_u8(&reply, &format) || !str_take_u8(&reply, &bits) || !utf8_is_valid(reply))
        return 0;
    SplitRules rules = sample_rules((SampleFormat)(format % SAMPLE_FORMATS), &mem);
    rules.inline_reasoning = bits & 1;
    rules.exact_answer = bits & 2;
    rules.calls_only_first = bits & 4;
    rules.opening = (Opening)((bits >> 3) % (OPENING_MID_ANSWER + 1));

    Str whole = split_in_steps(&rules, reply, SIZE_MAX, &mem);
    ASSERT(str_equal(whole, split_in_steps(&rules, reply, 1, &mem)));
    ASSERT(str_equal(whole, split_in_steps(&rules, reply, 2 + size % 11, &mem)));
    if (reply.len && rules.opening == OPENING_TURN && !may_hold_markup(reply))
        ASSERT(whole.len == reply.len + 3 && str_starts_with(str_skip(whole, 2), reply));
    return 0;
}
