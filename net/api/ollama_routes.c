/* Ollama's paths, and the refusals for those that manage models. */
#include "net/api/encoders.h"
#include "net/api/ollama.h"
#include "net/api/routes.h"
#include "rt/version.h"

/* The release of Ollama whose API this follows. Clients compare it with a minimum. */
#define OLLAMA_VERSION "0.15.0"

#define HOW_TO_ADD                                                                                 \
    "this server does not download, upload or change models. To add one, put its GGUF file in "    \
    "the folder given to 'engine serve --models DIR', or run 'engine serve -m FILE'"

static bool answer_version(Lookup *lookup, Buffer *out, ApiError *error)
{
    (void)lookup, (void)error;
    buffer_append_c(out,
                    "{\"version\":\"" OLLAMA_VERSION "\",\"engine\":\"" ENGINE_VERSION "\"}\n");
    return true;
}

static bool refuse_management(const Incoming *in, Call *out, ApiError *error)
{
    (void)in, (void)out;
    return api_fail(error, HTTP_BAD_REQUEST, NULL, "unsupported_route", HOW_TO_ADD);
}

/* A DELETE, or the upload of a blob, fails before it reaches the dialect, yet needs its advice. */
static void write_management_error(const ApiError *error, Buffer *out)
{
    bool advise = error->status == HTTP_BAD_REQUEST || error->status == HTTP_METHOD_NOT_ALLOWED ||
                  error->status == HTTP_CONTENT_TOO_LARGE;
    ollama_write_error(advise ? &(ApiError){ .message = { HOW_TO_ADD } } : error, out);
}

static const Dialect management = { .choose_model = choose_no_model, .read = refuse_management };

const Route ollama_routes[] = {
    { "/api/chat", ollama_write_error, .dialect = &ollama_chat },
    { "/api/generate", ollama_write_error, .dialect = &ollama_generate },
    { "/api/show", ollama_write_error, .dialect = &ollama_show },
    { "/api/tags", ollama_write_error, .answer = ollama_answer_tags, .content_type = JSON_TYPE },
    { "/api/ps", ollama_write_error, .answer = ollama_answer_ps, .content_type = JSON_TYPE },
    { "/api/version", ollama_write_error, .answer = answer_version, .content_type = JSON_TYPE,
      .while_loading = true },
    { "/api/embed", ollama_write_error, .dialect = &ollama_embed },
    { "/api/embeddings", ollama_write_error, .dialect = &ollama_embeddings },
    { "/api/pull", write_management_error, .dialect = &management },
    { "/api/push", write_management_error, .dialect = &management },
    { "/api/create", write_management_error, .dialect = &management },
    { "/api/copy", write_management_error, .dialect = &management },
    { "/api/delete", write_management_error, .dialect = &management },
    { "/api/blobs/*", write_management_error, .dialect = &management },
    { 0 },
};
