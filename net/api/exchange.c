#include "net/api/exchange.h"

#include "int/audit/recorder.h"
#include "int/encode/passages.h"
#include "net/api/fields.h"
#include "net/models/store.h"
#include "rt/format.h"
#include "rt/platform.h"
#include "rt/str.h"

/* A piece ends with the part or event that takes it past PIECE_TARGET. The largest of those is the
 * whole text of one choice, or the scores of the tokens held back for a stop string. */
#define PIECE_TARGET   (64 * KIB)
#define EXCHANGE_ARENA (256 * MIB)
/* Of a body's tree. Without this, 16 MiB of "0," would take 16 times that, and as much again as
 * the dialect's copy. */
#define MAX_PARSED_BYTES (64 * MIB)

/* A long prompt gets a line in the log whenever either has passed. */
#define PROGRESS_NS (10 * NS_PER_SECOND)
enum { PROGRESS_TOKENS = 8192 };

enum { MAX_LOOKUPS = 4 }; /* of a model whose file keeps being replaced */

struct Exchange {
    Arena mem; /* holds this struct too */
    const char *path;
    Str tail, query;
    const Dialect *dialect;
    ModelStore *store;
    const Catalog *catalog;
    Claim claim;
    size_t lookups;
    uint64_t parked_at; /* 0 unless it waits for its model */
    uint64_t first_token_ns;
    struct {
        uint64_t ns; /* 0 until a job has begun */
        size_t done;
    } progress; /* at the last line of it */
    Reply reply;
    Buffer piece;
    Call call; /* its direct reply, if there are no choices */
    Job *jobs[MAX_CHOICES];
    Choice choices[MAX_CHOICES];
    size_t complete; /* choices */
    bool started;    /* the reply's opening has been written */
    size_t next_choice, next_part;
    bool failed;
    ApiError error;
};

static bool submit(Exchange *exchange, const Call *call, ApiError *error)
{
    Reply *reply = &exchange->reply;
    ASSERT(call->prompt_count * call->reply.n <= MAX_CHOICES);
    reply->options = call->reply;
    /* One seed for the whole call, so that the one which is reported repeats all of it. */
    Sampling sampling = call->prompts[0].sampling;
    sampling_fix_seed(&sampling);
    reply->seed = sampling.seed;
    ReceiptLabel label = { .id = str_from_c(reply->id),
                           .model = reply->served->name,
                           .route = str_from_c(exchange->path),
                           .time = reply->created,
                           .max_bytes = RECORD_MAX_BYTES / (call->prompt_count * call->reply.n),
                           .kept = call->reply.receipt };
    bool recorded = label.kept || recorder_has_log(store_recorder(exchange->store));

    for (size_t i = 0; i < call->prompt_count; i++) {
        Request request = call->prompts[i];
        request.sampling = sampling;
        request.digest = true;
        request.receipt = recorded ? &label : NULL;
        label.index = reply->choice_count;
        Refusal refusal;
        if (!service_submit_choices(reply->served->service, &request, call->reply.n,
                                    exchange->jobs + reply->choice_count, &refusal))
            return api_refusal(&refusal, error);
        for (size_t n = 0; n < call->reply.n; n++, reply->choice_count++)
            exchange->choices[reply->choice_count].job = exchange->jobs[reply->choice_count];
    }
    return true;
}

/* Makes the claim, unless one that was granted or refused is there from before the wait. */
static bool claim_model(Exchange *exchange, ApiError *error)
{
    Claim *claim = &exchange->claim;
    ClaimState state = atomic_load(&claim->state);
    if (state == CLAIM_NONE)
        state = store_claim(exchange->catalog, exchange->reply.served, claim);
    if (state == CLAIM_REFUSED)
        *error = claim->error;
    else if (state != CLAIM_GRANTED)
        exchange->parked_at = os_monotonic_ns();
    return state == CLAIM_GRANTED;
}

/* A model is not loaded, and others unloaded for it, just to refuse. */
static bool check_kind(const Dialect *dialect, const Served *served, ApiError *error)
{
    Pooling pooling = pooling_of_file(served->card.file);
    Refusal refusal;
    if ((!dialect->encoder_kind && !dialect->stream_type) ||
        passages_check_kind(pooling, dialect->encoder_kind, &refusal))
        return true;
    error_set(&refusal.error, "%s; '%.*s' is for %s", refusal.error.text, STR_ARG(served->name),
              pooling == POOLING_RANK ? "/v1/rerank"
              : pooling               ? "/v1/embeddings and /api/embed"
                                      : "chats and completions");
    return api_refusal(&refusal, error);
}

/* False if the request is refused, or parked. */
static bool choose_model(Exchange *exchange, const Json *body, ApiError *error)
{
    const Dialect *dialect = exchange->dialect;
    const Json *model;
    if (!field_of_type(body, "model", JSON_STRING, &model, error))
        return false;
    Str name = json_text(model);
    ModelNeed need = dialect->choose_model ? dialect->choose_model(body, &name) : NEED_LOADED;
    if (need == NEED_NO_MODEL)
        return true;
    exchange->reply.served = catalog_find(exchange->catalog, name, error);
    if (!exchange->reply.served)
        return need == NEED_LOADED_IF_ANY;
    return need == NEED_LISTED ||
           ((need != NEED_LOADED || check_kind(dialect, exchange->reply.served, error)) &&
            claim_model(exchange, error));
}

static bool parse_body(Str body, Arena *tree, Json *json, ApiError *error)
{
    if (json_parse(body, tree, json, &error->message))
        return json_is(json, JSON_OBJECT) ||
               api_refuse(error, NULL, "the body must be a JSON object, not %s",
                          json_type_name(json));
    if (str_starts_with(str_from_c(error->message.text), STR("invalid JSON")))
        return api_fail(error, HTTP_BAD_REQUEST, NULL, "invalid_json", "the body is not JSON: %s",
                        error->message.text);
    return api_fail(error, HTTP_CONTENT_TOO_LARGE, NULL, "too_many_values",
                    "the body has too many JSON values: parsed, it is over the limit of %zu bytes",
                    MAX_PARSED_BYTES);
}

static bool read_and_submit(Exchange *exchange, Str body, const Json *json, Arena *scratch,
                            ApiError *error)
{
    if (!choose_model(exchange, json, error))
        return false;
    Incoming in = { .catalog = exchange->catalog,
                    .served = exchange->reply.served,
                    .body = json,
                    .scratch = scratch,
                    .keep = &exchange->mem,
                    .body_text = body,
                    .tail = exchange->tail,
                    .query = exchange->query };
    Call *call = &exchange->call;
    *call = call_start(in.keep);
    if (!exchange->dialect->read(&in, call, error))
        return false;
    if (call->direct.body.overflow)
        return api_no_memory(error);
    if (call->unload && in.served)
        store_ask_unload(in.catalog, in.served);
    return !call->prompt_count || (field_bool(json, "receipt", &call->reply.receipt, error) &&
                                   submit(exchange, call, error));
}

Exchange *exchange_create(ModelStore *store, const Route *route, Str tail, Str query,
                          uint64_t arrived_ns)
{
    Arena mem;
    if (!arena_create(&mem, EXCHANGE_ARENA, &(Error){ 0 }))
        return NULL;
    Exchange *exchange = ARENA_NEW(&mem, Exchange);
    ASSERT(exchange);
    exchange->mem = mem;
    exchange->path = route->path;
    ASSERT(str_copy(&exchange->mem, tail, &exchange->tail) &&
           str_copy(&exchange->mem, query, &exchange->query));
    exchange->dialect = route->dialect;
    exchange->store = store;
    exchange->piece = buffer_make(&exchange->mem, SIZE_MAX);
    exchange->reply = (Reply){ .started_ns = arrived_ns,
                               .choices = exchange->choices,
                               .created = os_wall_seconds(),
                               .json = { .out = &exchange->piece } };
    uint8_t id[sizeof exchange->reply.id / 2];
    os_entropy(id, sizeof id);
    format_hex(exchange->reply.id, id, sizeof id);
    return exchange;
}

static void let_model_go(Exchange *exchange)
{
    /* From the back, so that no waiting job is started only to be cancelled. */
    while (exchange->reply.choice_count)
        job_release(exchange->jobs[--exchange->reply.choice_count]);
    store_drop_claim(exchange->catalog, &exchange->claim);
}

/* After a wait the catalog is kept, so that the name means the model that was waited for. */
static bool take_catalog(Exchange *exchange, ApiError *error)
{
    if (exchange->parked_at)
        exchange->reply.load_ns += os_monotonic_ns() - exchange->parked_at;
    exchange->parked_at = 0;
    if (exchange->catalog && atomic_load(&exchange->claim.state) != CLAIM_STALE)
        return true;
    let_model_go(exchange);
    store_return_catalog(exchange->catalog);
    exchange->catalog = store_borrow_catalog(exchange->store);
    exchange->reply.served = NULL;
    return ++exchange->lookups <= MAX_LOOKUPS ||
           api_fail(error, HTTP_UNAVAILABLE, "model", "model_loading",
                    "the model's file keeps changing; try again once it has been written");
}

void exchange_start(Exchange *exchange, Str body)
{
    ApiError *error = &exchange->error;
    if (!body.len && exchange->dialect->body_is_optional)
        body = STR("{}");
    Arena tree = { 0 }, scratch = { 0 };
    bool has_room =
        arena_create(&tree, MIN(json_parse_bound(body.len), MAX_PARSED_BYTES), &error->message) &&
        arena_create(&scratch, json_parse_bound(body.len) + call_bound(body.len), &error->message);
    Json json;
    bool ok = take_catalog(exchange, error) && (has_room || api_no_memory(error)) &&
              parse_body(body, &tree, &json, error) &&
              read_and_submit(exchange, body, &json, &scratch, error);
    arena_destroy(&tree);
    arena_destroy(&scratch);
    if (exchange->parked_at)
        return;
    exchange->failed = !ok;
    if (!ok || !exchange->reply.choice_count)
        let_model_go(exchange);
}

ExchangeStage exchange_stage(const Exchange *exchange)
{
    if (!exchange->parked_at)
        return EXCHANGE_STARTED;
    return atomic_load(&exchange->claim.state) == CLAIM_WAITING ? EXCHANGE_PARKED
                                                                : EXCHANGE_RESTART;
}

void exchange_destroy(Exchange *exchange)
{
    if (!exchange)
        return;
    let_model_go(exchange);
    store_return_catalog(exchange->catalog);
    Arena mem = exchange->mem;
    arena_destroy(&mem);
}

void exchange_abort(Exchange *exchange, const ApiError *error)
{
    if (exchange->parked_at)
        let_model_go(exchange);
    else if (exchange->failed || exchange->complete == exchange->reply.choice_count)
        return;
    exchange->parked_at = 0;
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
        ApiError error;
        api_refusal(&(Refusal){ event.cause, .error = *event.error }, &error);
        if (event.cause == REFUSAL_INVALID)
            error.code = "generation_failed";
        if (event.cause == REFUSAL_UNREADABLE)
            print_err("error: %s\n", event.error->text);
        exchange_abort(exchange, &error);
        return false;
    }
    if (!exchange->first_token_ns && (event.kind == EVENT_TEXT || event.summary->completion_tokens))
        exchange->first_token_ns = os_monotonic_ns();
    choice->parts = job_parts(exchange->jobs[index]);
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
        Choice preview = *choice;
        if (choice->summary || choice_next_step(&preview, &(PartStep){ 0 }) ||
            exchange->reply.options.logprobs)
            exchange->dialect->stream_delta(&exchange->reply, index);
        while (choice_next_step(choice, &(PartStep){ 0 }))
            continue; /* for a dialect that sends the raw text */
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

/* Answers that were admitted before the log failed must not go on either. */
static void stop_if_unrecorded(Exchange *exchange)
{
    if (recorder_state(store_recorder(exchange->store), 0).failing)
        exchange_abort(
            exchange,
            &(ApiError){
                .status = HTTP_UNAVAILABLE,
                .code = UNRECORDED_CODE,
                .message = { "the answer was stopped, because the audit log cannot be written" } });
}

/* The choices of one prompt share its work. */
static void log_progress(Exchange *exchange)
{
    const Reply *reply = &exchange->reply;
    size_t done = 0, total = 0;
    bool begun = false;
    for (size_t i = 0; i < reply->choice_count; i += reply->options.n) {
        size_t own = 0;
        begun |= job_progress(exchange->jobs[i], &own);
        total += job_prompt(exchange->jobs[i]).count;
        done += reply->choices[i].summary ? job_prompt(exchange->jobs[i]).count : own;
    }
    if (!begun || done + reply->choice_count >= total)
        return;
    uint64_t now = os_monotonic_ns();
    bool is_due = exchange->progress.ns ? done >= exchange->progress.done + PROGRESS_TOKENS ||
                                              (done > exchange->progress.done &&
                                               now - exchange->progress.ns >= PROGRESS_NS)
                                        : total - done >= PROGRESS_TOKENS;
    if (is_due)
        print_err("prefill id=%s done=%zu prompt=%zu percent=%zu\n", reply->id, done, total,
                  done * 100 / total);
    if (is_due || !exchange->progress.ns) {
        exchange->progress.ns = now;
        exchange->progress.done = done;
    }
}

PieceKind exchange_next(Exchange *exchange, bool keep_alive, Str *piece)
{
    if (!exchange->reply.choice_count) {
        *piece = buffer_str(&exchange->call.direct.body);
        return exchange->failed ? PIECE_ERROR : PIECE_LAST;
    }
    buffer_clear(&exchange->piece);
    stop_if_unrecorded(exchange);
    log_progress(exchange);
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

HttpStatus exchange_status(const Exchange *exchange)
{
    return exchange->call.direct.status;
}

const char *exchange_content_type(const Exchange *exchange)
{
    if (!exchange->reply.choice_count)
        return exchange->call.direct.type;
    return exchange_is_stream(exchange) ? exchange->dialect->stream_type : JSON_TYPE;
}

const ApiError *exchange_error(const Exchange *exchange)
{
    return exchange->failed ? &exchange->error : NULL;
}

uint64_t exchange_first_token_ns(const Exchange *exchange)
{
    return exchange->first_token_ns;
}

static void describe_time(Buffer *out, const char *name, uint64_t ns)
{
    buffer_printf(out, " %s_ms=%llu", name, (unsigned long long)(ns / NS_PER_MS));
}

/* Of several choices, the sums of the counts and the longest of the times. */
static void describe_work(const Reply *reply, Buffer *out)
{
    Summary all = { 0 };
    for (size_t i = 0; i < reply->choice_count; i++) {
        const Summary *summary = reply->choices[i].summary;
        all.drafted_tokens += summary->drafted_tokens;
        all.accepted_tokens += summary->accepted_tokens;
        all.preemptions += summary->preemptions;
        all.queue_ns = MAX(all.queue_ns, summary->queue_ns);
        all.prefill_ns = MAX(all.prefill_ns, summary->prefill_ns);
        all.decode_ns = MAX(all.decode_ns, summary->decode_ns);
    }
    Usage usage = reply_usage(reply);
    buffer_printf(out, " prompt=%zu cached=%zu completion=%zu drafted=%zu accepted=%zu",
                  usage.prompt, usage.cached, usage.completion, all.drafted_tokens,
                  all.accepted_tokens);
    if (all.preemptions)
        buffer_printf(out, " preemptions=%zu", all.preemptions);
    describe_time(out, "queue", all.queue_ns);
    describe_time(out, "prefill", all.prefill_ns);
    describe_time(out, "decode", all.decode_ns);
}

void exchange_describe(const Exchange *exchange, Buffer *out)
{
    const Reply *reply = &exchange->reply;
    if (reply->choice_count)
        buffer_printf(out, " id=%s seed=%llu", reply->id, (unsigned long long)reply->seed);
    if (reply->served) {
        buffer_append_c(out, " model=");
        json_quote(out, reply->served->name);
    }
    if (reply->choice_count)
        buffer_printf(out, " sha256=%s", card_sha256(&reply->served->card));
    if (reply->load_ns)
        describe_time(out, "load", reply->load_ns);
    if (!reply->choice_count || exchange->complete < reply->choice_count)
        return;
    describe_work(reply, out);
    if (reply->choice_count > 1) {
        buffer_printf(out, " choices=%zu", reply->choice_count);
        return;
    }
    char digest[SHA256_HEX_SIZE];
    format_hex(digest, reply->choices[0].summary->digest, SHA256_BYTES);
    buffer_printf(out, " digest=%s", digest);
}
