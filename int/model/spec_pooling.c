/* The keys that make a model an encoder: one that gives a vector or a score for a whole text. */
#include "int/model/spec_reader.h"
#include "rt/str.h"

/* A pair of texts needs a frame, which is BERT's own or one that the file spells out. */
static bool check_ranking(Reader *r)
{
    Str tokenizer = { 0 }, activation = STR("tanh");
    if (!gguf_get_string(r->gguf, "tokenizer.ggml.model", GGUF_OPTIONAL, &tokenizer, r->err) ||
        !gguf_get_string(r->gguf, key(r, "classifier.activation"), GGUF_OPTIONAL, &activation,
                         r->err))
        return false;
    if (!str_equal_c(activation, "tanh"))
        return refuse_key(r);
    if (r->spec->architecture->bidirectional)
        return str_equal_c(tokenizer, "bert") ||
               fail(r->err, "a bert reranker is supported only with a WordPiece vocabulary");
    Str template = { 0 };
    if (!gguf_get_string(r->gguf, RERANK_TEMPLATE_KEY, GGUF_REQUIRED, &template, r->err))
        return false;
    size_t query = str_find(template, STR(RERANK_QUERY));
    size_t document = str_find(template, STR(RERANK_DOCUMENT));
    return (query < document && document != STR_NOT_FOUND) ||
           fail(r->err, RERANK_TEMPLATE_KEY " must hold " RERANK_QUERY ", then " RERANK_DOCUMENT);
}

bool spec_read_pooling(Reader *r)
{
    const Architecture *architecture = r->spec->architecture;
    bool causal = !architecture->bidirectional;
    if (!gguf_get_bool(r->gguf, key(r, "attention.causal"), GGUF_OPTIONAL, &causal, r->err))
        return false;
    if (causal == architecture->bidirectional)
        return refuse_key(r);
    if (!read_size(r, "pooling_type", GGUF_OPTIONAL, POOLING_NONE, POOLING_RANK, &(size_t){ 0 }))
        return false;
    r->spec->pooling = pooling_of_file(r->gguf);
    if (r->spec->pooling && !architecture->may_pool)
        return refuse_key(r);
    return r->spec->pooling != POOLING_RANK || check_ranking(r);
}
