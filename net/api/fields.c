#include "net/api/fields.h"

#include "rt/decimal.h"
#include "rt/str.h"

/* Of the strings that one field has in place of token ids. */
#define BIAS_TEXT_MAX   (64 * KIB)
#define PROMPT_TEXT_MAX (4 * MIB)

bool field_of_type(const Json *object, const char *key, JsonType type, const Json **out,
                   ApiError *error)
{
    const Json *value = json_get(object, key);
    *out = json_is(value, type) ? value : NULL;
    if (*out || !json_present(value))
        return true;
    return api_fail(error, HTTP_BAD_REQUEST, key, "invalid_type", "'%s' must be %s, not %s", key,
                    json_type_name(&(Json){ .type = (uint8_t)type }), json_type_name(value));
}

bool field_bool(const Json *object, const char *key, bool *out, ApiError *error)
{
    const Json *value;
    return field_of_type(object, key, JSON_BOOL, &value, error) &&
           (!value || json_to_bool(value, out));
}

bool field_string(const Json *object, const char *key, Str *out, ApiError *error)
{
    const Json *value;
    return field_of_type(object, key, JSON_STRING, &value, error) &&
           (!value || json_to_str(value, out));
}

bool field_integer(const Json *object, const char *key, int64_t min, int64_t max, int64_t *out,
                   ApiError *error)
{
    const Json *value;
    if (!field_of_type(object, key, JSON_NUMBER, &value, error))
        return false;
    if (value && (!json_to_i64(value, out) || *out < min || *out > max))
        return api_refuse(error, key, "'%s' must be a whole number from %lld to %lld, not %.*s",
                          key, (long long)min, (long long)max, STR_ARG(json_text(value)));
    return true;
}

/* For a message that another module has already written. */
static bool refuse_as_is(ApiError *error, const char *key)
{
    return api_refuse(error, key, "%s", error->message.text);
}

bool field_setting(const Json *object, const char *key, Setting setting, Sampling *out,
                   ApiError *error)
{
    const Json *value;
    if (!field_of_type(object, key, JSON_NUMBER, &value, error))
        return false;
    return !value || sampling_set(out, setting, key, json_text(value), &error->message) ||
           refuse_as_is(error, key);
}

bool fields_sampling(const Json *object, Sampling *out, ApiError *error)
{
    for (Setting setting = 0; setting < SETTING_COUNT; setting++) {
        if (!field_setting(object, setting_name(setting), setting, out, error))
            return false;
    }
    return true;
}

bool field_stop(const Json *object, const char *key, Arena *mem, Request *out, ApiError *error)
{
    const Json *stop = json_get(object, key);
    bool is_list = json_is(stop, JSON_ARRAY);
    size_t count = is_list ? stop->count : 1;
    if (count > STOPS_MAX)
        return api_refuse(error, key, "'%s' has %zu strings, over the limit of %d", key, count,
                          STOPS_MAX);
    Str *stops = ARENA_ARRAY(mem, Str, count);
    if (!stops)
        return api_no_memory(error);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const Json *item = is_list ? json_at(stop, i) : stop;
        if (json_present(item) && !json_to_str(item, &stops[kept++]))
            return api_refuse(error, key, "'%s' must be a string or strings, not %s", key,
                              json_type_name(item));
    }
    if (kept) {
        out->stops = stops;
        out->stop_count = kept;
    }
    return true;
}

bool keep_stops(const Request *request, Arena *keep, const Str **out, ApiError *error)
{
    Str *stops = ARENA_ARRAY(keep, Str, request->stop_count);
    bool ok = stops != NULL;
    for (size_t i = 0; ok && i < request->stop_count; i++)
        ok = str_copy(keep, request->stops[i], &stops[i]);
    *out = stops;
    return ok || api_no_memory(error);
}

static bool read_id(const Json *array, size_t index, const char *key, const Tokenizer *tok,
                    int32_t *out, ApiError *error)
{
    int32_t last = tokenizer_vocab_size(tok) - 1;
    int64_t id;
    if (!json_to_i64(&array->items[index], &id) || id < 0 || id > last)
        return api_refuse(error, key, "item %zu of the ids in '%s' is not one of 0 to %d", index,
                          key, last);
    *out = (int32_t)id;
    return true;
}

bool read_token_ids(const Json *array, const char *key, const Tokenizer *tok, Arena *mem,
                    Tokens *out, ApiError *error)
{
    *out = (Tokens){ ARENA_ARRAY(mem, int32_t, array->count), array->count };
    bool ok = out->ids || api_no_memory(error);
    for (size_t i = 0; ok && i < out->count; i++)
        ok = read_id(array, i, key, tok, &out->ids[i], error);
    return ok;
}

/* Tokenizes the strings of one field. The caller destroys `work`. */
typedef struct {
    const Tokenizer *tok;
    const char *key;
    size_t limit, bytes;
    Arena work;
} TextReader;

/* The ids last until the next call. */
static bool read_text(TextReader *r, Str text, EncodeOptions options, Tokens *out, ApiError *error)
{
    r->bytes += text.len;
    if (r->bytes > r->limit)
        return api_refuse(error, r->key, "the strings in '%s' are over the limit of %zu bytes",
                          r->key, r->limit);
    if (!r->work.base && !arena_create(&r->work, tokenizer_encode_size(r->limit), &error->message))
        return api_no_memory(error);
    arena_rewind(&r->work, 0);
    return tokenizer_encode(r->tok, text, options, &r->work, out, &error->message) ||
           api_no_memory(error);
}

bool read_ids_and_texts(const Json *array, const char *key, const Tokenizer *tok, Arena *mem,
                        Tokens *out, ApiError *error)
{
    TextReader reader = { .tok = tok, .key = key, .limit = PROMPT_TEXT_MAX };
    Buffer ids = buffer_make(mem, SIZE_MAX);
    bool ok = true;
    for (size_t i = 0; ok && i < array->count; i++) {
        Tokens item = { &(int32_t){ 0 }, 1 };
        EncodeOptions options = { .add_special = i == 0, .parse_control = true };
        ok = json_is(&array->items[i], JSON_STRING)
                 ? read_text(&reader, json_text(&array->items[i]), options, &item, error)
                 : read_id(array, i, key, tok, item.ids, error);
        if (ok)
            buffer_append(&ids, str_make(item.ids, item.count * sizeof *item.ids));
    }
    arena_destroy(&reader.work);
    *out = (Tokens){ (void *)ids.ptr, ids.len / sizeof *out->ids };
    return ok && (!ids.overflow || api_no_memory(error));
}

/* Appends a LogitBias for the id, or for each token of the text. */
static bool add_bias(TextReader *r, Str token, bool is_text, const Json *bias, Buffer *out,
                     ApiError *error)
{
    bool ban = json_is(bias, JSON_BOOL) && !bias->boolean;
    if (!ban && !json_is(bias, JSON_NUMBER))
        return api_refuse(error, r->key, "a bias in '%s' must be a number or false", r->key);
    LogitBias entry;
    if (!logit_bias_parse(r->key, is_text ? STR("0") : token, ban ? STR("false") : json_text(bias),
                          &entry, &error->message))
        return refuse_as_is(error, r->key);
    Tokens tokens = { &entry.token, 1 };
    if (is_text && !read_text(r, token, (EncodeOptions){ 0 }, &tokens, error))
        return false;
    for (size_t i = 0; i < tokens.count; i++) {
        LogitBias each = { tokens.ids[i], entry.bias };
        buffer_append(out, str_make(&each, sizeof each));
    }
    return true;
}

/* OpenAI's {"id": bias}, or llama-server's [[id or text, bias]]. */
static bool add_biases(TextReader *r, const Json *list, bool text_keys, Buffer *out,
                       ApiError *error)
{
    bool pairs = json_is(list, JSON_ARRAY);
    for (size_t i = 0; list && i < list->count; i++) {
        const Json *pair = json_at(list, i), *first = json_at(pair, 0);
        bool is_text = json_is(first, JSON_STRING);
        if (pairs && (json_count(pair) != 2 || !(is_text || json_is(first, JSON_NUMBER))))
            return api_refuse(error, r->key,
                              "item %zu of '%s' is not a pair [token id or text, bias]", i, r->key);
        Str token = pairs ? json_text(first) : list->members[i].key;
        is_text |= !pairs && text_keys && !str_parse_u64(token, &(uint64_t){ 0 });
        const Json *bias = pairs ? json_at(pair, 1) : &list->members[i].value;
        if (json_present(bias) && !add_bias(r, token, is_text, bias, out, error))
            return false;
    }
    return !out->overflow || api_no_memory(error);
}

bool field_logit_bias(const Incoming *in, const Json *object, bool text_keys, Request *out,
                      ApiError *error)
{
    TextReader reader = { .tok = in->served->tokenizer,
                          .key = "logit_bias",
                          .limit = BIAS_TEXT_MAX };
    const Json *list = json_get(object, reader.key);
    Buffer biases = buffer_make(in->scratch, SIZE_MAX);
    bool ok = (json_is(list, JSON_ARRAY) ||
               field_of_type(object, reader.key, JSON_OBJECT, &list, error)) &&
              add_biases(&reader, list, text_keys, &biases, error);
    arena_destroy(&reader.work);
    if (biases.len) {
        out->biases = (void *)biases.ptr;
        out->bias_count = biases.len / sizeof *out->biases;
    }
    return ok;
}

static bool merge_template_arguments(const Json *given, Arena *mem, Request *out, ApiError *error)
{
    const Json *defaults = out->template_arguments;
    /* Not json_set, whose search would make many keys quadratic. */
    Json *merged = ARENA_NEW(mem, Json);
    JsonMember *members = ARENA_ARRAY(mem, JsonMember, given->count + json_count(defaults));
    if (!merged || !members)
        return api_no_memory(error);
    *merged = (Json){ .type = JSON_OBJECT, .members = members };
    for (size_t i = 0; i < json_count(defaults); i++) {
        if (!json_present(json_get_str(given, defaults->members[i].key)))
            members[merged->count++] = defaults->members[i];
    }
    for (size_t i = 0; i < given->count; i++) {
        if (json_present(&given->members[i].value))
            members[merged->count++] = given->members[i];
    }
    out->template_arguments = merged;
    return true;
}

bool field_chat_template_kwargs(const Json *object, Arena *mem, Request *out, ApiError *error)
{
    const Json *given;
    return field_of_type(object, "chat_template_kwargs", JSON_OBJECT, &given, error) &&
           (!given || merge_template_arguments(given, mem, out, error));
}

bool set_template_argument(Request *request, const char *name, Json value, Arena *mem,
                           ApiError *error)
{
    JsonMember member = { str_from_c(name), value };
    return merge_template_arguments(&(Json){ .type = JSON_OBJECT, .count = 1, .members = &member },
                                    mem, request, error);
}

bool set_reasoning_effort(Request *request, const char *key, Str level, Arena *mem, ApiError *error)
{
    static const Str levels[] = { STR_INIT("minimal"), STR_INIT("low"),   STR_INIT("medium"),
                                  STR_INIT("high"),    STR_INIT("xhigh"), STR_INIT("max") };
    bool thinks = str_is_among(level, levels, COUNT_OF(levels));
    if (!thinks && !str_equal_c(level, "none"))
        return api_refuse(error, key,
                          "the effort in '%s' must be none, minimal, low, medium, high, xhigh or "
                          "max, not '%.*s'",
                          key, STR_ARG(level));
    return set_template_argument(request, "enable_thinking", json_make_bool(thinks), mem, error) &&
           (!thinks || set_template_argument(request, "reasoning_effort", json_make_string(level),
                                             mem, error));
}

bool call_set_prompts(Call *call, const Request *request, size_t count, Arena *mem, ApiError *error)
{
    call->prompts = ARENA_ARRAY(mem, Request, count);
    if (!call->prompts)
        return api_no_memory(error);
    for (size_t i = 0; i < count; i++)
        call->prompts[i] = *request;
    call->prompt_count = count;
    call->reply.logprobs = request->logprobs != LOGPROBS_OFF;
    return true;
}

static bool same_number(Str a, Str b)
{
    uint64_t a_bits, b_bits;
    if (decimal_sign(a) == 0 || decimal_sign(b) == 0)
        return decimal_sign(a) == decimal_sign(b);
    return decimal_to_f64(a, &a_bits) == DECIMAL_OK && decimal_to_f64(b, &b_bits) == DECIMAL_OK &&
           a_bits == b_bits;
}

static bool same_scalar(const Json *a, const Json *b)
{
    if (!b || a->type != b->type)
        return false;
    if (a->type == JSON_NUMBER)
        return same_number(json_text(a), json_text(b));
    return a->type == JSON_BOOL ? a->boolean == b->boolean : str_equal(json_text(a), json_text(b));
}

/* A neutral value holds only scalars. An object is neutral if each member that it sets is. */
static bool is_neutral(const Json *value, const Json *neutral)
{
    if (value->type != JSON_ARRAY && value->type != JSON_OBJECT)
        return same_scalar(value, neutral);
    if (value->type != neutral->type)
        return false;
    for (size_t i = 0; i < value->count; i++) {
        bool list = value->type == JSON_ARRAY;
        const Json *child = list ? &value->items[i] : &value->members[i].value;
        if (json_present(child) &&
            !same_scalar(child,
                         list ? json_at(neutral, i) : json_get_str(neutral, value->members[i].key)))
            return false;
    }
    return true;
}

static bool check_unsupported(const Json *value, const Unsupported *row, Arena *mem,
                              ApiError *error)
{
    Json neutral;
    if (!json_parse(str_from_c(row->neutral), mem, &neutral, &error->message))
        return api_no_memory(error);
    for (size_t i = 0; i < neutral.count; i++) {
        if (is_neutral(value, &neutral.items[i]))
            return true;
    }
    Buffer advice = buffer_make(mem, SIZE_MAX);
    for (size_t i = 0; i < neutral.count; i++) {
        buffer_append_c(&advice, " or send ");
        json_write_tree(&(JsonWriter){ .out = &advice }, &neutral.items[i]);
    }
    return api_unsupported(error, row->key, "'%s' is not supported; leave it out%.*s", row->key,
                           STR_ARG(buffer_str(&advice)));
}

bool fields_check_unsupported(const Json *object, const Unsupported *table, Arena *mem,
                              ApiError *error)
{
    for (const Unsupported *row = table; row->key; row++) {
        const Json *value = json_get(object, row->key);
        if (json_present(value) && !check_unsupported(value, row, mem, error))
            return false;
    }
    return true;
}
