#include "net/api/exchange.h"

#include "rt/format.h"
#include "rt/platform.h"
#include "rt/str.h"

/* A piece ends with the part or event that takes it past PIECE_TARGET. The largest of those is the
 * whole text of one choice, or the scores of the tokens held back for a stop string. */
#define PIECE_TARGET   (64 * KIB)
#define EXCHANGE_ARENA (256 * MIB)

struct Exchange {
    Arena mem; /* holds this struct too */
    const Dialect *dialect;
    Reply reply;
    Buffer piece;
    Job *jobs[MAX_CHOICES];
    Choice choices[MAX_CHOICES];
    size_t complete; /* choices */
    bool started;    /* the reply's opening has been written */
    size_t next_choice, next_part;
    bool failed;
    ApiError error;
};

static bool translate_refusal(const Refusal *refusal, ApiError *error)
{
    static const char *const codes[] = {
        [REFUSAL_INVALID] = "invalid_value",
        [REFUSAL_CONTEXT_LENGTH] = "context_length_exceeded",
        [REFUSAL_NO_TEMPLATE] = "no_chat_template",
        [REFUSAL_BUSY] = "server_busy",
    };
    return api_fail(error, refusal->kind == REFUSAL_BUSY ? HTTP_UNAVAILABLE : HTTP_BAD_REQUEST,
                    refusal->field, codes[refusal->kind], "%s", refusal->error.text);
}

static bool submit(Exchange *exchange, const Call *call, ApiError *error)
{
    Reply *reply = &exchange->reply;
    ASSERT(call->prompt_count * call->reply.n <= MAX_CHOICES);
    reply->options = call->reply;
    /* One seed for the whole call, so that the one which is reported repeats all of it. */
    Sampling sampling = call->prompts[0].sampling;
    sampling_fix_seed(&sampling);
    reply->seed = sampling.seed;

    for (size_t i = 0; i < call->prompt_count; i++) {
        Request request = call->prompts[i];
        request.sampling = sampling;
        request.digest = true;
        for (request.choice = 0; request.choice < call->reply.n; request.choice++) {
            Refusal refusal;
            Job *job = service_submit(reply->served->service, &request, &refusal);
            if (!job)
                return translate_refusal(&refusal, error);
            exchange->jobs[reply->choice_count++] = job;
            /* The other choices need not render and tokenize again. */
            request.kind = PROMPT_TOKENS;
            request.tokens = job_prompt(job).ids;
            request.token_count = job_prompt(job).count;
        }
    }
    return true;
}

static bool read_and_submit(Exchange *exchange, Str body, Arena *scratch, ApiError *error)
{
    Json json;
    Call call;
    if (!json_parse(body, scratch, &json, &error->message))
        return api_fail(error, HTTP_BAD_REQUEST, NULL, "invalid_json", "the body is not JSON: %s",
                        error->message.text);
    return exchange->dialect->read(exchange->reply.served, &json, scratch, &call, error) &&
           submit(exchange, &call, error);
}

static Exchange *create(const Served *served, const Dialect *dialect, Error *err)
{
    Arena mem;
    if (!arena_create(&mem, EXCHANGE_ARENA, err))
        return NULL;
    Exchange *exchange = ARENA_NEW(&mem, Exchange);
    ASSERT(exchange);
    exchange->mem = mem;
    exchange->dialect = dialect;
    exchange->piece = buffer_make(&exchange->mem, SIZE_MAX);
    exchange->reply = (Reply){ .served = served,
                               .choices = exchange->choices,
                               .created = os_wall_seconds(),
                               .json = { .out = &exchange->piece } };
    uint8_t id[sizeof exchange->reply.id / 2];
    os_entropy(id, sizeof id);
    format_hex(exchange->reply.id, id, sizeof id);
    return exchange;
}

Exchange *exchange_start(const Served *served, const Dialect *dialect, Str body, ApiError *error)
{
    Arena scratch = { 0 };
    Exchange *exchange = create(served, dialect, &error->message);
    size_t scratch_size = json_parse_bound(body.len) + call_bound(body.len);
    bool ok = exchange && arena_create(&scratch, scratch_size, &error->message)
                  ? read_and_submit(exchange, body, &scratch, error)
                  : api_no_memory(error);
    arena_destroy(&scratch);
    if (ok)
        return exchange;
    exchange_destroy(exchange);
    return NULL;
}

static void release_jobs(Exchange *exchange)
{
    /* From the back, so that no waiting job is started only to be cancelled. */
    for (size_t i = exchange->reply.choice_count; i-- > 0;)
        job_release(exchange->jobs[i]);
}

void exchange_destroy(Exchange *exchange)
{
    if (!exchange)
        return;
    release_jobs(exchange);
    Arena mem = exchange->mem;
    arena_destroy(&mem);
}

void exchange_abort(Exchange *exchange, const ApiError *error)
{
    if (exchange->failed || exchange->complete == exchange->reply.choice_count)
        return;
    exchange->failed = true;
    exchange->error = *error;
}

/* Adds one event to a choice. False if there was none, or it was an error. */
static bool take_event(Exchange *exchange, size_t index)
{
    Choice *choice = &exchange->choices[index];
    JobEvent event;
    if (choice->summary || !job_poll(exchange->jobs[index], &event))
        return false;
    if (event.kind == EVENT_ERROR) {
        exchange_abort(exchange, &(ApiError){ .status = HTTP_INTERNAL_ERROR,
                                              .code = "generation_failed",
                                              .message = *event.error });
        return false;
    }
    if (event.kind == EVENT_DONE) {
        choice->summary = event.summary;
        exchange->complete++;
        return true;
    }
    if (!choice->text.len)
        choice->text.ptr = event.text.ptr;
    if (!choice->token_count)
        choice->tokens = event.tokens;
    choice->text.len += event.text.len;
    choice->token_count += event.token_count;
    return true;
}

static bool piece_has_room(const Exchange *exchange)
{
    return exchange->piece.len < PIECE_TARGET && !exchange->piece.overflow;
}

static void stream_events(Exchange *exchange, size_t index)
{
    Choice *choice = &exchange->choices[index];
    while (piece_has_room(exchange) && take_event(exchange, index)) {
        if (choice->summary || choice->text_sent < choice->text.len ||
            exchange->reply.options.logprobs)
            exchange->dialect->stream_delta(&exchange->reply, index);
        choice->text_sent = choice->text.len;
        choice->tokens_sent = choice->token_count;
    }
}

static PieceKind next_of_stream(Exchange *exchange, bool keep_alive)
{
    const Dialect *dialect = exchange->dialect;
    Reply *reply = &exchange->reply;
    if (!exchange->started) {
        exchange->started = true;
        if (dialect->stream_start)
            dialect->stream_start(reply);
        return PIECE_MORE;
    }
    for (size_t i = 0; i < reply->choice_count && !exchange->failed; i++)
        stream_events(exchange, i);
    if (exchange->failed) {
        dialect->stream_error(reply, &exchange->error);
        return PIECE_LAST;
    }
    if (exchange->complete == reply->choice_count) {
        dialect->stream_end(reply);
        return PIECE_LAST;
    }
    if (keep_alive && !exchange->piece.len) {
        size_t unfinished = 0;
        while (exchange->choices[unfinished].summary)
            unfinished++;
        dialect->stream_delta(reply, unfinished);
    }
    return exchange->piece.len ? PIECE_MORE : PIECE_NONE;
}

static PieceKind next_of_whole(Exchange *exchange)
{
    const Dialect *dialect = exchange->dialect;
    Reply *reply = &exchange->reply;
    for (size_t i = 0; i < reply->choice_count;) {
        if (!take_event(exchange, i))
            i++;
    }
    if (exchange->failed)
        return PIECE_ERROR;
    if (exchange->complete < reply->choice_count)
        return PIECE_NONE;

    if (!exchange->started)
        dialect->write_start(reply);
    exchange->started = true;
    while (exchange->next_choice < reply->choice_count) {
        if (!piece_has_room(exchange))
            return PIECE_MORE;
        if (!dialect->write_part(reply, exchange->next_choice, exchange->next_part++)) {
            exchange->next_choice++;
            exchange->next_part = 0;
        }
    }
    dialect->write_end(reply);
    buffer_append_byte(&exchange->piece, '\n');
    return PIECE_LAST;
}

PieceKind exchange_next(Exchange *exchange, bool keep_alive, Str *piece)
{
    buffer_clear(&exchange->piece);
    PieceKind kind = exchange_is_stream(exchange) ? next_of_stream(exchange, keep_alive)
                                                  : next_of_whole(exchange);
    *piece = buffer_str(&exchange->piece);
    if (!exchange->piece.overflow)
        return kind;
    exchange->failed = !api_no_memory(&exchange->error);
    return PIECE_ERROR;
}

bool exchange_is_stream(const Exchange *exchange)
{
    return exchange->reply.options.stream;
}

const char *exchange_content_type(const Exchange *exchange)
{
    return exchange_is_stream(exchange) ? exchange->dialect->stream_type : JSON_TYPE;
}

const ApiError *exchange_error(const Exchange *exchange)
{
    return exchange->failed ? &exchange->error : NULL;
}

void exchange_describe(const Exchange *exchange, Buffer *out)
{
    const Reply *reply = &exchange->reply;
    buffer_printf(out, " id=%s seed=%llu", reply->id, (unsigned long long)reply->seed);
    if (exchange->complete < reply->choice_count)
        return;
    Usage usage = reply_usage(reply);
    buffer_printf(out, " prompt=%zu cached=%zu completion=%zu", usage.prompt, usage.cached,
                  usage.completion);
    if (reply->choice_count > 1) {
        buffer_printf(out, " choices=%zu", reply->choice_count);
        return;
    }
    const Summary *summary = reply->choices[0].summary;
    char digest[SHA256_HEX_SIZE];
    format_hex(digest, summary->digest, SHA256_BYTES);
    buffer_printf(out, " prefill_ms=%llu decode_ms=%llu digest=%s",
                  (unsigned long long)(summary->prefill_ns / NS_PER_MS),
                  (unsigned long long)(summary->decode_ns / NS_PER_MS), digest);
}
