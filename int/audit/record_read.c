/* This reads only what it needs. Whether the rest is as the engine writes it shows when the
 * replay's own receipt is compared. */
#include "int/audit/record.h"
#include "kernels/head.h"
#include "rt/str.h"

typedef struct {
    const Json *object;
    const char *path; /* of the object, for messages */
    Arena *mem;
    Error *err;
} Reader;

static bool must_be(const Reader *r, const char *key, const char *what)
{
    return fail(r->err, "%s.%s must be %s", r->path, key, what);
}

static void *allocate(const Reader *r, size_t count, size_t size)
{
    void *items = arena_array(r->mem, count, size);
    if (!items)
        error_set(r->err, "not enough memory to read %s", r->path);
    return items;
}

static bool read_integer(const Reader *r, const char *key, int64_t min, int64_t max, int64_t *out)
{
    return (json_to_i64(json_get(r->object, key), out) && *out >= min && *out <= max) ||
           fail(r->err, "%s.%s must be a number from %lld to %lld", r->path, key, (long long)min,
                (long long)max);
}

static bool is_true(const Reader *r, const char *key)
{
    const Json *value = json_get(r->object, key);
    return json_is(value, JSON_BOOL) && value->boolean;
}

static bool take_bytes(const Reader *r, const char *key, const Json *value, Str *out)
{
    if (!value || json_to_str(value, out))
        return true;
    Str hex = json_text(json_get(value, "hex"));
    uint8_t *bytes = allocate(r, hex.len / 2, 1);
    *out = str_make(bytes, hex.len / 2);
    return bytes && ((hex.len && str_parse_hex_bytes(hex, bytes, out->len)) ||
                     must_be(r, key, "a string, or hexadecimal digits under \"hex\""));
}

/* Leaves *out alone if the key is absent, as do the next two. */
static bool read_bytes(const Reader *r, const char *key, Str *out)
{
    return take_bytes(r, key, json_get(r->object, key), out);
}

static bool read_sealed(const Reader *r, const char *key, const Json **out)
{
    const Json *text = json_get(r->object, key);
    if (!text)
        return true;
    Json *value = allocate(r, 1, sizeof *value);
    *out = value;
    return value && (json_parse(json_text(text), r->mem, value, r->err) ||
                     fail(r->err, "%s.%s: %s", r->path, key, r->err->text));
}

static bool read_word(const Reader *r, const char *key, const char *const *words, size_t count,
                      size_t *out)
{
    const Json *value = json_get(r->object, key);
    for (size_t i = 0; i < count; i++) {
        if (words[i] && json_equals(value, words[i])) {
            *out = i;
            return true;
        }
    }
    return !value || must_be(r, key, "one of the format's words");
}

static bool read_array(const Reader *r, const char *key, size_t item_size, const Json **array,
                       void **items)
{
    *array = json_get(r->object, key);
    *items = allocate(r, json_count(*array), item_size);
    return *items && (!*array || json_is(*array, JSON_ARRAY) || must_be(r, key, "an array"));
}

static bool take_ids(const Reader *r, const char *key, const Json *array, Tokens *out)
{
    if (array && !json_is(array, JSON_ARRAY))
        return must_be(r, key, "an array");
    *out = (Tokens){ allocate(r, json_count(array), sizeof(int32_t)), json_count(array) };
    if (!out->ids)
        return false;
    for (size_t i = 0; i < out->count; i++) {
        int64_t id;
        if (!json_to_i64(json_at(array, i), &id) || id < 0 || id > INT32_MAX)
            return fail(r->err, "%s.%s[%zu] is not a token id", r->path, key, i);
        out->ids[i] = (int32_t)id;
    }
    return true;
}

static bool read_ids(const Reader *r, const char *key, Tokens *out)
{
    return take_ids(r, key, json_get(r->object, key), out);
}

static bool read_adapters(const Reader *r, Adapters *out)
{
    const Json *array = json_get(r->object, "adapters");
    if (array && !json_is(array, JSON_ARRAY))
        return must_be(r, "adapters", "an array");
    for (size_t i = 0; i < json_count(array); i++) {
        const Json *item = json_at(array, i);
        Adapter adapter = { 0 };
        if (!str_parse_hex_bytes(json_text(json_get(item, "sha256")), adapter.sha256, SHA256_BYTES))
            return must_be(r, "adapters", "objects, each with a sha256");
        if (!adapter_scale_parse(json_text(json_get(item, "scale")), &adapter.scale_q28, r->err) ||
            !adapters_add(out, &adapter, r->err))
            return fail(r->err, "%s.adapters: %s", r->path, r->err->text);
    }
    return true;
}

static bool read_modes(const Reader *r, ModelModes *out)
{
    for (size_t mode = 0; mode < MODE_COUNT; mode++) {
        const Json *value = json_get(r->object, mode_name(mode));
        if (value && !mode_set(out, mode, json_text(value), r->err))
            return fail(r->err, "%s.%s %s", r->path, mode_name(mode), r->err->text);
    }
    return modes_check(out, r->err) || fail(r->err, "%s: %s", r->path, r->err->text);
}

bool record_read_identity(const Json *replay, Arena *mem, ModelIdentity *out, Error *err)
{
    Reader r = { json_get(replay, "model"), "replay.model", mem, err };
    *out = (ModelIdentity){ 0 };
    if (!str_parse_hex_bytes(json_text(json_get(r.object, "sha256")), out->sha256, SHA256_BYTES))
        return must_be(&r, "sha256", "64 hexadecimal digits");
    if (!chat_date_parse(json_text(json_get(r.object, "date")), &out->date, err))
        return must_be(&r, "date", "YYYY-MM-DD");
    return read_adapters(&r, &out->adapters) && read_modes(&r, &out->modes) &&
           read_bytes(&r, "split_rule", &out->split_rule) &&
           read_bytes(&r, "template", &out->template);
}

bool model_identities_equal(const ModelIdentity *a, const ModelIdentity *b)
{
    ChatDate dates[] = { chat_date_or_default(a->date), chat_date_or_default(b->date) };
    return !memcmp(a->sha256, b->sha256, SHA256_BYTES) && str_equal(a->split_rule, b->split_rule) &&
           str_equal(a->template, b->template) && !memcmp(&dates[0], &dates[1], sizeof dates[0]) &&
           adapters_equal(&a->adapters, &b->adapters) && modes_equal(a->modes, b->modes);
}

static bool read_prompt(const Reader *r, Request *out)
{
    size_t kind = PROMPT_CHAT;
    if (!read_word(r, "kind", prompt_kind_words, COUNT_OF(prompt_kind_words), &kind))
        return false;
    out->kind = (PromptKind)kind;
    return read_bytes(r, "prompt", &out->text) && read_sealed(r, "messages", &out->messages) &&
           read_sealed(r, "tools", &out->tools) &&
           read_sealed(r, "template_arguments", &out->template_arguments);
}

static bool read_constraints(const Reader *r, Request *out)
{
    size_t format = FORMAT_TEXT, tool_choice = TOOLS_AUTO;
    if (!read_word(r, "format", format_words, COUNT_OF(format_words), &format) ||
        !read_word(r, "tool_choice", tool_choice_words, COUNT_OF(tool_choice_words), &tool_choice))
        return false;
    out->format = (OutputFormat)format;
    out->tool_choice = (ToolChoice)tool_choice;
    out->single_tool_call = is_true(r, "single_tool_call");
    out->inline_reasoning = is_true(r, "inline_reasoning");
    if (json_get(r->object, "reasoning_budget") &&
        !read_integer(r, "reasoning_budget", 0, REASONING_BUDGET_MAX, &out->reasoning_budget))
        return false;
    return read_sealed(r, "schema", &out->schema) && read_bytes(r, "grammar", &out->grammar) &&
           read_bytes(r, "tool_name", &out->tool_name);
}

static bool read_biases(const Reader *r, Request *out)
{
    const Json *array;
    void *items;
    if (!read_array(r, "logit_bias", sizeof(LogitBias), &array, &items))
        return false;
    LogitBias *biases = items;
    out->biases = biases;
    out->bias_count = json_count(array);
    for (size_t i = 0; i < out->bias_count; i++) {
        const Json *pair = &array->items[i];
        if (!logit_bias_parse("replay.request.logit_bias", json_text(json_at(pair, 0)),
                              json_text(json_at(pair, 1)), &biases[i], r->err))
            return false;
    }
    return true;
}

static bool read_sampling(const Reader *r, Request *out)
{
    for (Setting setting = 0; setting < SETTING_COUNT; setting++) {
        const char *key = setting_name(setting);
        if (!sampling_set(&out->sampling, setting, key, json_text(json_get(r->object, key)),
                          r->err))
            return fail(r->err, "%s.%s", r->path, r->err->text);
    }
    if (out->sampling.fresh_seed)
        return must_be(r, "seed", "the one that was used");
    int64_t choice;
    if (!read_integer(r, "choice", 0, UINT32_MAX, &choice))
        return false;
    out->choice = (uint32_t)choice;
    out->ignore_eos = is_true(r, "ignore_eos");
    return read_biases(r, out);
}

static bool read_limits(const Reader *r, Request *out)
{
    const Json *array;
    void *items;
    if (!read_array(r, "stop", sizeof(Str), &array, &items))
        return false;
    Str *stops = items;
    out->stops = stops;
    out->stop_count = json_count(array);
    for (size_t i = 0; i < out->stop_count; i++)
        stops[i] = json_text(&array->items[i]);
    out->score_prompt = is_true(r, "score_prompt");
    return read_integer(r, "max_tokens", MAX_TOKENS_UNLIMITED, INT32_MAX, &out->max_tokens) &&
           (!json_get(r->object, "logprobs") ||
            read_integer(r, "logprobs", 0, LOGPROBS_MAX, &out->logprobs));
}

static bool read_encoder_inputs(const Reader *r, EncoderRequest *out)
{
    const Json *array;
    void *items;
    int64_t dimensions = 0;
    if (json_count(json_get(r->object, "inputs")) > MAX_INPUTS)
        return fail(r->err, "%s.inputs has over %d items", r->path, MAX_INPUTS);
    if (!read_array(r, "inputs", sizeof(EncoderInput), &array, &items) ||
        (json_get(r->object, "dimensions") &&
         !read_integer(r, "dimensions", 1, MAX_COLUMNS, &dimensions)))
        return false;
    EncoderInput *inputs = items;
    *out = (EncoderRequest){ inputs, json_count(array), .dimensions = (size_t)dimensions,
                             .unnormalized = is_true(r, "unnormalized"),
                             .truncate = is_true(r, "truncate") };
    for (size_t i = 0; i < out->count; i++) {
        const Json *item = &array->items[i];
        if (!(json_is(item, JSON_ARRAY) ? take_ids(r, "inputs", item, &inputs[i].ids)
                                        : take_bytes(r, "inputs", item, &inputs[i].text)))
            return false;
    }
    return read_bytes(r, "query", &out->query);
}

bool record_read_settings(const Json *request, Arena *mem, Request *out, Error *err)
{
    Reader r = { request, "replay.request", mem, err };
    *out = request_defaults();
    if (!read_prompt(&r, out))
        return false;
    if (request_encodes(out))
        return read_encoder_inputs(&r, &out->encoder);
    return read_constraints(&r, out) && read_sampling(&r, out) && read_limits(&r, out);
}

bool record_read_request(const Json *replay, Arena *mem, Request *out, Error *err)
{
    Reader outer = { replay, "replay", mem, err };
    Replay *claim = allocate(&outer, 1, sizeof *claim);
    int64_t context;
    if (!claim || !read_integer(&outer, "context", 1, MAX_POSITIONS, &context) ||
        !read_ids(&outer, "prompt_ids", &claim->prompt) ||
        !read_ids(&outer, "output_ids", &claim->output) ||
        !record_read_settings(json_get(replay, "request"), mem, out, err))
        return false;
    claim->context = (size_t)context;
    claim->cut_off = json_equals(json_get(replay, "finish"), "cancelled");
    out->replay = claim;
    out->tokens = claim->prompt.ids;
    out->token_count = claim->prompt.count;
    return true;
}
