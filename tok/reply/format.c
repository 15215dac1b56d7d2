#include "tok/reply/format.h"

#include "rt/str.h"
#include "tok/reply/call_format.h"
#include "tok/reply/harmony.h"

#define NAME_KEY      "\"name\" : \""
#define ARGUMENTS_KEY "\" , \"arguments\" : "
#define MISTRAL_ID    "(, \"id\" : \"#\" )"

#define MISTRAL_THINK_OPEN  "[THINK]"
#define MISTRAL_THINK_CLOSE "[/THINK]"

static const TaggedArguments qwen_parameters = {
    .open = " <parameter=",
    .middle = ">\n",
    .close = "\n</parameter>",
    .tag = "</parameter>",
    .end = " </function>",
};

/* The first that fits a template is taken. */
static const CallFormat call_formats[] = {
    {
        /* Qwen3-Coder, Qwen3.5 and Nemotron 3 */
        .signs = { "<tool_call>", "<parameter=" },
        .trigger = "<tool_call>",
        .head = " <function=",
        .middle = ">",
        .tail = " </tool_call>",
        .tagged = &qwen_parameters,
        .other_tags = { "</tool_call>" },
    },
    {
        /* Hermes, and Qwen from 2.5 to 3 */
        .signs = { "<tool_call>", "\"arguments\"" },
        .trigger = "<tool_call>",
        .head = " { " NAME_KEY,
        .middle = ARGUMENTS_KEY,
        .tail = " } </tool_call>",
        .past = { "<tool_call>\n", "\n</tool_call>\n<tool_call>\n", "\n</tool_call>" },
        .other_tags = { "</tool_call>" },
    },
    {
        /* Llama 3.1 to 3.3 */
        .signs = { "<|start_header_id|>", "\"parameters\": " },
        .trigger = "<|python_tag|>",
        .head = " { (\"type\" : \"function\" , )" NAME_KEY,
        .middle = "\" , \"parameters\" : ",
        .tail = " }",
        .bare = true,
    },
    {
        /* Granite 3. Whatever its template asks, 3.1 writes the tag without the bars. */
        .signs = { "<|start_of_role|>", "<|tool_call|>" },
        .trigger = "<|tool_call|>",
        .other_trigger = "<tool_call>",
        .head = " [ { " NAME_KEY,
        .middle = ARGUMENTS_KEY,
        .next = " } , { " NAME_KEY,
        .tail = " } ]",
        .past = { "<|tool_call|>[", ", ", "]" },
    },
    {
        /* Mistral Small 3.2 and later */
        .signs = { "[TOOL_CALLS]", "[ARGS]" },
        .trigger = "[TOOL_CALLS]",
        .head = "",
        .middle = "([CALL_ID]#)[ARGS] ",
        .tail = "",
        .other_tags = { "[CALL_ID]", "[ARGS]" },
    },
    {
        /* Mistral 7B v0.3 and Nemo */
        .signs = { "[TOOL_CALLS]", "[AVAILABLE_TOOLS]" },
        .trigger = "[TOOL_CALLS]",
        .head = " [ { " NAME_KEY,
        .middle = ARGUMENTS_KEY,
        .next = " " MISTRAL_ID "} , { " NAME_KEY,
        .tail = " " MISTRAL_ID "} ]",
    },
};

/* Its calls have no patterns: harmony.h spells them. */
static const CallFormat harmony_calls = { .signs = { "tools", FUNCTIONS } };

static bool has(Str source, const char *sign)
{
    return str_find(source, str_from_c(sign)) != STR_NOT_FOUND;
}

static const CallFormat *detect_calls(Str source)
{
    /* Apriel's template has the signs of Hermes, but lists its calls after another tag. */
    if (!has(source, "tools") || has(source, "<tool_calls>["))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(call_formats); i++)
        if (has(source, call_formats[i].signs[0]) && has(source, call_formats[i].signs[1]))
            return &call_formats[i];
    return NULL;
}

static ReplyFormat detect(Str source, Str tool_source)
{
    if (has(source, CHANNEL_TAG) && has(source, MESSAGE_TAG)) {
        bool calls =
            has(tool_source, harmony_calls.signs[0]) && has(tool_source, harmony_calls.signs[1]);
        return (ReplyFormat){ calls ? &harmony_calls : NULL, .thinks = true, .channels = true };
    }
    return (ReplyFormat){ detect_calls(tool_source), .thinks = has(source, THINK_OPEN) ||
                                                               has(source, THINK_CLOSE) ||
                                                               has(source, MISTRAL_THINK_OPEN) };
}

ReplyFormat reply_format_of_source(Str source)
{
    return detect(source, source);
}

ReplyFormat reply_format_of_file(const Gguf *file)
{
    Str source, tool_source;
    Error ignored;
    if (!chat_template_sources(file, &source, &tool_source, &ignored))
        return (ReplyFormat){ 0 };
    return detect(source, tool_source);
}

ReplyFormat reply_format_of_template(const ChatTemplate *chat)
{
    if (!chat)
        return (ReplyFormat){ 0 };
    return detect(chat_template_source(chat), chat_template_tool_source(chat));
}

static bool has_tag(ReplyFormat format, Str spelling)
{
    static const Str harmony_tags[] = { STR_INIT(START_TAG), STR_INIT(CHANNEL_TAG),
                                        STR_INIT(CONSTRAIN_TAG), STR_INIT(MESSAGE_TAG),
                                        STR_INIT(END_TAG) };
    if (format.channels)
        return str_is_among(spelling, harmony_tags, COUNT_OF(harmony_tags));
    if (str_equal_c(spelling, THINK_OPEN) || str_equal_c(spelling, THINK_CLOSE))
        return true;
    const CallFormat *calls = format.calls;
    if (!calls || spelling.len == 0)
        return false;
    return str_equal_c(spelling, calls->trigger) ||
           str_equal(spelling, str_from_c(calls->other_trigger)) ||
           str_equal(spelling, str_from_c(calls->other_tags[0])) ||
           str_equal(spelling, str_from_c(calls->other_tags[1]));
}

Str reply_format_tag_bytes(ReplyFormat format, Str spelling)
{
    if (str_equal_c(spelling, MISTRAL_THINK_OPEN))
        spelling = STR(THINK_OPEN);
    else if (str_equal_c(spelling, MISTRAL_THINK_CLOSE))
        spelling = STR(THINK_CLOSE);
    return has_tag(format, spelling) ? spelling : STR("");
}
