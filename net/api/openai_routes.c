/* OpenAI's paths, and its list of models. Anthropic's has the same path, so it has their keys too.
 */
#include "net/api/encoders.h"
#include "net/api/model_facts.h"
#include "net/api/ollama.h"
#include "net/api/openai.h"
#include "net/api/put.h"
#include "net/api/routes.h"

static void write_model(const Catalog *catalog, const Served *served, JsonWriter *w)
{
    json_begin_object(w);
    put_str(w, "id", served->name);
    put_text(w, "object", "model");
    put_count(w, "created", (uint64_t)served->card.created);
    put_text(w, "owned_by", "local");
    put_count(w, "max_model_len", catalog_state(catalog, served).context);
    put_text(w, "sha256", card_sha256(&served->card));
    Pooling pooling = pooling_of_file(served->card.file);
    put_text(w, "task", pooling == POOLING_RANK ? "rerank" : pooling ? "embed" : "generate");
    put_text(w, "type", "model");
    put_str(w, "display_name", served->name);
    put_text(w, "lifecycle", "active");
    ollama_put_time(w, "created_at", served->card.created);
    json_end_object(w);
}

static bool answer_models(Lookup *lookup, Buffer *out, ApiError *error)
{
    (void)error;
    JsonWriter w = { .out = out };
    json_begin_object(&w);
    put_text(&w, "object", "list");
    open_array(&w, "data");
    for (size_t i = 0; i < catalog_count(lookup->catalog); i++)
        write_model(lookup->catalog, catalog_at(lookup->catalog, i), &w);
    json_end_array(&w);
    put_bool(&w, "has_more", false);
    json_end_object(&w);
    buffer_append_byte(out, '\n');
    return true;
}

static bool answer_model(Lookup *lookup, Buffer *out, ApiError *error)
{
    const Served *served = find_escaped_model(lookup->catalog, lookup->tail, error);
    if (!served)
        return false;
    write_model(lookup->catalog, served, &(JsonWriter){ .out = out });
    buffer_append_byte(out, '\n');
    return true;
}

const Route openai_routes[] = {
    { "/v1/models", openai_write_error, .answer = answer_models, .content_type = JSON_TYPE },
    { "/v1/models/*", openai_write_error, .answer = answer_model, .content_type = JSON_TYPE },
    { "/v1/chat/completions", openai_write_error, .dialect = &openai_chat },
    { "/v1/completions", openai_write_error, .dialect = &openai_completions },
    { "/v1/responses", responses_write_error, .dialect = &openai_responses },
    { "/v1/embeddings", openai_write_error, .dialect = &openai_embeddings },
    { "/v1/rerank", openai_write_error, .dialect = &rerank },
    { "/v2/rerank", openai_write_error, .dialect = &rerank },
    /* For a client whose base URL lacks /v1, as llama-server allows. */
    { "/models", openai_write_error, .answer = answer_models, .content_type = JSON_TYPE },
    { "/chat/completions", openai_write_error, .dialect = &openai_chat },
    { "/responses", responses_write_error, .dialect = &openai_responses },
    { "/embeddings", openai_write_error, .dialect = &llama_embeddings },
    { "/rerank", openai_write_error, .dialect = &rerank },
    /* llama-server's own. */
    { "/embedding", openai_write_error, .dialect = &llama_embeddings },
    { "/reranking", openai_write_error, .dialect = &rerank },
    { "/v1/reranking", openai_write_error, .dialect = &rerank },
    { "/completion", openai_write_error, .dialect = &llama_completion },
    { "/completions", openai_write_error, .dialect = &llama_completion },
    { 0 },
};
