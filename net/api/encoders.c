#include "net/api/encoders.h"

#include "rt/decimal.h"

bool encoder_read_inputs(const Incoming *in, const char *key, EncoderRequest *out, ApiError *error)
{
    const Json *given = json_get(in->body, key);
    if (!json_present(given) || (json_is(given, JSON_ARRAY) && !given->count))
        return api_missing(error, key);
    bool is_list = json_is(given, JSON_ARRAY) && !json_is(json_at(given, 0), JSON_NUMBER);
    size_t count = is_list ? given->count : 1;
    if (count > MAX_INPUTS)
        return api_refuse(error, key, "'%s' has %zu items, over the limit of %d", key, count,
                          MAX_INPUTS);
    EncoderInput *inputs = ARENA_ARRAY(in->scratch, EncoderInput, count);
    if (!inputs)
        return api_no_memory(error);
    out->inputs = inputs;
    out->count = count;
    out->field = key;
    for (size_t i = 0; i < count; i++) {
        const Json *item = is_list ? json_at(given, i) : given;
        if (json_to_str(item, &inputs[i].text))
            continue;
        if (!json_is(item, JSON_ARRAY))
            return api_refuse(error, key, "'%s' must hold strings or arrays of token ids, not %s",
                              key, json_type_name(item));
        if (!read_token_ids(item, key, in->served->tokenizer, in->scratch, &inputs[i].ids, error))
            return false;
    }
    return true;
}

bool encoder_read_truncation(const Incoming *in, EncoderRequest *out, ApiError *error)
{
    static const Unsupported unsupported[] = {
        { "stream", "[false]" },
        { "lora", "[[]]" },
        { "add_special_tokens", "[true]" },
        { "truncation_side", "[\"right\"]" },
        { "truncation_direction", "[\"right\", \"Right\"]" },
        { 0 },
    };
    const char *key = "truncate_prompt_tokens";
    int64_t limit = -1;
    if (!fields_check_unsupported(in->body, unsupported, in->scratch, error) ||
        !field_bool(in->body, "truncate", &out->truncate, error) ||
        !field_integer(in->body, key, -1, (int64_t)in->served->context, &limit, error))
        return false;
    if (!limit)
        return api_refuse(error, key, "'%s' cannot be 0; -1 means the model's context", key);
    bool limited = json_present(json_get(in->body, key));
    if (limited && !out->truncate && json_present(json_get(in->body, "truncate")))
        return api_refuse(error, key, "'%s' cannot go with a 'truncate' of false", key);
    out->truncate |= limited;
    out->limit = (size_t)MAX(limit, 0);
    return true;
}

bool encoder_read_options(const Incoming *in, EncoderRequest *out, ApiError *error)
{
    enum { UNNORMALIZED = -1, EUCLIDEAN = 2 };
    /* Other servers' ways to ask for another size or encoding. */
    static const Unsupported unsupported[] = {
        { "embed_dtype", "[\"float32\"]" },
        { "endianness", "[\"native\", \"little\"]" },
        { "output_dimension", "[]" },
        { "output_dtype", "[\"float\"]" },
        { 0 },
    };
    const char *key = "embd_normalize";
    int64_t dimensions = 0, norm = out->unnormalized ? UNNORMALIZED : EUCLIDEAN;
    if (!fields_check_unsupported(in->body, unsupported, in->scratch, error) ||
        !field_integer(in->body, "dimensions", 1, INT32_MAX, &dimensions, error) ||
        !field_integer(in->body, key, UNNORMALIZED, INT32_MAX, &norm, error))
        return false;
    if (norm != UNNORMALIZED && norm != EUCLIDEAN)
        return api_unsupported(error, key, "'%s' can only be 2, or -1 for none", key);
    bool normalize = norm == EUCLIDEAN;
    if (!field_bool(in->body, "normalize", &normalize, error))
        return false;
    out->dimensions = (size_t)dimensions;
    out->unnormalized = !normalize;
    return encoder_read_truncation(in, out, error);
}

bool encoder_call(const Incoming *in, PromptKind kind, EncoderRequest asked, Call *out,
                  ApiError *error)
{
    Request request = request_defaults();
    request.kind = kind;
    request.encoder = asked;
    return call_set_prompts(out, &request, 1, in->scratch, error);
}

void write_f32(JsonWriter *w, uint32_t bits)
{
    DecimalText number = decimal_from_f32(bits);
    json_write_raw(w, decimal_str(&number));
}

void write_vector(JsonWriter *w, const Encoded *encoded, size_t index)
{
    json_begin_array(w);
    for (size_t i = 0; i < encoded->per_input; i++)
        write_f32(w, encoded_at(encoded, index)[i]);
    json_end_array(w);
}

void encoder_end_list(Reply *reply, bool bare)
{
    JsonWriter *w = &reply->json;
    json_end_array(w);
    if (bare)
        return;
    put_str(w, "model", reply->served->name);
    open_object(w, "usage");
    put_count(w, "prompt_tokens", reply_usage(reply).prompt);
    put_count(w, "total_tokens", reply_usage(reply).prompt);
    json_end_object(w);
    encoder_put_evidence(reply);
    json_end_object(w);
}

void encoder_put_evidence(Reply *reply)
{
    if (reply_encoded(reply)->cut_tokens)
        put_count(&reply->json, "truncated_tokens", reply_encoded(reply)->cut_tokens);
    put_text(&reply->json, "system_fingerprint", reply->served->fingerprint.text);
    put_evidence(&reply->json, reply->choices);
}
