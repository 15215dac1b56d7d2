/* BERT, as an embedding model or a cross-encoder. */
#ifndef GGUF_HF_BERT_H
#define GGUF_HF_BERT_H

#include "gguf/hf/plan.h"

/* The part of hf_read_config for this family. */
MUST_USE bool hf_read_bert(const Json *json, HfConfig *out, Error *err);
/* Gives old tensors their present names, and marks as used those that inference does not need. */
MUST_USE bool hf_modernize_bert(Safetensors *checkpoint, Pooling pooling, Arena *mem, Error *err);
MUST_USE bool hf_plan_bert(Plan *plan, const HfConfig *config);

#endif
