#include "net/api/metrics.h"

#include "int/audit/recorder.h"
#include "net/models/store.h"
#include "rt/log.h"
#include "rt/platform.h"
#include "rt/str.h"
#include "rt/version.h"

enum { MAX_ROUTES = 128, MAX_STATUSES = 32 };

static const uint32_t bucket_ms[] = { 5,    10,   25,    50,    100,   250,    500,   1000,
                                      2500, 5000, 10000, 30000, 60000, 120000, 300000 };

typedef struct {
    uint64_t at_most[COUNT_OF(bucket_ms)];
    uint64_t count, sum_us;
} Histogram;

typedef struct {
    const Route *route;
    struct {
        int status; /* 0 in a free slot */
        uint64_t count;
    } statuses[MAX_STATUSES];
    Histogram duration, first_token;
} RouteCounts;

static RouteCounts routes[MAX_ROUTES];
static size_t route_count;
ConnectionCounts metrics_connections;

/* ---- Counting ---- */

static RouteCounts *counts_of(const Route *route)
{
    for (size_t i = 0; i < route_count; i++)
        if (routes[i].route == route)
            return &routes[i];
    ASSERT(route_count < MAX_ROUTES);
    routes[route_count].route = route;
    return &routes[route_count++];
}

static void observe(Histogram *histogram, uint64_t ns)
{
    for (size_t i = 0; i < COUNT_OF(bucket_ms); i++)
        histogram->at_most[i] += ns <= bucket_ms[i] * NS_PER_MS;
    histogram->count++;
    histogram->sum_us += ns / 1000;
}

void metrics_count_request(const Route *route, int status, uint64_t duration_ns)
{
    RouteCounts *counts = counts_of(route);
    size_t slot = 0;
    while (counts->statuses[slot].status && counts->statuses[slot].status != status)
        ASSERT(++slot < MAX_STATUSES);
    counts->statuses[slot].status = status;
    counts->statuses[slot].count++;
    observe(&counts->duration, duration_ns);
}

void metrics_count_first_token(const Route *route, uint64_t wait_ns)
{
    observe(&counts_of(route)->first_token, wait_ns);
}

/* ---- Writing ---- */

/* Of a counter or a gauge; the name tells which, as Prometheus asks. */
static void write_heading(Buffer *out, const char *name, const char *help)
{
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                  str_ends_with(str_from_c(name), STR("_total")) ? "counter" : "gauge");
}

static void write_single(Buffer *out, const char *name, const char *help, uint64_t value)
{
    write_heading(out, name, help);
    buffer_printf(out, "%s %llu\n", name, (unsigned long long)value);
}

/* Leaves the braces open, for more labels. */
static void open_sample(Buffer *out, const char *name, const char *suffix, const char *label,
                        Str value)
{
    buffer_printf(out, "%s%s{%s=\"", name, suffix, label);
    for (size_t i = 0; i < value.len; i++) {
        if (value.ptr[i] == '"' || value.ptr[i] == '\\')
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, value.ptr[i]);
    }
    buffer_append_byte(out, '"');
}

static void close_sample(Buffer *out, uint64_t value)
{
    buffer_printf(out, "} %llu\n", (unsigned long long)value);
}

static Str label_of(const RouteCounts *counts)
{
    return str_from_c(counts->route ? counts->route->path : "other");
}

static void write_histogram(Buffer *out, const char *name, Str route, const Histogram *histogram)
{
    for (size_t i = 0; i < COUNT_OF(bucket_ms); i++) {
        open_sample(out, name, "_bucket", "route", route);
        buffer_printf(out, ",le=\"%u.%03u", bucket_ms[i] / 1000, bucket_ms[i] % 1000);
        /* The usual spelling, since older versions of Prometheus compare this label as text. */
        while (!out->overflow && out->ptr[out->len - 1] == '0')
            out->len--;
        out->len -= str_ends_with(buffer_str(out), STR("."));
        buffer_append_byte(out, '"');
        close_sample(out, histogram->at_most[i]);
    }
    open_sample(out, name, "_bucket", "route", route);
    buffer_append_c(out, ",le=\"+Inf\"");
    close_sample(out, histogram->count);
    open_sample(out, name, "_sum", "route", route);
    buffer_printf(out, "} %llu.%06llu\n", (unsigned long long)(histogram->sum_us / 1000000),
                  (unsigned long long)(histogram->sum_us % 1000000));
    open_sample(out, name, "_count", "route", route);
    close_sample(out, histogram->count);
}

static void write_histograms(Buffer *out, const char *name, const char *help, bool first_token)
{
    buffer_printf(out, "# HELP %s %s\n# TYPE %s histogram\n", name, help, name);
    for (size_t i = 0; i < route_count; i++) {
        const Histogram *histogram = first_token ? &routes[i].first_token : &routes[i].duration;
        if (histogram->count)
            write_histogram(out, name, label_of(&routes[i]), histogram);
    }
}

static void write_requests(Buffer *out)
{
    const char *name = "engine_requests_total";
    write_heading(out, name, "Requests that have ended; with status 499, by a hang-up.");
    for (const RouteCounts *counts = routes; counts < routes + route_count; counts++) {
        for (size_t i = 0; i < MAX_STATUSES && counts->statuses[i].status; i++) {
            open_sample(out, name, "", "route", label_of(counts));
            buffer_printf(out, ",status=\"%d\"", counts->statuses[i].status);
            close_sample(out, counts->statuses[i].count);
        }
    }
    write_histograms(out, "engine_request_duration_seconds",
                     "From the whole request to the last byte of its reply.", false);
    write_histograms(out, "engine_time_to_first_token_seconds",
                     "From the whole request to the first token of its answer.", true);
}

static void write_process(Buffer *out, const Catalog *catalog)
{
    const ConnectionCounts *connections = &metrics_connections;
    StoreTotals totals = store_totals(catalog);
    write_heading(out, "engine_build_info", "The engine's version and its arithmetic's.");
    buffer_printf(out, "engine_build_info{version=\"%s\",arithmetic=\"%d\"} 1\n", ENGINE_VERSION,
                  ARITHMETIC_VERSION);
    write_single(out, "process_start_time_seconds", "When the server started, since 1970.",
                 (uint64_t)connections->start_seconds);
    write_single(out, "engine_connections", "Open connections.", connections->open);
    write_single(out, "engine_connections_limit", "The most that are served.", connections->limit);
    write_single(out, "engine_connections_accepted_total", "Connections accepted.",
                 connections->accepted);
    write_single(out, "engine_connections_displaced_total",
                 "Idle or stalled connections closed to make room.", connections->displaced);
    write_single(out, "engine_connections_over_limit_total",
                 "Connections accepted past the limit, to be told so.", connections->surplus);
    write_single(out, "engine_log_lines_dropped_total", "Log lines that nobody read in time.",
                 log_dropped());
    write_single(out, "engine_memory_budget_bytes", "What loaded models may take; 0 if not set.",
                 totals.budget);
    write_single(out, "engine_model_loads_total", "Models loaded.", totals.loads);
    write_single(out, "engine_model_load_failures_total", "Loads that failed.",
                 totals.failed_loads);
    write_single(out, "engine_model_unloads_total", "Models unloaded.", totals.unloads);
}

static void write_audit_log(Buffer *out, Recorder *recorder)
{
    if (!recorder_has_log(recorder))
        return;
    RecorderState state = recorder_state(recorder, 0);
    write_single(out, "engine_audit_log_sequence", "The number of the audit log's last entry.",
                 state.head.sequence);
    write_single(out, "engine_audit_log_failing", "Whether the audit log cannot be written.",
                 state.failing);
}

#define MODEL_METRICS(X)                                                                           \
    X("model_loaded", loaded, "Whether the model is in memory.")                                   \
    X("model_memory_bytes", bytes, "Planned for it while it is loaded.")                           \
    X("model_gpu_memory_bytes", video_bytes, "The same on the GPU.")                               \
    X("model_gpu_failed", gpu_failed, "Whether the CPU has taken over from the GPU.")              \
    X("model_context_tokens", context, "Its context.")                                             \
    X("answers_running", load.running, "Answers being generated.")                                 \
    X("answers_waiting", load.waiting, "Answers in the queue, or waiting for it to be loaded.")    \
    X("kv_pages", load.pages, "Pages in its KV cache.")                                            \
    X("kv_pages_in_use", load.pages_in_use, "Those held by running answers.")                      \
    X("kv_pages_cached", load.pages_cached, "Those kept only for reuse.")                          \
    X("steps_total", load.steps, "Steps of the scheduler.")                                        \
    X("prompt_tokens_total", load.prompt_tokens, "Prompt tokens, the cached ones included.")       \
    X("cached_tokens_total", load.cached_tokens, "Prompt tokens taken from the cache.")            \
    X("generated_tokens_total", load.generated_tokens, "Tokens generated.")                        \
    X("drafted_tokens_total", load.drafted_tokens, "Tokens guessed by speculation.")               \
    X("accepted_tokens_total", load.accepted_tokens, "Tokens guessed right.")                      \
    X("expert_used_bytes_total", load.experts.used_bytes, "Streamed experts that steps needed.")   \
    X("expert_read_bytes_total", load.experts.read_bytes, "Those read from the file.")             \
    X("failed_steps_total", load.failed_steps, "Steps whose experts could not be read.")           \
    X("preemptions_total", load.preemptions, "Times that an answer gave up its pages.")

static void write_models(Buffer *out, const Catalog *catalog)
{
#define DESCRIBE(name, field, help) { "engine_" name, help },
#define READ(name, field, help)     state.field,
    static const struct {
        const char *name, *help;
    } metrics[] = { MODEL_METRICS(DESCRIBE) };
    uint64_t values[MAX_MODELS][COUNT_OF(metrics)];
    size_t count = catalog_count(catalog);
    for (size_t m = 0; m < count; m++) {
        ModelState state = catalog_state(catalog, catalog_at(catalog, m));
        const uint64_t row[] = { MODEL_METRICS(READ) };
        memcpy(values[m], row, sizeof row);
    }
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        write_heading(out, metrics[i].name, metrics[i].help);
        for (size_t m = 0; m < count; m++) {
            open_sample(out, metrics[i].name, "", "model", catalog_at(catalog, m)->name);
            close_sample(out, values[m][i]);
        }
    }
}

static void write_digests(Buffer *out, const Catalog *catalog)
{
    write_heading(out, "engine_model_info", "The SHA-256 of the model's file, once it is known.");
    for (size_t m = 0; m < catalog_count(catalog); m++) {
        const Served *served = catalog_at(catalog, m);
        const char *digest = card_sha256(&served->card);
        if (!digest)
            continue;
        open_sample(out, "engine_model_info", "", "model", served->name);
        buffer_printf(out, ",sha256=\"%s\"} 1\n", digest);
    }
}

bool metrics_answer(Lookup *lookup, Buffer *out, ApiError *error)
{
    (void)error;
    write_process(out, lookup->catalog);
    write_audit_log(out, store_recorder(lookup->catalog->store));
    write_requests(out);
    write_models(out, lookup->catalog);
    write_digests(out, lookup->catalog);
    return true;
}
