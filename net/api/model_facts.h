/* What vLLM's and llama-server's clients ask about a model, told from its file without loading it.
 * With several models, ?model=NAME picks one. */
#ifndef NET_API_MODEL_FACTS_H
#define NET_API_MODEL_FACTS_H

#include "net/api/api.h"

MUST_USE bool answer_tokenizer_info(Lookup *lookup, Buffer *out, ApiError *error);
MUST_USE bool answer_props(Lookup *lookup, Buffer *out, ApiError *error);

/* The template that a chat without tools gets; empty if there is none. */
Str card_template(const ModelCard *card);

/* The model of a name that is still percent-encoded. */
MUST_USE const Served *find_escaped_model(const Catalog *catalog, Str escaped, ApiError *error);

#endif
