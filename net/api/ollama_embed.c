/* Ollama's /api/embed, and the older /api/embeddings, whose one vector is not normalized. */
#include "net/api/encoders.h"
#include "net/api/ollama.h"
#include "rt/platform.h"
#include "rt/str.h"

/* ---- Requests ---- */

static ModelNeed embed_model(const Json *body, Str *name)
{
    return ollama_choose_model(body, ollama_is_blank(body, "input"), name);
}

static ModelNeed embeddings_model(const Json *body, Str *name)
{
    return ollama_choose_model(body, ollama_is_blank(body, "prompt"), name);
}

/* As for generation, a smaller num_ctx is a bound. The other options are for sampling. */
static bool read_options(const Incoming *in, EncoderRequest *asked, Call *out, ApiError *error)
{
    const Json *options;
    int64_t limit = 0;
    bool ok = encoder_read_options(in, asked, error) &&
              field_of_type(in->body, "options", JSON_OBJECT, &options, error) &&
              field_integer(in->body, "num_ctx", -1, INT64_MAX, &limit, error) &&
              field_integer(options, "num_ctx", -1, INT64_MAX, &limit, error) &&
              field_bool(options, "receipt", &out->reply.receipt, error);
    if (limit > 0)
        asked->limit = asked->limit ? MIN(asked->limit, (size_t)limit) : (size_t)limit;
    return ok;
}

/* With nothing to embed, a request only loads or unloads the model. */
static bool read_as(const Incoming *in, bool older, Call *out, ApiError *error)
{
    const char *key = older ? "prompt" : "input", *other = older ? "input" : "prompt";
    EncoderRequest asked = { .unnormalized = older };
    Str text;
    if (!ollama_read_envelope(in, false, out, error) ||
        (older && !field_string(in->body, key, &text, error)))
        return false;
    out->reply.stream = false;
    if (!ollama_is_blank(in->body, key))
        return encoder_read_inputs(in, key, &asked, error) &&
               read_options(in, &asked, out, error) &&
               encoder_call(in, PROMPT_EMBEDDING, asked, out, error);
    if (!ollama_is_blank(in->body, other))
        return api_refuse(error, key, "this route reads '%s', not '%s'", key, other);
    JsonWriter w = { .out = &out->direct.body };
    json_begin_object(&w);
    put_str(&w, "model", ((OllamaNotes *)out->reply.notes)->model);
    open_array(&w, older ? "embedding" : "embeddings");
    json_end_array(&w);
    json_end_object(&w);
    buffer_append_byte(w.out, '\n');
    return true;
}

static bool read_embed(const Incoming *in, Call *out, ApiError *error)
{
    return read_as(in, false, out, error);
}

static bool read_embeddings(const Incoming *in, Call *out, ApiError *error)
{
    return read_as(in, true, out, error);
}

/* ---- Replies ---- */

static void start_embed(Reply *reply)
{
    json_begin_object(&reply->json);
    put_str(&reply->json, "model", ((OllamaNotes *)reply->options.notes)->model);
    open_array(&reply->json, "embeddings");
}

static void start_embeddings(Reply *reply)
{
    json_begin_object(&reply->json);
    json_write_key(&reply->json, "embedding");
}

static bool write_part(Reply *reply, size_t choice, size_t index)
{
    (void)choice;
    write_vector(&reply->json, reply_encoded(reply), index);
    return index + 1 < reply_encoded(reply)->count;
}

static void end_embeddings(Reply *reply)
{
    encoder_put_evidence(reply);
    json_end_object(&reply->json);
}

static void end_embed(Reply *reply)
{
    JsonWriter *w = &reply->json;
    json_end_array(w);
    put_count(w, "total_duration", os_monotonic_ns() - reply->started_ns);
    put_count(w, "load_duration", reply->load_ns);
    put_count(w, "prompt_eval_count", reply_usage(reply).prompt);
    end_embeddings(reply);
}

const Dialect ollama_embed = { .encoder_kind = PROMPT_EMBEDDING,
                               .choose_model = embed_model,
                               .read = read_embed,
                               .write_start = start_embed,
                               .write_part = write_part,
                               .write_end = end_embed };

const Dialect ollama_embeddings = { .encoder_kind = PROMPT_EMBEDDING,
                                    .choose_model = embeddings_model,
                                    .read = read_embeddings,
                                    .write_start = start_embeddings,
                                    .write_part = write_part,
                                    .write_end = end_embeddings };
