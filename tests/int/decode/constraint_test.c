/* Formats, tools and tool_choice, on jobs whose logits the test dictates. */
#include "tests/int/decode/stage.h"
#include "tests/tok/reply/splitting.h"

enum { CONTEXT = 1024 };

#define QUESTION "[{\"role\": \"user\", \"content\": \"q\"}]"
#define NUMBER_SCHEMA                                                                              \
    "{\"type\": \"object\", \"properties\": {\"n\": {\"enum\": [1, 2]}}, \"required\": [\"n\"],"   \
    " \"additionalProperties\": false}"
#define TOOLS                                                                                      \
    "[{\"function\": {\"name\": \"f\", \"parameters\": " NUMBER_SCHEMA "}},"                       \
    " {\"function\": {\"name\": \"g\", \"strict\": true}}]"
/* With its tags as control tokens. */
#define CALL(name, arguments) "\1{\"name\": \"" name "\", \"arguments\": " arguments "}\2"

static Request tool_request(ToolChoice choice)
{
    Request request = stage_chat_request(QUESTION);
    request.tools = stage_json(TOOLS);
    request.tool_choice = choice;
    request.tool_name = STR("g");
    request.sampling.temperature = 0;
    return request;
}

static Request format_request(OutputFormat format, const char *text)
{
    Request request = tool_request(TOOLS_AUTO);
    request.tools = NULL;
    request.format = format;
    request.schema = format == FORMAT_SCHEMA ? stage_json(text) : NULL;
    request.grammar = str_from_c(text);
    return request;
}

static JobEvent drain(Job *job)
{
    job_end(job, NULL);
    JobEvent event = { 0 };
    while (job_poll(job, &event) && event.kind == EVENT_TEXT)
        continue;
    return event;
}

/* A model that says the script, in which bytes 1 and 2 are <tool_call> and </tool_call>. Once it is
 * stopped from that it ends as soon as it can, and has the least liking for white space. */
static Job *wish(SampleFormat format, Request request, const char *script)
{
    const Stage *stage = stage_make(sample_template(format), CONTEXT);
    Job *job = stage_accepted(stage, request);
    while (job_wants_token(job)) {
        int32_t logits[VOCAB] = {
            [' '] = -9, ['\t'] = -9,     ['\n'] = -9,      ['('] = -1, [','] = -1, ['<'] = -1,
            ['"'] = 1,  [CALL_OPEN] = 2, [CALL_CLOSE] = 2, ['}'] = 3,  [END] = 4
        };
        int32_t next = *script == 1 ? CALL_OPEN : *script == 2 ? CALL_CLOSE : (uint8_t)*script;
        logits[*script ? next : END] = 50 << 16;
        job_advance(job, logits, stage->sampler, NULL);
        script = *script && job->sequence[job_length(job) - 1] == next ? script + 1 : "";
    }
    return job;
}

static Str say(SampleFormat format, Request request, const char *script)
{
    Job *job = wish(format, request, script);
    JobEvent last = drain(job);
    CHECK_MSG(last.kind == EVENT_DONE, "%s", last.error->text);
    Str parts = describe_parts(job_parts(job), test_arena());
    job_destroy(job);
    return parts;
}

TEST(constraint_holds_a_call_to_its_tool_once_it_begins)
{
    Request request = tool_request(TOOLS_AUTO);
    CHECK_STR(say(HERMES, request, "Free \xFF<tool_ {"), "T(Free \uFFFD<tool_ {)");
    CHECK_STR(say(HERMES, request, "a" CALL("f", "{\"n\": 2}") "b" CALL("g", "{}") "c"),
              "T(a)f({\"n\": 2})T(b)g({})T(c)");
    CHECK_STR(say(HERMES, request, CALL("h", "{}")), "f({\"n\":1})");
    CHECK_STR(say(HERMES, request, CALL("f", "{\"n\": 3}")), "f({\"n\": 1})");
    CHECK_STR(say(HERMES, request, "<tool_call>{\"name\": \"g\", \"arguments\": {\"n\""), "g({})");
    CHECK_STR(say(HERMES, request, "<think>\1?</think>a"), "R(<tool_call>?)T(a)");
    CHECK_STR(say(LLAMA, request, "{\"name\": \"f\", \"parameters\": {}}"), "f({\"n\":1})");
    CHECK_STR(say(LLAMA, request, "{\"name\": \"Bob\"}"), "T({\"name\": \"Bob\"})");
}

TEST(constraint_enforces_tool_choice)
{
    const char *two = CALL("g", "{}") "\n" CALL("f", "{\"n\": 2}");
    CHECK_STR(say(HERMES, tool_request(TOOLS_NONE), "a\1"), "T(a)");
    CHECK_STR(say(HERMES, tool_request(TOOLS_NONE), "<t<tool_call>"), "T(<t<tool_call)");
    CHECK_STR(say(HERMES, tool_request(TOOLS_REQUIRED), "No"), "f({\"n\":1})");
    CHECK_STR(say(HERMES, tool_request(TOOLS_REQUIRED), two), "g({})f({\"n\": 2})");
    CHECK_STR(say(HERMES, tool_request(TOOLS_NAMED), "<think>a</think>No"), "R(a)g({})");
    CHECK_STR(say(HERMES, tool_request(TOOLS_NAMED), CALL("f", "{}")), "g({})");
    Request single = tool_request(TOOLS_AUTO);
    single.single_tool_call = true;
    CHECK_STR(say(HERMES, single, two), "g({})");
    /* The template prints how many tools it was given. */
    CHECK_EQ(job_prompt(wish(HERMES, tool_request(TOOLS_NONE), "")).ids[0], '2');
    CHECK_EQ(job_prompt(wish(LLAMA, tool_request(TOOLS_NONE), "")).ids[0], ':');
}

TEST(constraint_knows_both_spellings_of_granites_tag)
{
    Request optional = tool_request(TOOLS_AUTO), none = tool_request(TOOLS_NONE);
    CHECK_STR(say(GRANITE, optional, "<|tool_call|>[{\"name\": \"g\", \"arguments\": {}}]"),
              "g({})");
    CHECK_STR(say(GRANITE, optional, "\1[{\"name\": \"g\", \"arguments\": {}}]a\1"), "g({})T(a)");
    CHECK_STR(say(GRANITE, none, "<|<t<tool_call>"), "T(<|<t<tool_call)");
    CHECK_STR(say(GRANITE, none, "<tool_call|><|tool_call><|tool_call|>"),
              "T(<tool_call|><|tool_call><|tool_call|)");
}

TEST(constraint_holds_only_the_answer_to_a_format)
{
    Request request = format_request(FORMAT_SCHEMA, NUMBER_SCHEMA);
    CHECK_STR(say(HERMES, request, "<think>\nfree\n</think>\n\nNo"), "R(free)T({\"n\":1})");
    request.template_arguments = stage_json("{\"opens\": true}");
    CHECK_STR(say(HERMES, request, "{}</think>{\"n\": 2}!"), "R({})T({\"n\": 2})");
    request.template_arguments = stage_json("{\"enable_thinking\": false}");
    CHECK_STR(say(HERMES, request, "<think>"), "T({\"n\":1})");
    CHECK_STR(say(HERMES, format_request(FORMAT_JSON, ""), "[1]"), "T({})");

    request = format_request(FORMAT_GRAMMAR, "gap ::= \"\\\" root\" # root \"\n"
                                             "root ::= \"\\n\" gap [\\]root]{1,2} root?");
    CHECK_STR(say(HERMES, request, "<think>a</think>\n\n\n\" root]r!"), "R(a)T(\n\" root]r)");
    request.kind = PROMPT_TEXT;
    request.text = STR("q");
    CHECK_STR(say(HERMES, request, "<think>"), "T(\n\" root])");
}

TEST(constraint_takes_either_calls_or_an_answer_in_the_format)
{
    Request request = tool_request(TOOLS_AUTO);
    request.format = FORMAT_JSON;
    CHECK_STR(say(HERMES, request, CALL("g", "{}") "a"), "g({})");
    CHECK_STR(say(HERMES, request, "{\"a\": \"\1\"}\1"), "T({\"a\": \"<tool_call>\"})");
    CHECK_STR(say(LLAMA, request, "{\"name\": \"h\"}"), "T({\"name\": \"h\"})");
    CHECK_STR(say(LLAMA, request, "{\"name\": \"f\", \"parameters\": {\"x\""), "f({\"n\":1})");
    request.tool_choice = TOOLS_NONE;
    CHECK_STR(say(HERMES, request, "\1"), "T({})");
}

TEST(constraint_counts_a_continued_message_as_part_of_the_answer)
{
    Request request = format_request(FORMAT_SCHEMA, NUMBER_SCHEMA);
    request.messages = stage_json("[{\"role\": \"assistant\", \"content\": \"{\\\"n\\\":\"}]");
    CHECK_STR(say(HERMES, request, " 2}"), "T( 2})");
    request.messages = stage_json("[{\"role\": \"assistant\", \"content\": \"<think>So\"}]");
    CHECK_STR(say(HERMES, request, " on</think>"), "R( on)T({\"n\":1})");
    request.messages = stage_json("[{\"role\": \"assistant\", \"content\": \"Here:\"}]");
    stage_refused(stage_make(sample_template(HERMES), CONTEXT), request, REFUSAL_INVALID,
                  "not the start of an answer that fits response_format");
    request.tools = stage_json(TOOLS);
    request.tool_choice = TOOLS_REQUIRED;
    CHECK_STR(say(LLAMA, request, ""), "f({\"n\":1})");
}

#define NEXT              "<|end|><|start|>assistant"
#define ON(channel, text) "<|channel|>" channel "<|message|>" text
#define THOUGHT           ON("analysis", "{") NEXT

TEST(constraint_holds_each_channel_to_its_part)
{
    const char *call = THOUGHT ON("commentary", "a")
        NEXT ON("commentary to=functions.f <|constrain|>json", "{\"n\": 3}");
    CHECK_STR(say(HARMONY, tool_request(TOOLS_AUTO), call), "R({)T(a)f({\"n\": 1})");
    CHECK_STR(say(HARMONY, tool_request(TOOLS_AUTO), THOUGHT ON("final", "No")), "R({)T(No)");
    CHECK_STR(say(HARMONY, tool_request(TOOLS_REQUIRED), THOUGHT ON("final", "No")),
              "R({)f({\"n\":1})");
    CHECK_STR(say(HARMONY, tool_request(TOOLS_NAMED), " to=functions.f"), "g({})");

    Request request = format_request(FORMAT_SCHEMA, NUMBER_SCHEMA);
    CHECK_STR(say(HARMONY, request, THOUGHT ON("final <|constrain|>json", "No")),
              "R({)T({\"n\":1})");
    request.messages = stage_json("[{\"role\": \"assistant\", \"content\": \"{\\\"n\\\":\"}]");
    CHECK_STR(say(HARMONY, request, " 2}"), "T( 2})");
    request.tools = stage_json(TOOLS);
    request.tool_choice = TOOLS_NAMED;
    CHECK_STR(say(HARMONY, request, ""), "g({})");

    request = format_request(FORMAT_TEXT, "");
    request.template_arguments = stage_json("{\"enable_thinking\": false}");
    CHECK_STR(say(HARMONY, request, THOUGHT), "");
    CHECK_STR(say(HARMONY, request, ON("final", "a")), "T(a)");
    request.tools = stage_json(TOOLS);
    CHECK_STR(say(HARMONY, request, " to=functions.g"), "g({})");
    request.tool_choice = TOOLS_NONE;
    CHECK_STR(say(HARMONY, request, " to=functions.g"), "");
}

TEST(constraint_ends_a_job_that_has_no_way_on)
{
    Request request = format_request(FORMAT_GRAMMAR, "root ::= \"ab\"");
    request.ignore_eos = true;
    CHECK_STR(say(NO_CALLS, request, "ab"), "T(ab)");
    request.biases = &(LogitBias){ 'b', BIAS_BAN };
    request.bias_count = 1;
    JobEvent last = drain(wish(NO_CALLS, request, "ab"));
    CHECK_EQ(last.kind, EVENT_ERROR);
    CHECK_CONTAINS(last.error->text, "the answer cannot be completed");

    request = tool_request(TOOLS_REQUIRED);
    request.max_tokens = 32;
    CHECK_STR(say(HERMES, request, CALL("f", "{\"n\": 2}")), "f({\"n\"");
}

TEST(constraint_adds_nothing_to_the_digest_where_no_token_is_chosen)
{
    Request request = format_request(FORMAT_GRAMMAR, "root ::= \"ab\"");
    request.ignore_eos = request.digest = true;
    const Summary *ended = drain(wish(NO_CALLS, request, "ab")).summary;
    request.max_tokens = 2;
    const Summary *capped = drain(wish(NO_CALLS, request, "ab")).summary;
    CHECK_EQ(ended->completion_tokens, 2);
    CHECK(memcmp(ended->digest, capped->digest, sizeof ended->digest) == 0);
}

static Str tagged_value(const char *parameters, const char *wanted)
{
    Buffer tools = buffer_make(test_arena(), SIZE_MAX), script = tools;
    buffer_printf(&tools,
                  "[{\"function\": {\"name\": \"f\", \"strict\": true, \"parameters\": "
                  "{\"required\": [\"v\"], %s}}}]%c",
                  parameters, 0);
    buffer_printf(&script, "\1<function=f><parameter=v>\n%s\n</parameter></function>\2%c", wanted,
                  0);
    Request request = tool_request(TOOLS_REQUIRED);
    request.tools = stage_json((const char *)tools.ptr);
    return say(TAGGED, request, (const char *)script.ptr);
}

TEST(constraint_follows_references_and_choices_of_tagged_parameters)
{
    const char *optional_enum =
        "\"properties\": {\"v\": {\"anyOf\": [{\"$ref\": \"#/$defs/e\"}, {\"type\": \"null\"}]}},"
        "\"$defs\": {\"e\": {\"type\": \"string\", \"enum\": [\"Cold\", \"warm\"]}}";
    CHECK_STR(tagged_value(optional_enum, "warm"), "f({\"v\": \"warm\"})");
    CHECK_STR(tagged_value(optional_enum, "hot"), "f({\"v\": \"Cold\"})");
    CHECK_STR(tagged_value(optional_enum, "None"), "f({\"v\": null})");
    const char *sibling = "\"properties\": {\"v\": {\"$ref\": \"#/properties/w\"},"
                          "\"w\": {\"enum\": [5, 6]}}";
    CHECK_STR(tagged_value(sibling, "6"), "f({\"v\": 6})");
    const char *tree =
        "\"properties\": {\"v\": {\"type\": \"array\", \"items\": {\"$ref\": \"#\"}}}";
    CHECK_STR(tagged_value(tree, "[{\"v\": []}]"), "f({\"v\": [{\"v\": []}]})");
}

static Str first_id(Request request)
{
    Job *job = wish(HERMES, request, CALL("g", "{}"));
    drain(job);
    return job_parts(job).items[0].id;
}

TEST(constraint_call_ids_follow_from_prompt_and_choice)
{
    Request request = tool_request(TOOLS_AUTO);
    Str id = first_id(request);
    CHECK(str_equal(id, first_id(request)));
    request.choice = 1;
    CHECK(!str_equal(id, first_id(request)));
    request.choice = 0;
    request.messages = stage_json("[{\"role\": \"user\", \"content\": \"r\"}]");
    CHECK(!str_equal(id, first_id(request)));
}

static void check_valid_call(const Part *part)
{
    Json arguments;
    Error err;
    CHECK(part->kind == PART_TOOL_CALL && part->closed);
    CHECK_OK(json_parse(part->text, test_arena(), &arguments, &err), err);
    Str n = json_text(json_get(&arguments, "n"));
    if (str_equal_c(part->name, "f"))
        CHECK(arguments.count == 1 && (str_equal_c(n, "1") || str_equal_c(n, "2")));
    else
        CHECK(str_equal_c(part->name, "g") && arguments.type == JSON_OBJECT && !arguments.count);
}

/* Whatever the grammar allows, the splitter must read as calls and nothing else. */
TEST(constraint_makes_valid_calls_of_random_logits_in_every_format)
{
    for (SampleFormat format = 0; format < NO_CALLS; format++) {
        const Stage *stage = stage_make(sample_template(format), (size_t)16 * CONTEXT);
        Request request = tool_request(TOOLS_REQUIRED);
        request.template_arguments = stage_json("{\"enable_thinking\": false}");
        for (int round = 0; round < 20; round++) {
            Job *job = stage_accepted(stage, request);
            while (job_wants_token(job)) {
                int32_t logits[VOCAB];
                for (size_t id = 0; id < VOCAB; id++)
                    logits[id] = (int32_t)test_random_range(0, 1 << 20);
                job_advance(job, logits, stage->sampler, NULL);
            }
            JobEvent last = drain(job);
            CHECK(last.kind == EVENT_DONE && last.summary->reason == FINISH_END_TOKEN);
            CHECK(job_parts(job).count > 0);
            for (size_t i = 0; i < job_parts(job).count; i++)
                check_valid_call(&job_parts(job).items[i]);
            job_destroy(job);
        }
    }
}

static void check_tools_refused(SampleFormat format, const char *tools, const char *part)
{
    Request request = tool_request(TOOLS_AUTO);
    request.tools = stage_json(tools);
    const Stage *stage = stage_make(sample_template(format), CONTEXT);
    CHECK_STR(str_from_c(stage_refused(stage, request, REFUSAL_INVALID, part).field), "tools");
}

#define ONE_TOOL(fields) "[{\"function\": {\"name\": \"f\", " fields "}}]"
#define ODD_SCHEMA                                                                                 \
    "\"parameters\": {\"properties\": {\"s\": {\"type\": \"string\", \"not\": {\"minLength\": "    \
    "2}}}}"

/* Each of these tools is accepted alone. */
static void check_tools_share_a_limit(SampleFormat format, const char *parameters)
{
    Buffer tools = buffer_make(test_arena(), SIZE_MAX);
    for (int i = 0; i < TOOLS_MAX; i++)
        buffer_printf(&tools, "%c{\"function\": {\"name\": \"f%d\", \"parameters\": %s}}",
                      i ? ',' : '[', i, parameters);
    buffer_printf(&tools, "]%c", 0);
    check_tools_refused(format, (const char *)tools.ptr, "too intricate");
    Request request = tool_request(TOOLS_AUTO);
    Json first = *stage_json((const char *)tools.ptr);
    first.count = 1;
    request.tools = &first;
    job_destroy(stage_accepted(stage_make(sample_template(format), CONTEXT), request));
}

#define TO_V "{\"$ref\": \"#/properties/v\"}"

TEST(constraint_bounds_the_work_of_all_tools_together)
{
    check_tools_share_a_limit(
        HERMES, "{\"properties\": {\"v\": {\"type\": \"string\", \"pattern\": \"a.{20}$\"}}}");
    check_tools_share_a_limit(TAGGED, "{\"properties\": {\"v\": {\"anyOf\": [" TO_V "," TO_V
                                      "," TO_V "," TO_V "," TO_V "," TO_V "]}}}");
}

TEST(constraint_refuses_bad_tools_and_formats)
{
    check_tools_refused(NO_CALLS, TOOLS, "format that is not supported");
    check_tools_refused(HERMES, "{}", "must be an array");
    check_tools_refused(HERMES, "[1]", "tools[0] must be an object");
    check_tools_refused(HERMES, "[{\"type\": \"web\"}]", "the type 'web'");
    check_tools_refused(HERMES, "[{\"function\": {\"name\": \"a b\"}}]", "holds a space");
    check_tools_refused(HERMES, "[{\"function\": {\"name\": \"\"}}]", "1 to 128 bytes");
    check_tools_refused(HERMES, ONE_TOOL("\"strict\": false}}, {\"function\": {\"name\": \"f\""),
                        "tools[1] repeats the name 'f'");
    check_tools_refused(HERMES, ONE_TOOL("\"strict\": 1"), "a boolean as its strict");
    check_tools_refused(HERMES, ONE_TOOL("\"parameters\": {\"type\": \"array\"}"), "not 'array'");
    check_tools_refused(HERMES, ONE_TOOL("\"strict\": true, " ODD_SCHEMA), "tool 'f'");
    check_tools_refused(TAGGED, ONE_TOOL("\"strict\": true, " ODD_SCHEMA), "in 's', 'not' cannot");
    check_tools_refused(TAGGED,
                        ONE_TOOL("\"strict\": true, \"parameters\": {\"required\": [\"v\"]}"),
                        "'properties' lacks: 'v'");

    const Stage *stage = stage_make(sample_template(HERMES), CONTEXT);
    Request request = tool_request(TOOLS_REQUIRED);
    request.tools = stage_json(ONE_TOOL(ODD_SCHEMA));
    job_destroy(stage_accepted(stage, request));
    request.tool_choice = TOOLS_NAMED;
    stage_refused(stage, request, REFUSAL_INVALID, "names 'g', which is not among");
    request.tools = stage_json("[]");
    stage_refused(stage, request, REFUSAL_INVALID, "no tools were given");
    stage_refused(stage, format_request(FORMAT_GRAMMAR, "\nroot ::= a"), REFUSAL_INVALID,
                  "grammar: line 2");
    request = format_request(FORMAT_SCHEMA, "{\"not\": {\"minLength\": 2}}");
    request.format_field = "format";
    CHECK_STR(str_from_c(stage_refused(stage, request, REFUSAL_INVALID, "not").field), "format");
}
