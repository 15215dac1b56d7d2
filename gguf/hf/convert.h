/* Turns a Hugging Face folder into a GGUF file. The bytes depend on the files' contents alone. */
#ifndef GGUF_HF_CONVERT_H
#define GGUF_HF_CONVERT_H

#include "gguf/encode.h"

#define HF_MODEL_TYPES                                                                             \
    "llama, mistral, mixtral, qwen2, qwen2_moe, qwen3, qwen3_moe, granite, granitemoe,\n"          \
    "  gemma3, gemma3_text, phi3, gpt_oss, qwen3_5, qwen3_5_text, gpt2, bert"

/* A name that is not empty becomes general.name. */
MUST_USE bool hf_convert(const char *path, Str name, const EncodeOptions *options, Arena *mem,
                         Error *err);

#endif
