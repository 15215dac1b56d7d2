/* Input: the parameters of a tool whose arguments have no quotes. What is written for it must
 * compile, and a walk through its masks must be read back as one call whose arguments are JSON. */
#include "rt/str.h"
#include "tests/tok/grammar/following.h"
#include "tests/tok/reply/splitting.h"
#include "tok/reply/call_grammar.h"
#include "tok/reply/gbnf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { WALK_TOKENS = 400 };

static void try_tool(const Json *parameters, bool strict, Arena *mem)
{
    Json function = json_make_object(), tool = json_make_object(), list = json_make_array();
    ASSERT(json_set(&function, STR("name"), json_make_string(STR("f")), mem) &&
           json_set(&function, STR("strict"), json_make_bool(strict), mem) &&
           json_set(&function, STR("parameters"), *parameters, mem) &&
           json_set(&tool, STR("function"), function, mem) && json_push(&list, tool, mem));
    SplitRules rules = sample_rules(TAGGED, mem);
    Error err;
    if (!tools_read(&list, true, mem, &rules.tools, &err))
        return;
    Buffer gbnf = buffer_make(mem, GRAMMAR_TEXT_MAX);
    gbnf_write_gap(&gbnf);
    buffer_append_c(&gbnf, "root ::= calls\n");
    CallRules calls = { .format = rules.calls, .tools = rules.tools, .single = true };
    const Grammar *grammar;
    if (!call_grammar_write(&gbnf, &calls, &err))
        return;
    if (!grammar_compile(buffer_str(&gbnf), mem, &grammar, &err)) {
        ASSERT(!str_starts_with(str_from_c(err.text), STR("line")));
        return;
    }
    Matcher *matcher = matcher_create(grammar, small_vocabulary()->index, mem);
    Buffer reply = buffer_make(mem, SIZE_MAX);
    uint64_t seed = gbnf.len;
    if (!walk_at_random(matcher, WALK_TOKENS, &seed, &reply))
        return;
    Str call = split_in_steps(&rules, buffer_str(&reply), SIZE_MAX, mem);
    ASSERT(str_take_prefix(&call, STR("f(")) && str_ends_with(call, STR(")")));
    ASSERT(json_parse(str_slice(call, 0, call.len - 1), mem, &(Json){ 0 }, &err));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Arena mem;
    Error err;
    ASSERT(arena_create(&mem, GIB, &err));
    Json parameters;
    if (json_parse(str_make(data, size), &mem, &parameters, &err))
        try_tool(&parameters, size % 2, &mem);
    arena_destroy(&mem);
    return 0;
}
