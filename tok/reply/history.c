#include "tok/reply/history.h"

#include "rt/str.h"
#include "tok/reply/call_format.h"
#include "tok/reply/harmony.h"
#include "tok/reply/splitter.h"

/* A lack of memory is noted, and found at the end. */
typedef struct {
    Arena *mem;
    Json messages;
    bool full;
} Rewrite;

static void set(Rewrite *r, Json *object, const char *key, Json value)
{
    r->full |= !json_set(object, str_from_c(key), value, r->mem);
}

static void push(Rewrite *r, Json *array, Json item)
{
    r->full |= !json_push(array, item, r->mem);
}

static void join(Buffer *out, const char *gap, Str text)
{
    buffer_append_c(out, out->len && text.len ? gap : "");
    buffer_append(out, text);
}

static Json joined(Rewrite *r, const Buffer *text)
{
    r->full |= text->overflow;
    return json_make_string(text->len ? buffer_str(text) : STR(""));
}

static bool has_role(const Json *message, const char *role)
{
    return json_equals(json_get(message, "role"), role);
}

static bool is_instruction(const Json *message)
{
    return has_role(message, "system") || has_role(message, "developer");
}

/* The template reads instructions only from the first message. Returns the other messages. */
static Json gather_instructions(Rewrite *r, const Json *messages)
{
    Json others = json_make_array();
    for (size_t i = 0; i < messages->count; i++)
        if (!is_instruction(&messages->items[i]))
            push(r, &others, messages->items[i]);
    Buffer text = buffer_make(r->mem, SIZE_MAX);
    for (size_t i = 0; i < messages->count; i++)
        if (is_instruction(&messages->items[i]))
            join(&text, "\n\n", json_text(json_get(&messages->items[i], "content")));
    Json message = json_make_object();
    set(r, &message, "role", json_make_string(STR("system")));
    set(r, &message, "content", joined(r, &text));
    if (text.len)
        push(r, &r->messages, message);
    return others;
}

static Str reasoning_of(const Json *message)
{
    static const char *const keys[] = { "thinking", "reasoning_content", "reasoning" };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (json_present(json_get(message, keys[i])))
            return json_text(json_get(message, keys[i]));
    return STR("");
}

/* A reply comes back with its markup from `engine run`, and if its reasoning was kept inline. */
static Parts parts_of_content(Rewrite *r, Str content)
{
    SplitRules rules = { .channels = true };
    Splitter *splitter = splitter_create(&rules, content.len, r->mem);
    r->full |= !splitter;
    if (!splitter)
        return (Parts){ 0 };
    splitter_update(splitter, content);
    splitter_finish(splitter);
    return splitter_parts(splitter);
}

/* Beside a call, the template takes either text or reasoning, and shows either as reasoning. */
static Json plain_message(Rewrite *r, const Json *message, bool calls)
{
    Part whole = { .kind = PART_TEXT, .text = json_text(json_get(message, "content")) };
    bool marked = str_starts_with(whole.text, STR(CHANNEL_TAG));
    Parts parts = marked ? parts_of_content(r, whole.text) : (Parts){ &whole, 1 };
    Buffer text = buffer_make(r->mem, SIZE_MAX), reasoning = text;
    join(&reasoning, "\n", reasoning_of(message));
    for (const Part *part = parts.items; part < parts.items + parts.count; part++)
        join(calls || part->kind == PART_REASONING ? &reasoning : &text, "\n",
             marked ? str_trim(part->text) : part->text);
    Json plain = json_make_object();
    set(r, &plain, "role", json_make_string(STR("assistant")));
    set(r, &plain, "content", joined(r, &text));
    Json thought = joined(r, &reasoning);
    if (reasoning.len)
        set(r, &plain, "thinking", thought);
    return plain;
}

/* Of the results that are not taken: the one with the call's id, else the first with its name that
 * no id rules out, else the first that none does. */
static size_t result_of(const Json *call, const Json *results, const bool *taken, size_t count)
{
    Str id = json_text(json_get(call, "id"));
    Str name = json_text(json_get(json_get(call, "function"), "name"));
    size_t named = count, first = count;
    for (size_t i = 0; i < count; i++) {
        Str its_id = json_text(json_get(&results[i], "tool_call_id"));
        if (!taken[i] && id.len && str_equal(id, its_id))
            return i;
        if (taken[i] || (id.len && its_id.len))
            continue;
        first = MIN(first, i);
        if (name.len && str_equal(name, json_text(json_get(&results[i], "name"))))
            named = MIN(named, i);
    }
    return named < count ? named : first;
}

/* The template shows only a message's first call, and names a result after the latest call.
 * Returns how many of the messages that follow were results. */
static size_t pair_calls(Rewrite *r, const Json *message, size_t following)
{
    const Json *calls = json_get(message, "tool_calls"), *results = message + 1;
    size_t count = 0;
    while (count < MIN(following, (size_t)CALLS_MAX) && has_role(&results[count], "tool"))
        count++;
    bool taken[CALLS_MAX] = { false };
    for (size_t i = 0; i < calls->count; i++) {
        Json alone = plain_message(r, i ? NULL : message, true), list = json_make_array();
        push(r, &list, calls->items[i]);
        set(r, &alone, "tool_calls", list);
        push(r, &r->messages, alone);
        size_t result = result_of(&calls->items[i], results, taken, count);
        if (result < count) {
            taken[result] = true;
            push(r, &r->messages, results[result]);
        }
    }
    for (size_t i = 0; i < count; i++)
        if (!taken[i])
            push(r, &r->messages, results[i]);
    return count;
}

/* NULL if the template shows past calls itself, or if we cannot. */
static const CallSpelling *spelling_of_calls(const ChatTemplate *chat, const CallFormat *format,
                                             bool has_tools)
{
    Str source = has_tools ? chat_template_tool_source(chat) : chat_template_source(chat);
    bool needed =
        format && format->past.before && str_find(source, STR("tool_calls")) == STR_NOT_FOUND;
    return needed ? &format->past : NULL;
}

ChatStatus history_render(const ChatTemplate *chat, const ChatRequest *request, Arena *mem,
                          ChatPrompt *out, Error *err)
{
    const Json *messages = request->messages;
    ReplyFormat format = reply_format_of_template(chat);
    ChatRequest fitted = *request;
    fitted.call_spelling = spelling_of_calls(chat, format.calls, json_count(request->tools));
    if (!format.channels || !json_is(messages, JSON_ARRAY))
        return chat_render(chat, &fitted, mem, out, err);
    Rewrite r = { mem, json_make_array(), false };
    Json turns = gather_instructions(&r, messages);
    for (size_t i = 0; i < turns.count && !r.full; i++) {
        const Json *message = &turns.items[i];
        if (has_role(message, "assistant") && json_at(json_get(message, "tool_calls"), 0))
            i += pair_calls(&r, message, turns.count - 1 - i);
        else if (has_role(message, "assistant"))
            push(&r, &r.messages, plain_message(&r, message, false));
        else
            push(&r, &r.messages, *message);
    }
    if (r.full) {
        error_set(err, "there is no room for the conversation");
        return CHAT_TOO_LARGE;
    }
    fitted.messages = r.messages.count ? &r.messages : messages;
    return chat_render(chat, &fitted, mem, out, err);
}
