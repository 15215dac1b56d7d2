#include "net/api/fields.h"

#include "rt/decimal.h"
#include "rt/str.h"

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

bool field_stop(const Json *object, Arena *mem, Request *out, ApiError *error)
{
    const Json *stop = json_get(object, "stop");
    bool is_list = json_is(stop, JSON_ARRAY);
    size_t count = is_list ? stop->count : 1;
    if (count > STOPS_MAX)
        return api_refuse(error, "stop", "'stop' has %zu strings, over the limit of %d", count,
                          STOPS_MAX);
    Str *stops = ARENA_ARRAY(mem, Str, count);
    if (!stops)
        return api_no_memory(error);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const Json *item = is_list ? json_at(stop, i) : stop;
        if (json_present(item) && !json_to_str(item, &stops[kept++]))
            return api_refuse(error, "stop", "'stop' must be a string or strings, not %s",
                              json_type_name(item));
    }
    if (kept) {
        out->stops = stops;
        out->stop_count = kept;
    }
    return true;
}

static bool read_bias(Str token, const Json *bias, LogitBias *out, ApiError *error)
{
    bool ban = json_is(bias, JSON_BOOL) && !bias->boolean;
    if (!ban && !json_is(bias, JSON_NUMBER))
        return api_refuse(error, "logit_bias", "a bias in 'logit_bias' must be a number or false");
    return logit_bias_parse("logit_bias", token, ban ? STR("false") : json_text(bias), out,
                            &error->message) ||
           refuse_as_is(error, "logit_bias");
}

/* OpenAI's {"id": bias}, or llama-server's [[id, bias]]. */
bool field_logit_bias(const Json *object, Arena *mem, Request *out, ApiError *error)
{
    const Json *list = json_get(object, "logit_bias");
    bool pairs = json_is(list, JSON_ARRAY);
    if (!pairs && !field_of_type(object, "logit_bias", JSON_OBJECT, &list, error))
        return false;
    if (!list)
        return true;
    LogitBias *biases = ARENA_ARRAY(mem, LogitBias, list->count);
    if (!biases)
        return api_no_memory(error);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        const Json *pair = json_at(list, i);
        if (pairs && (json_count(pair) != 2 || !json_is(json_at(pair, 0), JSON_NUMBER)))
            return api_refuse(error, "logit_bias",
                              "item %zu of 'logit_bias' is not a pair [token id, bias]", i);
        Str token = pairs ? json_text(json_at(pair, 0)) : list->members[i].key;
        const Json *bias = pairs ? json_at(pair, 1) : &list->members[i].value;
        if (json_present(bias) && !read_bias(token, bias, &biases[kept++], error))
            return false;
    }
    if (kept) {
        out->biases = biases;
        out->bias_count = kept;
    }
    return true;
}

bool field_chat_template_kwargs(const Json *object, Arena *mem, Request *out, ApiError *error)
{
    const Json *given, *defaults = out->template_arguments;
    if (!field_of_type(object, "chat_template_kwargs", JSON_OBJECT, &given, error))
        return false;
    if (!given)
        return true;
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
    return api_fail(error, HTTP_BAD_REQUEST, row->key, "unsupported_parameter",
                    "'%s' is not supported; leave it out%.*s", row->key,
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
