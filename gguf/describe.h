/* What `inspect` prints: a file's metadata and a census of its tensor types. */
#ifndef GGUF_DESCRIBE_H
#define GGUF_DESCRIBE_H

#include "gguf/gguf.h"
#include "rt/buffer.h"

/* Appends to *out, in whose overflow flag a lack of memory shows. */
void gguf_describe_text(const Gguf *gguf, bool list_tensors, Buffer *out);
void gguf_describe_json(const Gguf *gguf, bool list_tensors, Buffer *out);

#endif
