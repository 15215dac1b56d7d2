/* /v1/rerank, as Jina, Cohere and llama-server have it. A body with `texts` is in the form of
 * Text Embeddings Inference, whose reply is a bare array. */
#include "net/api/encoders.h"
#include "rt/sort.h"
#include "rt/str.h"

typedef struct {
    bool bare;
    size_t shown;
    uint32_t *order;
    Str *texts; /* NULL unless they are to be sent back */
} Notes;

static bool read_documents(const Incoming *in, const char *key, EncoderRequest *out,
                           ApiError *error)
{
    const Json *list;
    if (!field_of_type(in->body, key, JSON_ARRAY, &list, error))
        return false;
    if (!json_count(list))
        return api_missing(error, key);
    if (list->count > MAX_INPUTS)
        return api_refuse(error, key, "'%s' has %u items, over the limit of %d", key, list->count,
                          MAX_INPUTS);
    EncoderInput *inputs = ARENA_ARRAY(in->scratch, EncoderInput, list->count);
    if (!inputs)
        return api_no_memory(error);
    *out = (EncoderRequest){ inputs, list->count, .field = key };
    for (size_t i = 0; i < out->count; i++) {
        const Json *item = json_at(list, i);
        if (!json_to_str(json_is(item, JSON_OBJECT) ? json_get(item, "text") : item,
                         &inputs[i].text))
            return api_refuse(error, key, "'%s' must hold strings, or objects with a \"text\"",
                              key);
    }
    return true;
}

static bool keep_notes(const Incoming *in, const EncoderRequest *asked, Notes *notes,
                       ApiError *error)
{
    int64_t top = MAX_INPUTS;
    bool with_texts = false;
    if (!field_integer(in->body, "top_k", 0, INT64_MAX, &top, error) ||
        !field_integer(in->body, "top_n", 0, INT64_MAX, &top, error) ||
        !field_bool(in->body, "return_text", &with_texts, error) ||
        !field_bool(in->body, "return_documents", &with_texts, error))
        return false;
    notes->shown = top ? MIN((size_t)top, asked->count) : asked->count;
    notes->order = ARENA_ARRAY(in->keep, uint32_t, asked->count);
    notes->texts = with_texts ? ARENA_ARRAY(in->keep, Str, asked->count) : NULL;
    bool ok = notes->order && (notes->texts || !with_texts);
    for (size_t i = 0; ok && with_texts && i < asked->count; i++)
        ok = str_copy(in->keep, asked->inputs[i].text, &notes->texts[i]);
    return ok || api_no_memory(error);
}

static bool read_rerank(const Incoming *in, Call *out, ApiError *error)
{
    static const Unsupported unsupported[] = {
        { "raw_scores", "[true]" },     { "rank_fields", "[[], [\"text\"]]" },
        { "max_tokens_per_doc", "[]" }, { "max_chunks_per_doc", "[]" },
        { "instruction", "[\"\"]" },    { 0 },
    };
    Notes *notes = out->reply.notes = ARENA_NEW(in->keep, Notes);
    EncoderRequest asked;
    if (!notes)
        return api_no_memory(error);
    notes->bare = json_get(in->body, "texts") && !json_get(in->body, "documents");
    if (!fields_check_unsupported(in->body, unsupported, in->scratch, error) ||
        !read_documents(in, notes->bare ? "texts" : "documents", &asked, error) ||
        !field_string(in->body, "query", &asked.query, error) ||
        !field_bool(in->body, "receipt", &out->reply.receipt, error))
        return false;
    if (!asked.query.len)
        return api_missing(error, "query");
    if (notes->bare && out->reply.receipt)
        return api_unsupported(error, "receipt",
                               "this reply has no place for a 'receipt'; send 'documents'");
    return encoder_read_truncation(in, &asked, error) && keep_notes(in, &asked, notes, error) &&
           encoder_call(in, PROMPT_RERANK, asked, out, error);
}

/* Orders as the value does. */
static int64_t f32_rank(uint32_t bits)
{
    int64_t size = bits & INT32_MAX;
    return bits >> 31 ? -size : size;
}

/* The best first, and of equal scores the earlier document. */
static int compare_documents(const void *left, const void *right, void *context)
{
    const uint32_t *scores = ((const Encoded *)context)->values;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    if (f32_rank(scores[a]) != f32_rank(scores[b]))
        return f32_rank(scores[a]) > f32_rank(scores[b]) ? -1 : 1;
    return (int)a - (int)b;
}

static void write_start(Reply *reply)
{
    Notes *notes = reply->options.notes;
    Encoded scores = *reply_encoded(reply);
    for (uint32_t i = 0; i < scores.count; i++)
        notes->order[i] = i;
    sort(notes->order, scores.count, sizeof *notes->order, compare_documents, &scores);
    if (!notes->bare) {
        json_begin_object(&reply->json);
        put_text(&reply->json, "object", "list");
        put_text(&reply->json, "id", reply->id);
        json_write_key(&reply->json, "results");
    }
    json_begin_array(&reply->json);
}

static bool write_part(Reply *reply, size_t choice, size_t place)
{
    (void)choice;
    const Notes *notes = reply->options.notes;
    JsonWriter *w = &reply->json;
    size_t index = notes->order[place];
    json_begin_object(w);
    put_count(w, "index", index);
    json_write_key(w, notes->bare ? "score" : "relevance_score");
    write_f32(w, reply_encoded(reply)->values[index]);
    if (notes->texts && !notes->bare)
        open_object(w, "document");
    if (notes->texts)
        put_str(w, "text", notes->texts[index]);
    if (notes->texts && !notes->bare)
        json_end_object(w);
    json_end_object(w);
    return place + 1 < notes->shown;
}

static void write_end(Reply *reply)
{
    const Notes *notes = reply->options.notes;
    encoder_end_list(reply, notes->bare);
}

const Dialect rerank = { .encoder_kind = PROMPT_RERANK,
                         .read = read_rerank,
                         .write_start = write_start,
                         .write_part = write_part,
                         .write_end = write_end };
