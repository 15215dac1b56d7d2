/* The tokenizer and the template by themselves. One reply has both vLLM's keys and
 * llama-server's. */
#include "net/api/model_facts.h"
#include "net/api/openai_fields.h"
#include "net/api/openai_reply.h"
#include "net/api/routes.h"
#include "rt/utf8.h"
#include "tok/reply/history.h"

#define TEXT_MAX   (4 * MIB) /* tokenizing takes some 40 bytes for each of the text's */
#define REPLY_MAX  (64 * MIB)
#define WORK_ARENA (512 * MIB) /* address space, for rendering and then encoding */

typedef bool Work(const Incoming *in, Arena *mem, JsonWriter *w, ApiError *error);

/* The work writes the members of the reply. */
static bool reply_with(Work *work, const Incoming *in, Call *out, ApiError *error)
{
    Arena mem;
    if (!arena_create(&mem, WORK_ARENA, &error->message))
        return api_no_memory(error);
    JsonWriter w = { .out = &out->direct.body };
    w.out->limit = MIN(w.out->limit, REPLY_MAX);
    json_begin_object(&w);
    bool ok = work(in, &mem, &w, error);
    json_end_object(&w);
    buffer_append_byte(w.out, '\n');
    arena_destroy(&mem);
    return ok && (!w.out->overflow ||
                  api_refuse(error, NULL, "the reply would be over %zu bytes", REPLY_MAX));
}

/* Unlike a chat, this can close the last message or leave out the assistant's header. */
static bool render(const Incoming *in, Arena *mem, ChatPrompt *out, ApiError *error)
{
    const TextModel *model = in->served->model;
    const Tokenizer *tok = model->tokenizer;
    Request request = in->served->defaults;
    if (!openai_read_conversation(in->body, in->scratch, &request, error))
        return false;
    if (json_present(json_get(in->body, "chat_template")))
        return api_unsupported(error, "chat_template", "'chat_template' is not supported");
    if (!model->chat)
        return api_refusal(
            &(Refusal){ REFUSAL_NO_TEMPLATE, "messages", .error = model->chat_problem }, error);
    bool switched = json_present(json_get(in->body, "add_generation_prompt"));
    ChatRequest chat = { request.messages,
                         request.tools,
                         request.template_arguments,
                         tokenizer_spelling(tok, tokenizer_bos(tok)),
                         tokenizer_spelling(tok, tokenizer_eos(tok)),
                         model->identity.date,
                         .add_generation_prompt = true,
                         .continue_final_message = request_continues(&request) && !switched };
    if (!field_bool(in->body, "add_generation_prompt", &chat.add_generation_prompt, error) ||
        !field_bool(in->body, "continue_final_message", &chat.continue_final_message, error))
        return false;
    chat.add_generation_prompt &= !chat.continue_final_message;
    return history_render(model->chat, &chat, mem, out, &error->message) == CHAT_OK ||
           api_refuse(error, "messages", "%s", error->message.text);
}

static bool apply_template(const Incoming *in, Arena *mem, JsonWriter *w, ApiError *error)
{
    ChatPrompt prompt = { 0 };
    if (!render(in, mem, &prompt, error))
        return false;
    put_str(w, "prompt", prompt.text);
    return true;
}

static const char *source_key(const Json *body)
{
    if (json_present(json_get(body, "messages")))
        return "messages";
    return json_present(json_get(body, "content")) ? "content" : "prompt";
}

/* vLLM adds BOS unless told not to; llama-server, whose key is `content`, only if told to. */
static bool encode(const Incoming *in, Arena *mem, Tokens *out, ApiError *error)
{
    const Json *body = in->body;
    const char *key = source_key(body);
    if (!json_present(json_get(body, key)))
        return api_fail(error, HTTP_BAD_REQUEST, key, "missing_required_parameter",
                        "one of 'prompt', 'content' and 'messages' is needed");
    ChatPrompt source = { 0 };
    bool is_chat = json_present(json_get(body, "messages"));
    EncodeOptions options = { .add_special = is_chat || !json_present(json_get(body, "content")),
                              .parse_control = true };
    if (!field_bool(body, "add_special", &options.add_special, error) ||
        !field_bool(body, "add_special_tokens", &options.add_special, error) ||
        !field_bool(body, "parse_special", &options.parse_control, error) ||
        !(is_chat ? render(in, mem, &source, error) : field_string(body, key, &source.text, error)))
        return false;
    if (source.text.len > TEXT_MAX)
        return api_refuse(error, key, "'%s' has %zu bytes, over the limit of %zu", key,
                          source.text.len, TEXT_MAX);
    const Tokenizer *tok = in->served->tokenizer;
    Error *err = &error->message;
    bool ok = is_chat && options.parse_control
                  ? tokenizer_encode_marked(tok, source.text, source.from_template,
                                            options.add_special, mem, out, err)
                  : tokenizer_encode(tok, source.text, options, mem, out, err);
    return ok || api_refuse(error, key, "%s", err->text);
}

static void write_piece(JsonWriter *w, const Tokenizer *tok, int32_t id)
{
    Str piece = openai_token_text(tok, id);
    json_begin_object(w);
    put_count(w, "id", (uint64_t)id);
    json_write_key(w, "piece");
    if (utf8_is_valid(piece))
        json_write_string(w, piece);
    else
        openai_write_bytes(w, piece);
    json_end_object(w);
}

static bool tokenize(const Incoming *in, Arena *mem, JsonWriter *w, ApiError *error)
{
    const Tokenizer *tok = in->served->tokenizer;
    bool pieces = false, spellings = false;
    Tokens tokens;
    if (!field_bool(in->body, "with_pieces", &pieces, error) ||
        !field_bool(in->body, "return_token_strs", &spellings, error) ||
        !encode(in, mem, &tokens, error))
        return false;
    put_count(w, "count", tokens.count);
    put_count(w, "max_model_len", in->served->context);
    open_array(w, "tokens");
    for (size_t i = 0; i < tokens.count; i++) {
        if (pieces)
            write_piece(w, tok, tokens.ids[i]);
        else
            json_write_i64(w, tokens.ids[i]);
    }
    json_end_array(w);
    if (spellings) {
        open_array(w, "token_strs");
        for (size_t i = 0; i < tokens.count; i++)
            json_write_string(w, tokenizer_spelling(tok, tokens.ids[i]));
        json_end_array(w);
    }
    return true;
}

/* vLLM's `prompt` undoes the space that SentencePiece adds; llama-server's `content` keeps it. */
static bool detokenize(const Incoming *in, Arena *mem, JsonWriter *w, ApiError *error)
{
    const Tokenizer *tok = in->served->tokenizer;
    const Json *given;
    Tokens tokens;
    if (!field_of_type(in->body, "tokens", JSON_ARRAY, &given, error))
        return false;
    if (!given)
        return api_missing(error, "tokens");
    if (!read_token_ids(given, "tokens", tok, mem, &tokens, error))
        return false;
    Buffer joined = buffer_make(mem, REPLY_MAX / 2);
    for (size_t i = 0; i < tokens.count; i++)
        buffer_append(&joined, openai_token_text(tok, tokens.ids[i]));
    if (joined.overflow)
        return api_refuse(error, "tokens", "'tokens' make over %zu bytes", joined.limit);
    Str text;
    if (!tokenizer_decode(tok, tokens.ids, tokens.count, true, mem, &text, &error->message))
        return api_refuse(error, "tokens", "'tokens': %s", error->message.text);
    put_str(w, "prompt", text);
    put_str(w, "content", buffer_str(&joined));
    return true;
}

static bool read_tokenize(const Incoming *in, Call *out, ApiError *error)
{
    return reply_with(tokenize, in, out, error);
}

static bool read_detokenize(const Incoming *in, Call *out, ApiError *error)
{
    return reply_with(detokenize, in, out, error);
}

static bool read_apply_template(const Incoming *in, Call *out, ApiError *error)
{
    return reply_with(apply_template, in, out, error);
}

static const Dialect tokenizing = { .read = read_tokenize };
static const Dialect detokenizing = { .read = read_detokenize };
static const Dialect templating = { .read = read_apply_template };

const Route tokenizer_routes[] = {
    { "/tokenize", openai_write_error, .dialect = &tokenizing },
    { "/detokenize", openai_write_error, .dialect = &detokenizing },
    { "/apply-template", openai_write_error, .dialect = &templating },
    { "/tokenizer_info", openai_write_error, .answer = answer_tokenizer_info,
      .content_type = JSON_TYPE },
    { "/props", openai_write_error, .answer = answer_props, .content_type = JSON_TYPE },
    { 0 },
};
