/* /v1/completions */
#include "net/api/openai_fields.h"
#include "net/api/openai_reply.h"
#include "rt/str.h"
#include "rt/utf8.h"

#define ID_PREFIX "cmpl"
#define OBJECT    "text_completion"

enum {
    TOKEN_NAME_SIZE = 1024,
    /* A stream writes all of a prompt's scores at once, at some 30 bytes each. */
    MAX_STREAMED_SCORES = 1 << 17,
};

/* What one choice repeats of its prompt: nothing, without `echo`. */
typedef struct {
    Str text;
    size_t characters;
    bool pending; /* it has yet to be written */
    /* The tokens so far account for `matched` bytes. The first counted_bytes of those are whole
     * characters, counted_characters of them. */
    size_t matched, counted_bytes, counted_characters;
} Echo;

/* ---- The request ---- */

static bool keep_prompt(const Incoming *in, const Request *request, Str *out, ApiError *error)
{
    if (request->kind == PROMPT_TEXT)
        return str_copy(in->keep, request->text, out) || api_no_memory(error);
    /* One that is too long is refused later, with the usual error. */
    size_t count = MIN(request->token_count, in->served->context);
    return tokenizer_decode(in->served->tokenizer, request->tokens, count, true, in->keep, out,
                            &error->message) ||
           api_refuse(error, "prompt", "'prompt' cannot be echoed: %s", error->message.text);
}

static bool check_streamed_scores(const Served *served, const Request *request, ApiError *error)
{
    size_t tokens;
    Refusal refusal;
    if (!service_check(served->service, request, &tokens, &refusal))
        return api_refusal(&refusal, error);
    size_t scores = tokens * (size_t)(request->logprobs + 1);
    return scores <= MAX_STREAMED_SCORES ||
           api_refuse(error, "stream",
                      "the echoed prompt has %zu scores, and 'stream' takes %d; ask without it",
                      scores, MAX_STREAMED_SCORES);
}

static bool prepare_echoes(const Incoming *in, Call *call, Echo *echoes, ApiError *error)
{
    size_t n = call->reply.n;
    for (size_t i = 0; i < call->prompt_count; i++) {
        Request *request = &call->prompts[i];
        Echo echo = { .pending = true };
        request->score_prompt = call->reply.logprobs;
        if (!keep_prompt(in, request, &echo.text, error) ||
            (call->reply.stream && request->score_prompt &&
             !check_streamed_scores(in->served, request, error)))
            return false;
        echo.characters = utf8_count(echo.text);
        for (size_t choice = i * n; choice < (i + 1) * n; choice++)
            echoes[choice] = echo;
    }
    return true;
}

static bool read_logprobs(const Json *body, Request *request, ApiError *error)
{
    /* Clients that share code with chat send false here. */
    const Json *logprobs = json_get(body, "logprobs");
    return (json_is(logprobs, JSON_BOOL) && !logprobs->boolean) ||
           field_integer(body, "logprobs", 0, LOGPROBS_MAX, &request->logprobs, error);
}

static bool read_completions(const Incoming *in, Call *out, ApiError *error)
{
    Request request;
    bool echo = false;
    if (!openai_read_settings(in, ON_COMPLETIONS, &request, &out->reply, error) ||
        !read_logprobs(in->body, &request, error) || !field_bool(in->body, "echo", &echo, error) ||
        !openai_read_prompts(in, &request, out, error))
        return false;
    out->reply.notes = ARENA_ARRAY(in->keep, Echo, out->prompt_count * out->reply.n);
    if (!out->reply.notes)
        return api_no_memory(error);
    return !echo || prepare_echoes(in, out, out->reply.notes, error);
}

/* ---- Offsets, in characters ---- */

/* Where a token starts in the prompt's text. Tokens come in order. The text lacks a BOS and a space
 * that the tokenizer added, and has white space that a control token swallowed. */
static size_t prompt_offset(Echo *echo, Str piece)
{
    size_t start = echo->matched;
    while (start < echo->text.len && ascii_is_space(echo->text.ptr[start]) &&
           !str_starts_with(str_skip(echo->text, start), piece))
        start++;
    Str rest = str_skip(echo->text, start);
    if (!str_starts_with(rest, piece))
        (void)!str_take_prefix(&piece, STR(" "));
    if (piece.len && str_starts_with(rest, piece))
        echo->matched = start + piece.len;
    else
        start = echo->matched;
    while (echo->counted_bytes < start) {
        size_t len = utf8_decode(str_skip(echo->text, echo->counted_bytes)).len;
        if (echo->counted_bytes + len > start)
            break;
        echo->counted_bytes += len;
        echo->counted_characters++;
    }
    return echo->counted_characters;
}

/* Offsets never go back, so each byte is counted once. */
static size_t answer_offset(Choice *choice, size_t byte_offset)
{
    byte_offset = MIN(byte_offset, choice->text.len);
    choice->counted_characters +=
        utf8_count(str_slice(choice->text, choice->counted_bytes, byte_offset));
    choice->counted_bytes = byte_offset;
    return choice->counted_characters;
}

/* ---- Log-probabilities ---- */

typedef enum { TOKENS, TOKEN_LOGPROBS, TOP_LOGPROBS, TEXT_OFFSET, COLUMN_COUNT } Column;

static const char *const column_keys[COLUMN_COUNT] = { "tokens", "token_logprobs", "top_logprobs",
                                                       "text_offset" };

/* What one choice, or one chunk of it, has to say: perhaps the prompt, then the unsent answer. */
typedef struct {
    Choice *choice;
    Echo *echo;
    bool echoes;
    size_t prompt_rows, rows;
} Table;

static Table table_of(Reply *reply, size_t index)
{
    Choice *choice = &reply->choices[index];
    Table table = { .choice = choice, .echo = (Echo *)reply->options.notes + index };
    /* A keep-alive can come before the scores are in. */
    table.echoes =
        table.echo->pending && (choice->summary || choice->token_count || choice->text.len);
    table.prompt_rows = table.echoes ? job_prompt(choice->job).count : 0;
    table.rows = table.prompt_rows + choice->token_count - choice->tokens_sent;
    return table;
}

/* Names serve as keys here, so part of a character is spelled "bytes:\xe2\x80", as OpenAI does. */
static Str token_name(const Tokenizer *tok, int32_t id, char storage[TOKEN_NAME_SIZE])
{
    Str text = openai_token_text(tok, id);
    if (utf8_is_valid(text))
        return text;
    Buffer name = buffer_fixed(storage, TOKEN_NAME_SIZE);
    buffer_append_c(&name, "bytes:");
    for (size_t i = 0; i < text.len; i++)
        buffer_printf(&name, "\\x%02x", text.ptr[i]);
    return name.overflow ? text : buffer_str(&name);
}

/* The likeliest tokens, then the chosen one. Of tokens with the same text, the likeliest stays. */
static void write_top_logprobs(JsonWriter *w, const Tokenizer *tok, const OutputToken *token)
{
    char storage[TOKEN_NAME_SIZE];
    json_begin_object(w);
    for (size_t i = 0; i <= token->top_count; i++) {
        TokenScore score = i < token->top_count ? token->top[i] : token->score;
        Str text = openai_token_text(tok, score.id);
        size_t first = 0;
        while (first < i && !str_equal(text, openai_token_text(tok, token->top[first].id)))
            first++;
        if (first == i) {
            json_write_key_str(w, token_name(tok, score.id, storage));
            openai_write_logprob(w, score.logprob);
        }
    }
    json_end_object(w);
}

static void write_cell(Reply *reply, const Table *table, Column column, size_t row)
{
    JsonWriter *w = &reply->json;
    const Tokenizer *tok = reply->served->tokenizer;
    Choice *choice = table->choice;
    bool in_prompt = row < table->prompt_rows;
    const OutputToken *token =
        in_prompt ? &job_prompt_scores(choice->job)[row]
                  : &choice->tokens[choice->tokens_sent + row - table->prompt_rows];
    char storage[TOKEN_NAME_SIZE];
    if (column == TOKENS)
        json_write_string(w, token_name(tok, token->score.id, storage));
    else if (column == TEXT_OFFSET && in_prompt)
        json_write_u64(w, prompt_offset(table->echo, openai_token_text(tok, token->score.id)));
    else if (column == TEXT_OFFSET)
        json_write_u64(w, table->echo->characters + answer_offset(choice, token->text_offset));
    else if (in_prompt && row == 0)
        json_write_null(w);
    else if (column == TOKEN_LOGPROBS)
        openai_write_logprob(w, token->score.logprob);
    else
        write_top_logprobs(w, tok, token);
}

/* One part of "logprobs"; returns whether more follow. Each column takes a part for every row, and
 * one to close it. */
static bool put_logprobs(Reply *reply, const Table *table, size_t part)
{
    JsonWriter *w = &reply->json;
    if (!reply->options.logprobs) {
        put_text(w, "logprobs", NULL);
        return false;
    }
    size_t row = part % (table->rows + 1);
    Column column = (Column)(part / (table->rows + 1));
    if (part == 0)
        open_object(w, "logprobs");
    if (column >= COLUMN_COUNT) {
        json_end_object(w);
        return false;
    }
    if (row == 0)
        open_array(w, column_keys[column]);
    if (row < table->rows)
        write_cell(reply, table, column, row);
    else
        json_end_array(w);
    return true;
}

/* ---- The reply ---- */

static void write_start(Reply *reply)
{
    openai_open_reply(reply, ID_PREFIX, OBJECT);
}

static bool write_part(Reply *reply, size_t index, size_t part)
{
    Table table = table_of(reply, index);
    if (part == 0) {
        openai_open_choice(&reply->json, index);
        put_str(&reply->json, "text", table.echoes ? table.echo->text : STR(""));
        extend_string(&reply->json, str_skip(table.choice->text, table.choice->text_sent));
    }
    if (put_logprobs(reply, &table, part))
        return true;
    table.echo->pending &= !table.echoes;
    openai_close_choice(&reply->json, table.choice, NULL);
    return false;
}

static void stream_delta(Reply *reply, size_t index)
{
    openai_open_chunk(reply, ID_PREFIX, OBJECT);
    for (size_t part = 0; write_part(reply, index, part);)
        part++;
    openai_close_chunk(reply, reply->choices[index].summary != NULL);
}

static void stream_end(Reply *reply)
{
    openai_end_stream(reply, ID_PREFIX, OBJECT);
}

const Dialect openai_completions = {
    .read = read_completions,
    .write_start = write_start,
    .write_part = write_part,
    .write_end = openai_close_reply,
    .stream_type = SSE_TYPE,
    .stream_delta = stream_delta,
    .stream_end = stream_end,
    .stream_error = openai_stream_error,
};
