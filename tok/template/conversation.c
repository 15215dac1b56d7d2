#include "tok/template/conversation.h"

#include "tok/template/call_ids.h"

/* As in Transformers, a message to continue gets this ending, and the prompt is cut there. Whether
 * the space survives shows whether the template trims content. */
#define CONTINUE_TAG "CONTINUE_FINAL_MESSAGE_TAG"

enum { MAX_KEYWORDS = 256 }; /* a scope is a list, so binding many would take quadratic time */

#define refuse(r, ...) render_stop(r, CHAT_BAD_REQUEST, __VA_ARGS__)

static bool has_kind(const Value *value, ValueKind kind)
{
    return value && value->kind == kind;
}

static bool is_given(const Value *value)
{
    return value && value_is_given(*value);
}

static void set_member(Render *r, Value dict, const char *name, Value value)
{
    dict_set(r, dict.list, value_unmarked(str_from_c(name)), value);
}

static void drop_null_members(List *dict)
{
    size_t kept = 0;
    for (size_t i = 0; i < dict->count; i += 2) {
        if (dict->items[i + 1].kind != VALUE_NONE) {
            dict->items[kept++] = dict->items[i];
            dict->items[kept++] = dict->items[i + 1];
        }
    }
    dict->count = kept;
}

/* Templates spell control tokens with the role, as in '<|' + role + '|>'. */
static void adopt_standard_role(Render *r, Value *role, bool knows_developer)
{
    static const char *const roles[] = { "system", "user",      "assistant",
                                         "tool",   "developer", "ipython" };
    Str name = role->text.str;
    if (!knows_developer && str_equal_c(name, "developer"))
        name = STR("system");
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (str_equal_c(name, roles[i]))
            role->text = text_own(r, name);
}

/* Anything but an object stays a string: a model's own malformed call comes back as history. */
static void parse_arguments(Render *r, Value *arguments)
{
    if (!has_kind(arguments, VALUE_STRING))
        return;
    Str text = str_trim(arguments->text.str);
    if (text.len == 0)
        text = STR("{}");
    Json json;
    Error err;
    if (json_parse(text, r->mem, &json, &err)) {
        if (json.type == JSON_OBJECT)
            *arguments = value_from_json(r, &json);
    } else if (!str_starts_with(str_from_c(err.text), STR("invalid JSON"))) {
        render_out_of_memory(r); /* which must not change the prompt */
    }
}

/* Clients and templates use three names for an assistant's reasoning. */
static void alias_reasoning(Render *r, Value message)
{
    static const char *const names[] = { "reasoning_content", "thinking", "reasoning" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const Value *found = value_member(r, &message, names[i]);
        if (!found)
            continue;
        Value reasoning = *found;
        if (!value_member(r, &message, "thinking"))
            set_member(r, message, "thinking", reasoning);
        set_member(r, message, "reasoning_content", reasoning);
        return;
    }
}

static void prepare_message(Render *r, Value message, size_t index, bool knows_developer)
{
    Value *role = value_member(r, &message, "role");
    if (!has_kind(role, VALUE_STRING)) {
        refuse(r, "messages[%zu] must be an object with a string 'role'", index);
        return;
    }
    adopt_standard_role(r, role, knows_developer);
    drop_null_members(message.list);
    if (!value_member(r, &message, "content"))
        set_member(r, message, "content", value_unmarked(STR("")));
    alias_reasoning(r, message);
    Value *calls = value_member(r, &message, "tool_calls");
    /* Templates take the key alone as the sign of a call. */
    if (has_kind(calls, VALUE_LIST) && calls->list->count == 0) {
        dict_remove(message.list, calls);
        return;
    }
    for (size_t i = 0; has_kind(calls, VALUE_LIST) && i < calls->list->count; i++) {
        const Value *call = &calls->list->items[i];
        parse_arguments(r, value_member(r, call, "arguments"));
        parse_arguments(r, value_member(r, value_member(r, call, "function"), "arguments"));
    }
}

static void spell_call(Render *r, TextBuilder *out, const Value *call)
{
    const JsonStyle style = { .after_item = text_unmarked(STR(", ")),
                              .after_key = text_unmarked(STR(": ")) };
    const Value *function = value_member(r, call, "function");
    const Value *name = value_member(r, function ? function : call, "name");
    const Value *arguments = value_member(r, function ? function : call, "arguments");
    text_append_str(r, out, STR("{\"name\": "), false);
    value_append_json(r, out, name ? *name : value_none(), &style);
    text_append_str(r, out, STR(", \"arguments\": "), false);
    value_append_json(
        r, out, is_given(arguments) ? *arguments : value_box(r, VALUE_DICT, (List){ 0 }), &style);
    text_append_str(r, out, STR("}"), false);
}

static bool has_role(Render *r, const Value *message, const char *name)
{
    const Value *role = value_member(r, message, "role");
    return has_kind(role, VALUE_STRING) && str_equal_c(role->text.str, name);
}

static void spell_calls(Render *r, const Value *message, const CallSpelling *spelling)
{
    const Value *calls = value_member(r, message, "tool_calls");
    Value *content = value_member(r, message, "content");
    if (!has_role(r, message, "assistant") || !has_kind(calls, VALUE_LIST) ||
        !has_kind(content, VALUE_STRING))
        return;
    TextBuilder out = text_builder(r);
    text_append(r, &out, content->text);
    text_append_str(r, &out, content->text.str.len ? STR("\n") : STR(""), true);
    for (size_t i = 0; i < calls->list->count; i++) {
        text_append_str(r, &out, str_from_c(i ? spelling->between : spelling->before), true);
        spell_call(r, &out, &calls->list->items[i]);
    }
    text_append_str(r, &out, str_from_c(spelling->after), true);
    content->text = text_built(&out);
}

static void rename_result(Render *r, const Value *message)
{
    if (has_role(r, message, "tool"))
        value_member(r, message, "role")->text = text_own(r, STR("tool_response"));
}

static bool is_blank(const Value *value)
{
    return !value || !value_is_true(*value);
}

/* Gives false if the message is empty, and is dropped for the template's own opening of a turn. */
static bool tag_final_message(Render *r, List *messages)
{
    const Value *last = messages->count ? &messages->items[messages->count - 1] : NULL;
    if (!is_blank(value_member(r, last, "tool_calls")))
        return refuse(r, "the final message has tool calls, so it cannot be continued; send their "
                         "results after it");
    Value *text = value_member(r, last, "content");
    if (has_role(r, last, "assistant") && messages->count > 1 && is_blank(text) &&
        is_blank(value_member(r, last, "reasoning_content"))) {
        messages->count--;
        return false;
    }
    if (has_kind(text, VALUE_LIST)) {
        const List *parts = text->list;
        text = NULL;
        for (size_t i = parts->count; i > 0 && !text; i--)
            text = value_member(r, &parts->items[i - 1], "text");
    }
    if (!has_kind(text, VALUE_STRING))
        return refuse(r, "the final message has no text to continue");
    text->text = text_concat(r, text->text, text_unmarked(STR(CONTINUE_TAG " ")));
    return true;
}

Text conversation_cut(Render *r, Text rendered)
{
    size_t at = text_find_last(r, rendered, STR(CONTINUE_TAG), rendered.str.len);
    if (at == STR_NOT_FOUND) {
        refuse(r, "the final message cannot be continued, because the chat template drops it");
        return rendered;
    }
    Text before = text_slice(rendered, 0, at);
    if (str_starts_with(str_skip(rendered.str, at), STR(CONTINUE_TAG " ")))
        return before;
    /* The template trims content, which leaves its own white space alone. */
    size_t end = at, solid = text_strip(r, before, SIDE_RIGHT, NULL).str.len;
    while (end > solid && !text_is_own(before, end - 1))
        end--;
    return text_slice(before, 0, end);
}

static void complete_tools(Render *r, Value tools)
{
    for (size_t i = 0; tools.kind == VALUE_LIST && i < tools.list->count; i++) {
        const Value *function = value_member(r, &tools.list->items[i], "function");
        if (!has_kind(function, VALUE_DICT))
            continue;
        if (!is_given(value_member(r, function, "description")))
            set_member(r, *function, "description", value_unmarked(STR("")));
        if (!is_given(value_member(r, function, "parameters"))) {
            Value schema = value_box(r, VALUE_DICT, (List){ 0 });
            if (schema.kind != VALUE_DICT)
                break;
            set_member(r, schema, "type", value_unmarked(STR("object")));
            set_member(r, schema, "properties", value_box(r, VALUE_DICT, (List){ 0 }));
            set_member(r, *function, "parameters", schema);
        }
    }
}

static void bind_keywords(Render *r, const Json *keywords, Scope *scope)
{
    static const char *const reserved[] = { "messages", "tools", "add_generation_prompt" };
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (json_get(keywords, reserved[i]))
            refuse(r, "'%s' cannot be given as a template argument", reserved[i]);
    for (size_t i = 0; i < json_count(keywords); i++)
        scope_set(r, scope, keywords->members[i].key,
                  value_from_json(r, &keywords->members[i].value));
}

static bool check_shape(Render *r, const ChatRequest *request)
{
    if (!json_is(request->messages, JSON_ARRAY))
        return refuse(r, "messages must be an array, not %s", json_type_name(request->messages));
    if (json_present(request->tools) && !json_is(request->tools, JSON_ARRAY))
        return refuse(r, "tools must be an array, not %s", json_type_name(request->tools));
    if (json_present(request->keywords) && !json_is(request->keywords, JSON_OBJECT))
        return refuse(r, "template arguments must be an object, not %s",
                      json_type_name(request->keywords));
    if (json_count(request->keywords) > MAX_KEYWORDS)
        return refuse(r, "there are %zu template arguments, and the limit is %d",
                      json_count(request->keywords), MAX_KEYWORDS);
    return true;
}

bool conversation_bind(Render *r, const ChatRequest *request, Binding binding, Scope *scope)
{
    if (!check_shape(r, request))
        return false;
    Value messages = value_from_json(r, request->messages);
    if (messages.kind != VALUE_LIST)
        return false;
    for (size_t i = 0; i < messages.list->count && r->status == CHAT_OK; i++)
        prepare_message(r, messages.list->items[i], i, binding.knows_developer);
    match_calls_and_results(r, messages.list);
    for (size_t i = 0; i < messages.list->count && r->status == CHAT_OK; i++) {
        if (request->call_spelling)
            spell_calls(r, &messages.list->items[i], request->call_spelling);
        if (binding.renames_results)
            rename_result(r, &messages.list->items[i]);
    }
    bool continues = request->continue_final_message && tag_final_message(r, messages.list);
    bool opens_turn = request->continue_final_message ? !continues : request->add_generation_prompt;
    Value tools = json_count(request->tools) ? value_from_json(r, request->tools) : value_none();
    if (binding.completes_tools)
        complete_tools(r, tools);

    scope_set(r, scope, STR("messages"), messages);
    scope_set(r, scope, STR("tools"), tools);
    scope_set(r, scope, STR("documents"), value_none());
    scope_set(r, scope, STR("add_generation_prompt"), value_bool(opens_turn));
    scope_set(r, scope, STR("bos_token"), value_string(text_own(r, request->bos_token)));
    scope_set(r, scope, STR("eos_token"), value_string(text_own(r, request->eos_token)));
    bind_keywords(r, request->keywords, scope);
    return continues;
}
