/* OpenAI's /v1/embeddings, and llama-server's own form, whose reply is a bare array. */
#include "net/api/encoders.h"
#include "rt/str.h"

typedef struct {
    bool base64, bare;
} Notes;

static bool read_as(const Incoming *in, bool bare, Call *out, ApiError *error)
{
    Notes *notes = out->reply.notes = ARENA_NEW(in->keep, Notes);
    EncoderRequest asked = { 0 };
    Str format = STR("float");
    if (!notes)
        return api_no_memory(error);
    const char *key =
        json_get(in->body, "content") && !json_get(in->body, "input") ? "content" : "input";
    if (!encoder_read_inputs(in, key, &asked, error) || !encoder_read_options(in, &asked, error) ||
        !field_string(in->body, "encoding_format", &format, error) ||
        !field_bool(in->body, "receipt", &out->reply.receipt, error))
        return false;
    *notes = (Notes){ str_equal_c(format, "base64"), bare };
    if (!notes->base64 && !str_equal_c(format, "float"))
        return api_refuse(error, "encoding_format",
                          "'encoding_format' must be \"float\" or \"base64\"");
    if (bare && out->reply.receipt)
        return api_unsupported(error, "receipt",
                               "this reply has no place for a 'receipt'; use /v1/embeddings");
    return encoder_call(in, PROMPT_EMBEDDING, asked, out, error);
}

static bool read_openai(const Incoming *in, Call *out, ApiError *error)
{
    return read_as(in, false, out, error);
}

/* An OpenAI client whose base URL lacks /v1 comes here too, and never sends `content`. */
static bool read_llama(const Incoming *in, Call *out, ApiError *error)
{
    return read_as(in, json_get(in->body, "content"), out, error);
}

static void write_base64(JsonWriter *w, Str bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    json_write_raw(w, STR("\""));
    for (size_t at = 0; at < bytes.len; at += 3) {
        size_t count = MIN(bytes.len - at, 3);
        uint32_t group = 0;
        uint8_t text[4];
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)bytes.ptr[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < sizeof text; i++)
            text[i] = (uint8_t)(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=');
        buffer_append(w->out, str_make(text, sizeof text));
    }
    buffer_append_byte(w->out, '"');
}

static void write_start(Reply *reply)
{
    const Notes *notes = reply->options.notes;
    if (!notes->bare) {
        json_begin_object(&reply->json);
        put_text(&reply->json, "object", "list");
        json_write_key(&reply->json, "data");
    }
    json_begin_array(&reply->json);
}

static bool write_part(Reply *reply, size_t choice, size_t index)
{
    (void)choice;
    const Notes *notes = reply->options.notes;
    const Encoded *encoded = reply_encoded(reply);
    JsonWriter *w = &reply->json;
    json_begin_object(w);
    put_text(w, "object", "embedding");
    put_count(w, "index", index);
    json_write_key(w, "embedding");
    if (notes->bare) /* a list of one, as there would be a vector for each token without pooling */
        json_begin_array(w);
    if (notes->base64)
        write_base64(w, encoded_bytes(encoded, index));
    else
        write_vector(w, encoded, index);
    if (notes->bare)
        json_end_array(w);
    json_end_object(w);
    return index + 1 < encoded->count;
}

static void write_end(Reply *reply)
{
    const Notes *notes = reply->options.notes;
    encoder_end_list(reply, notes->bare);
}

#define EMBEDDINGS(reader)                                                                         \
    {                                                                                              \
        .encoder_kind = PROMPT_EMBEDDING, .read = (reader), .write_start = write_start,            \
        .write_part = write_part, .write_end = write_end                                           \
    }

const Dialect openai_embeddings = EMBEDDINGS(read_openai);
const Dialect llama_embeddings = EMBEDDINGS(read_llama);
