/* What a file says of being an encoder: a model that pools, and generates nothing. */
#ifndef GGUF_POOLING_H
#define GGUF_POOLING_H

#include "gguf/gguf.h"

/* The values of pooling_type. */
typedef enum { POOLING_NONE, POOLING_MEAN, POOLING_FIRST, POOLING_LAST, POOLING_RANK } Pooling;

/* How a causal reranker is shown a pair of texts. */
#define RERANK_TEMPLATE_KEY "tokenizer.chat_template.rerank"
#define RERANK_QUERY        "{query}"
#define RERANK_DOCUMENT     "{document}"

/* Of a file that may not load at all. */
Pooling pooling_of_file(const Gguf *gguf);

#endif
