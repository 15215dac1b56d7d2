/* Writes a GGUF model again with another mix of tensor types. */
#ifndef GGUF_REQUANTIZE_H
#define GGUF_REQUANTIZE_H

#include "gguf/encode.h"

/* A split model becomes one file. Without allow_quantized, the input must be F32, F16 or BF16. */
MUST_USE bool requantize_model(const Gguf *input, bool allow_quantized,
                               const EncodeOptions *options, Arena *mem, Error *err);

#endif
