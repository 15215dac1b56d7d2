/* Anthropic's system prompt and content blocks, as the messages that templates take. */
#include "net/api/anthropic.h"
#include "net/api/fields.h"
#include "net/api/transcript.h"
#include "rt/format.h"
#include "rt/str.h"

/* Texts, with a newline between each two. */
typedef struct {
    Buffer text;
    size_t count;
} Joined;

typedef struct {
    Transcript *transcript;
    ApiError *error;
    char place[32]; /* "'system'" or "messages[3]", for refusals */
    /* The turn in hand, which runs on until the role changes or a tool's result comes. */
    Str role;
    bool begun; /* it is the transcript's last message, whose texts are yet to be set */
    Joined content, reasoning;
} Reader;

#define refuse_here(r, format, ...)                                                                \
    api_refuse((r)->error, "messages", "%s " format, (r)->place, __VA_ARGS__)

static Joined joined_make(const Reader *r)
{
    return (Joined){ buffer_make(r->transcript->mem, SIZE_MAX), 0 };
}

static void join(Joined *joined, Str text)
{
    if (joined->count++)
        buffer_append_byte(&joined->text, '\n');
    buffer_append(&joined->text, text);
}

static void set_joined(Reader *r, const char *key, const Joined *joined)
{
    r->transcript->overflow |= joined->text.overflow;
    if (joined->text.len)
        transcript_set(r->transcript, key, buffer_str(&joined->text));
}

static void begin_turn(Reader *r)
{
    if (!r->begun)
        transcript_add(r->transcript, r->role, STR(""));
    r->begun = true;
}

static void end_turn(Reader *r)
{
    set_joined(r, "content", &r->content);
    set_joined(r, "reasoning_content", &r->reasoning);
    r->content = r->reasoning = joined_make(r);
    r->begun = false;
}

/* An assistant's turn with nothing in it is left out, so that an empty prefill is none. */
static void add_to_turn(Reader *r, Joined *joined, Str text)
{
    if (!text.len && str_equal_c(r->role, "assistant"))
        return;
    begin_turn(r);
    join(joined, text);
}

static bool need_string(Reader *r, const Json *block, const char *key, Str *out)
{
    return json_to_str(json_get(block, key), out) ||
           refuse_here(r, "has a block without a string '%s'", key);
}

/* Any other kind of block is refused by its name. */
static bool read_text_block(Reader *r, const Json *block, Str *text)
{
    Str type;
    if (!need_string(r, block, "type", &type))
        return false;
    if (!str_equal_c(type, "text"))
        return api_unsupported(r->error, "messages",
                               "%s has a block of type '%.*s', which is not supported there",
                               r->place, STR_ARG(type));
    return need_string(r, block, "text", text);
}

static bool check_content(Reader *r, const Json *content)
{
    return json_is(content, JSON_STRING) || json_is(content, JSON_ARRAY) ||
           refuse_here(r, "must have a string or an array of blocks as its content, not %s",
                       json_type_name(content));
}

/* content is a string or text blocks. */
static bool join_texts(Reader *r, const Json *content, Joined *out)
{
    if (!check_content(r, content))
        return false;
    if (json_is(content, JSON_STRING))
        join(out, json_text(content));
    for (size_t i = 0; i < json_count(content); i++) {
        Str text;
        if (!read_text_block(r, json_at(content, i), &text))
            return false;
        join(out, text);
    }
    return true;
}

static bool read_tool_result(Reader *r, const Json *block)
{
    Str id;
    bool failed = false;
    if (!need_string(r, block, "tool_use_id", &id) ||
        !field_bool(block, "is_error", &failed, r->error))
        return false;
    /* Templates have no place for the flag, so the text says it. */
    Joined result = joined_make(r);
    buffer_append_c(&result.text, failed ? "Error: " : "");
    const Json *content = json_get(block, "content");
    if (json_present(content) && !join_texts(r, content, &result))
        return false;
    end_turn(r);
    transcript_add(r->transcript, STR("tool"), STR(""));
    set_joined(r, "content", &result);
    transcript_set(r->transcript, "tool_call_id", id);
    return true;
}

static bool read_tool_use(Reader *r, const Json *block)
{
    Str id, name;
    const Json *input = json_get(block, "input");
    if (!need_string(r, block, "id", &id) || !need_string(r, block, "name", &name))
        return false;
    if (!json_is(input, JSON_OBJECT))
        return refuse_here(r, "has a tool_use block whose 'input' is %s, not an object",
                           json_type_name(input));
    begin_turn(r);
    transcript_add_call(r->transcript, id, name, *input);
    return true;
}

static bool read_block(Reader *r, const Json *block)
{
    const Json *type = json_get(block, "type");
    bool assistant = str_equal_c(r->role, "assistant");
    if (str_equal_c(r->role, "user") && json_equals(type, "tool_result"))
        return read_tool_result(r, block);
    if (assistant && json_equals(type, "tool_use"))
        return read_tool_use(r, block);
    /* It is encrypted for another model, and holds nothing that ours could read. */
    if (assistant && json_equals(type, "redacted_thinking"))
        return true;
    bool thinking = assistant && json_equals(type, "thinking");
    Str text;
    if (thinking ? !need_string(r, block, "thinking", &text) : !read_text_block(r, block, &text))
        return false;
    add_to_turn(r, thinking ? &r->reasoning : &r->content, text);
    return true;
}

static bool read_message(Reader *r, const Json *message)
{
    static const Str roles[] = { STR_INIT("user"), STR_INIT("assistant"), STR_INIT("system") };
    const Json *content = json_get(message, "content");
    Str role = json_text(json_get(message, "role"));
    if (!str_is_among(role, roles, COUNT_OF(roles)))
        return refuse_here(r, "must have the 'role' user, assistant or system, not '%.*s'",
                           STR_ARG(role));
    if (!check_content(r, content))
        return false;
    if (!str_equal(role, r->role))
        end_turn(r);
    r->role = role;
    if (json_is(content, JSON_STRING))
        add_to_turn(r, &r->content, json_text(content));
    for (size_t i = 0; i < json_count(content); i++) {
        if (!read_block(r, json_at(content, i)))
            return false;
    }
    return true;
}

/* Claude Code puts a line for Anthropic's accounts first. It differs in every request, so it would
 * change the answer and defeat the cache. */
static bool read_system(Reader *r, const Json *system)
{
    Joined joined = joined_make(r);
    if (json_present(system) && !join_texts(r, system, &joined))
        return false;
    Str text = buffer_str(&joined.text);
    if (str_starts_with(text, STR("x-anthropic-billing-header:")))
        (void)str_take_until(&text, '\n');
    if (text.len)
        add_to_turn(r, &r->content, text);
    return !joined.text.overflow || api_no_memory(r->error);
}

bool anthropic_read_conversation(const Json *body, Transcript *transcript, ApiError *error)
{
    Reader r = { transcript, error, "'system'", .role = STR("system") };
    r.content = r.reasoning = joined_make(&r);
    const Json *messages;
    if (!field_of_type(body, "messages", JSON_ARRAY, &messages, error) ||
        !read_system(&r, json_get(body, "system")))
        return false;
    if (!json_count(messages))
        return api_missing(error, "messages");
    for (size_t i = 0; i < messages->count; i++) {
        format_text(r.place, sizeof r.place, "messages[%zu]", i);
        if (!read_message(&r, &messages->items[i]))
            return false;
    }
    end_turn(&r);
    return transcript_last(transcript) || transcript->overflow || api_missing(error, "messages");
}
