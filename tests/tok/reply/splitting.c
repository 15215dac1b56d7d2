#include "tests/tok/reply/splitting.h"

#include "rt/str.h"
#include "rt/utf8.h"
#include "tok/reply/call_format.h"

#define TEMPLATE(signs)                                                                            \
    "{# </think> " signs " #}{{ tools | length if tools }}:{{ messages[-1].content }}"             \
    "{% if add_generation_prompt %}:{{ '<think>' if opens }}{% endif %}"

const char *sample_template(SampleFormat format)
{
    static const char *const templates[] = {
        [HERMES] = TEMPLATE("<tool_call> \"arguments\""),
        [LLAMA] = TEMPLATE("<|start_header_id|> \"parameters\": "),
        [GRANITE] = TEMPLATE("<|start_of_role|> <|tool_call|>"),
        [NEMO] = TEMPLATE("[AVAILABLE_TOOLS] [TOOL_CALLS]"),
        [MISTRAL] = TEMPLATE("[AVAILABLE_TOOLS] [TOOL_CALLS] [ARGS]"),
        [TAGGED] = TEMPLATE("<tool_call> <parameter="),
        [HARMONY] = "{# <|channel|> functions. #}{{ tools | length if tools }}:"
                    "{{ '<|message|>' if not add_generation_prompt }}{{ messages[-1].content }}",
        [NO_CALLS] = TEMPLATE(""),
    };
    return templates[format];
}

SplitRules sample_rules(SampleFormat format, Arena *mem)
{
    Str text = STR("[{\"function\": {\"name\": \"g\"}}, {\"function\": {\"name\": \"weather\"}},"
                   " {\"function\": {\"name\": \"f\", \"parameters\": {\"properties\": {"
                   "  \"s\": {\"type\": \"string\"}, \"n\": {\"$ref\": \"#/$defs/n\"},"
                   "  \"b\": {\"type\": \"boolean\"},"
                   "  \"e\": {\"type\": [\"string\", \"array\"]},"
                   "  \"o\": {\"anyOf\": [{\"type\": \"string\"}, {\"type\": \"null\"}]}},"
                   "  \"$defs\": {\"n\": {\"type\": \"number\"}}}}}]");
    SplitRules rules = { .calls =
                             reply_format_of_source(str_from_c(sample_template(format))).calls };
    rules.channels = format == HARMONY;
    Json list;
    Error err;
    ASSERT(json_parse(text, mem, &list, &err) && tools_read(&list, true, mem, &rules.tools, &err));
    return rules;
}

Str describe_parts(Parts parts, Arena *mem)
{
    Buffer out = buffer_make(mem, SIZE_MAX);
    for (size_t i = 0; i < parts.count; i++) {
        const Part *part = &parts.items[i];
        buffer_append(&out, part->kind == PART_TOOL_CALL ? part->name
                            : part->kind == PART_TEXT    ? STR("T")
                                                         : STR("R"));
        buffer_append_byte(&out, '(');
        buffer_append(&out, part->text);
        buffer_append_c(&out, part->closed ? ")" : "");
    }
    ASSERT(!out.overflow);
    return buffer_str(&out);
}

/* The last part as it was seen, and how many there were. */
typedef struct {
    Part last;
    size_t count;
} Seen;

static void check_growth(Seen *seen, Parts parts)
{
    ASSERT(parts.count >= seen->count);
    for (size_t i = seen->count ? seen->count - 1 : 0; i < parts.count; i++) {
        const Part *part = &parts.items[i];
        size_t known = 0;
        if (i + 1 == seen->count) {
            known = seen->last.text.len;
            ASSERT(part->kind == seen->last.kind && part->text.len >= known);
            ASSERT(!known || part->text.ptr == seen->last.text.ptr);
            ASSERT(!seen->last.closed || (part->closed && part->text.len == known));
        }
        ASSERT(utf8_is_valid(str_skip(part->text, known)));
        ASSERT(part->closed || i + 1 == parts.count);
        ASSERT(part->kind == PART_TOOL_CALL ? part->id.len == CALL_ID_BYTES : part->text.len > 0);
    }
    if (parts.count)
        *seen = (Seen){ parts.items[parts.count - 1], parts.count };
}

Str split_in_steps(const SplitRules *rules, Str reply, size_t step, Arena *mem)
{
    Arena own;
    Error err;
    ASSERT(arena_create(&own, splitter_size(rules, reply.len), &err));
    Splitter *splitter = splitter_create(rules, reply.len, &own);
    ASSERT(splitter);
    Seen seen = { 0 };
    for (size_t len = 0; len < reply.len;) {
        for (size_t i = 0; i < step && len < reply.len; i++)
            len += utf8_decode(str_skip(reply, len)).len;
        splitter_update(splitter, str_slice(reply, 0, len));
        check_growth(&seen, splitter_parts(splitter));
    }
    splitter_finish(splitter);
    check_growth(&seen, splitter_parts(splitter));
    ASSERT(seen.count == 0 || seen.last.closed || seen.last.kind == PART_TOOL_CALL);
    Str description = describe_parts(splitter_parts(splitter), mem);
    arena_destroy(&own);
    return description;
}
