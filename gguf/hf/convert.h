/* Turns a Hugging Face folder into a GGUF file. The bytes depend on the files' contents alone. */
#ifndef GGUF_HF_CONVERT_H
#define GGUF_HF_CONVERT_H

#include "gguf/encode.h"

/* A name that is not empty becomes general.name. */
MUST_USE bool hf_convert(const char *path, Str name, const EncodeOptions *options, Arena *mem,
                         Error *err);

#endif
