/* Ollama's requests: the conversation of /api/chat, the prompt of /api/generate, and loading. */
#include "net/api/ollama.h"
#include "net/api/openai_fields.h"
#include "net/api/transcript.h"
#include "rt/str.h"
#include "tok/reply/history.h"

#define RENDER_ARENA (512 * MIB) /* address space, as for any chat */

/* ---- Loading ---- */

bool ollama_is_blank(const Json *body, const char *key)
{
    const Json *value = json_get(body, key);
    return !json_present(value) || json_equals(value, "") ||
           (json_is(value, JSON_ARRAY) && !value->count);
}

static bool read_keep_alive(const Json *body, bool *unload, ApiError *error)
{
    const Json *value = json_get(body, "keep_alive");
    return !json_present(value) || ollama_duration_is_zero(json_text(value), unload) ||
           api_refuse(error, "keep_alive",
                      "'keep_alive' must be a number of seconds or a duration such as \"5m\"");
}

static bool chat_only_loads(const Json *body)
{
    return ollama_is_blank(body, "messages");
}

static bool generate_only_loads(const Json *body)
{
    return ollama_is_blank(body, "prompt") && ollama_is_blank(body, "images") &&
           ollama_is_blank(body, "suffix");
}

/* A model is not loaded just to be unloaded, or to be told that keep_alive is malformed. */
ModelNeed ollama_choose_model(const Json *body, bool only_loads, Str *name)
{
    bool unload = false;
    *name = json_text(json_get(body, "model"));
    bool stays = read_keep_alive(body, &unload, &(ApiError){ 0 }) && !unload;
    return only_loads && !stays ? NEED_LISTED : NEED_LOADED;
}

ModelNeed ollama_chat_model(const Json *body, Str *name)
{
    return ollama_choose_model(body, chat_only_loads(body), name);
}

ModelNeed ollama_generate_model(const Json *body, Str *name)
{
    return ollama_choose_model(body, generate_only_loads(body), name);
}

bool ollama_read_envelope(const Incoming *in, bool is_chat, Call *out, ApiError *error)
{
    Str model = { 0 };
    out->reply.stream = true;
    if (!field_string(in->body, "model", &model, error) ||
        !field_bool(in->body, "stream", &out->reply.stream, error) ||
        !read_keep_alive(in->body, &out->unload, error))
        return false;
    OllamaNotes *notes = out->reply.notes = ARENA_NEW(in->keep, OllamaNotes);
    if (!notes || !str_copy(in->keep, model.len ? model : in->served->name, &notes->model))
        return api_no_memory(error);
    notes->is_chat = is_chat;
    return true;
}

static bool answer_load(Call *out)
{
    out->reply.stream = false;
    ollama_write_load(out->reply.notes, out->unload, &out->direct.body);
    return true;
}

static bool finish(const Incoming *in, Request *request, Call *out, ApiError *error)
{
    return field_bool(json_get(in->body, "options"), "receipt", &out->reply.receipt, error) &&
           ollama_apply_num_ctx(in, request, error) &&
           call_set_prompts(out, request, 1, in->scratch, error);
}

/* ---- /api/chat ---- */

static Str standard_role(Str role)
{
    static const Str roles[] = { STR_INIT("system"), STR_INIT("user"), STR_INIT("assistant"),
                                 STR_INIT("tool") };
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        if (str_equal_nocase(role, roles[i]))
            return roles[i];
    }
    return role;
}

static bool read_calls(const Json *message, Transcript *transcript, ApiError *error)
{
    const Json *calls;
    if (!field_of_type(message, "tool_calls", JSON_ARRAY, &calls, error))
        return false;
    for (size_t i = 0; i < json_count(calls); i++) {
        const Json *call = json_at(calls, i), *function = json_get(call, "function");
        const Json *arguments = json_get(function, "arguments");
        Str name, id = { 0 };
        bool readable = !json_present(arguments) || json_is(arguments, JSON_OBJECT) ||
                        json_is(arguments, JSON_STRING);
        if (!readable || !json_to_str(json_get(function, "name"), &name))
            return api_refuse(error, "tool_calls",
                              "each of 'tool_calls' must have a 'function' with a string 'name' "
                              "and an object 'arguments'");
        if (!field_string(call, "id", &id, error))
            return false;
        transcript_add_call(transcript, id, name,
                            json_present(arguments) ? *arguments : json_make_object());
    }
    return true;
}

static bool check_no_images(const Json *object, ApiError *error)
{
    return ollama_is_blank(object, "images") ||
           api_unsupported(error, "images", "'images' is not supported; only text is");
}

static bool read_message(const Json *message, Transcript *transcript, ApiError *error)
{
    static const struct {
        const char *theirs, *ours;
    } members[] = { { "thinking", "reasoning_content" },
                    { "tool_name", "name" },
                    { "tool_call_id", "tool_call_id" } };
    Str role = { 0 }, content = STR("");
    if (!field_string(message, "role", &role, error) ||
        !field_string(message, "content", &content, error) || !check_no_images(message, error))
        return false;
    if (!role.len)
        return api_missing(error, "role");
    transcript_add(transcript, standard_role(role), content);
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        Str text = { 0 };
        if (!field_string(message, members[i].theirs, &text, error))
            return false;
        if (text.len)
            transcript_set(transcript, members[i].ours, text);
    }
    return read_calls(message, transcript, error);
}

static bool read_messages(const Incoming *in, Request *request, ApiError *error)
{
    Transcript transcript = transcript_start(in->scratch);
    const Json *messages;
    Str system = { 0 };
    if (!field_of_type(in->body, "messages", JSON_ARRAY, &messages, error) ||
        !field_string(in->body, "system", &system, error))
        return false;
    if (system.len)
        transcript_add(&transcript, STR("system"), system);
    for (size_t i = 0; i < json_count(messages); i++) {
        if (!read_message(json_at(messages, i), &transcript, error))
            return fail(&error->message, "messages[%zu]: %s", i, error->message.text);
    }
    if (system.len)
        transcript_merge_instructions(&transcript);
    return transcript_finish(&transcript, request, error);
}

bool ollama_read_chat(const Incoming *in, Call *out, ApiError *error)
{
    if (!ollama_read_envelope(in, true, out, error))
        return false;
    if (chat_only_loads(in->body))
        return answer_load(out);
    Request request;
    return check_no_images(in->body, error) &&
           ollama_read_settings(in, ON_OLLAMA_CHAT, &request, error) &&
           read_messages(in, &request, error) &&
           field_of_type(in->body, "tools", JSON_ARRAY, &request.tools, error) &&
           openai_read_tool_choice(in->body, in->scratch, &request, error) &&
           finish(in, &request, out, error);
}

/* ---- /api/generate ---- */

/* Of Go's templates, only "{{ .Prompt }}" is understood. It is another way to say `raw`. */
static bool read_template(const Json *body, bool *raw, ApiError *error)
{
    Str template = { 0 };
    if (!field_string(body, "template", &template, error))
        return false;
    *raw |= template.len > 0;
    return !template.len || str_equal_c(template, "{{ .Prompt }}") ||
           str_equal_c(template, "{{.Prompt}}") ||
           api_unsupported(error, "template",
                           "'template' can only be \"{{ .Prompt }}\"; lay out the prompt yourself "
                           "and send it with 'raw', or serve with --chat-template-file");
}

/* The new turn's ids: as a chat would have them, but with no second BOS. */
static bool encode_turn(const TextModel *model, const Request *request, Arena *mem, Tokens *out,
                        ApiError *error)
{
    const Tokenizer *tok = model->tokenizer;
    if (request->kind == PROMPT_TEXT)
        return tokenizer_encode(tok, request->text, (EncodeOptions){ .parse_control = true }, mem,
                                out, &error->message);
    ChatRequest chat = { .messages = request->messages,
                         .keywords = request->template_arguments,
                         .eos_token = tokenizer_spelling(tok, tokenizer_eos(tok)),
                         .date = model->identity.date,
                         .add_generation_prompt = true };
    ChatPrompt prompt;
    if (!model->chat)
        return fail(&error->message, "%s", model->chat_problem.text);
    return history_render(model->chat, &chat, mem, &prompt, &error->message) == CHAT_OK &&
           tokenizer_encode_marked(tok, prompt.text, prompt.from_template, false, mem, out,
                                   &error->message);
}

static bool join_ids(const Incoming *in, const Json *context, Tokens turn, Request *request,
                     ApiError *error)
{
    Tokens earlier;
    if (!read_token_ids(context, "context", in->served->tokenizer, in->scratch, &earlier, error))
        return false;
    int32_t *ids = ARENA_ARRAY(in->scratch, int32_t, earlier.count + turn.count);
    if (!ids)
        return api_no_memory(error);
    copy_bytes(ids, earlier.ids, earlier.count * sizeof *ids);
    copy_bytes(ids + earlier.count, turn.ids, turn.count * sizeof *ids);
    request->kind = PROMPT_TOKENS;
    request->tokens = ids;
    request->token_count = earlier.count + turn.count;
    return true;
}

/* `context` is the ids that an earlier reply gave, and the request's turn follows them. */
static bool prepend_context(const Incoming *in, Request *request, ApiError *error)
{
    const Json *context, *thinking = json_get(request->template_arguments, "enable_thinking");
    if (!field_of_type(in->body, "context", JSON_ARRAY, &context, error))
        return false;
    if (!json_count(context))
        return true;
    /* Only the answer to a chat is split into reasoning and text. */
    if (ollama_model_thinks(in->served) && (!json_is(thinking, JSON_BOOL) || thinking->boolean))
        return api_unsupported(error, "context",
                               "'context' is not supported while the model thinks; send 'think': "
                               "false, or use /api/chat");
    Arena mem;
    if (!arena_create(&mem, RENDER_ARENA, &error->message))
        return api_no_memory(error);
    Tokens turn;
    bool ok = encode_turn(in->served->model, request, &mem, &turn, error)
                  ? join_ids(in, context, turn, request, error)
                  : api_refuse(error, "prompt", "%s", error->message.text);
    arena_destroy(&mem);
    return ok;
}

static bool is_base_model(const Served *served)
{
    return !served->model->chat && !gguf_has(served->card.file, "tokenizer.chat_template");
}

static bool read_prompt(const Incoming *in, bool raw, Request *request, ApiError *error)
{
    Str prompt = STR(""), system = { 0 };
    if (!field_string(in->body, "prompt", &prompt, error) ||
        !field_string(in->body, "system", &system, error))
        return false;
    if (raw && (system.len || !ollama_is_blank(in->body, "context")))
        return api_refuse(error, "raw", "a raw prompt cannot have 'system' or 'context'");
    if (raw || (is_base_model(in->served) && !system.len)) {
        request->kind = PROMPT_TEXT;
        request->text = prompt;
        return true;
    }
    Transcript transcript = transcript_start(in->scratch);
    if (system.len)
        transcript_add(&transcript, STR("system"), system);
    transcript_add(&transcript, STR("user"), prompt);
    return transcript_finish(&transcript, request, error);
}

bool ollama_read_generate(const Incoming *in, Call *out, ApiError *error)
{
    if (!ollama_read_envelope(in, false, out, error))
        return false;
    if (generate_only_loads(in->body))
        return answer_load(out);
    if (!ollama_is_blank(in->body, "suffix"))
        return api_unsupported(error, "suffix",
                               "'suffix' is not supported; send the model's own fill-in-the-middle "
                               "prompt with 'raw'");
    bool raw = false;
    if (!check_no_images(in->body, error) || !field_bool(in->body, "raw", &raw, error) ||
        !read_template(in->body, &raw, error))
        return false;
    ((OllamaNotes *)out->reply.notes)->with_context = !raw;
    Request request;
    return ollama_read_settings(in, ON_OLLAMA_GENERATE, &request, error) &&
           read_prompt(in, raw, &request, error) && prepend_context(in, &request, error) &&
           finish(in, &request, out, error);
}
