/* A LoRA adapter with seeded weights, for a model of gguf/generated.h. The audit depends on its
 * bytes. */
#ifndef GGUF_GENERATED_ADAPTER_H
#define GGUF_GENERATED_ADAPTER_H

#include "gguf/writer.h"

/* It changes every matrix of the base that can be changed, the output too, with ranks that differ.
 * Writes to the path, or if that is NULL to the buffer. */
MUST_USE bool generated_adapter_write(const Gguf *base, uint64_t seed, const char *path,
                                      Buffer *buffer, Error *err);

#endif
