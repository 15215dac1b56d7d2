/* Writes a GGUF version 3 file as a stream: put the metadata and describe the tensors, in any
 * order; start; write the tensors' bytes in the order described; finish; destroy.
 * The put calls copy their arguments and cannot fail: starting reports a head that was too large.
 * They do not look for repeated names, so tests can write bad files. */
#ifndef GGUF_WRITER_H
#define GGUF_WRITER_H

#include "gguf/gguf.h"
#include "rt/buffer.h"

typedef struct GgufWriter GgufWriter;

MUST_USE bool gguf_writer_create(GgufWriter **out, Error *err);
/* Removes the temporary file if the writer did not finish. Accepts NULL. */
void gguf_writer_destroy(GgufWriter *writer);

/* A number or boolean, from the low bits. */
void gguf_put_scalar(GgufWriter *writer, const char *key, GgufValueType type, uint64_t bits);
void gguf_put_u32(GgufWriter *writer, const char *key, uint32_t value);
void gguf_put_f32(GgufWriter *writer, const char *key, uint32_t bits);
void gguf_put_bool(GgufWriter *writer, const char *key, bool value);
void gguf_put_string(GgufWriter *writer, const char *key, Str value);
void gguf_put_strings(GgufWriter *writer, const char *key, const Str *items, size_t count);
/* An array of numbers, each gguf_value_bytes(type) wide. */
void gguf_put_numbers(GgufWriter *writer, const char *key, GgufValueType type, const void *items,
                      size_t count);
/* An entry of another file. The alignment is always 32, so leave out general.alignment. */
void gguf_put_entry(GgufWriter *writer, const GgufEntry *entry);

/* dims[0] is the row length, a whole number of blocks. */
void gguf_put_tensor(GgufWriter *writer, const char *name, GgufType type, size_t dim_count,
                     const uint64_t *dims);

/* Writes under a temporary name beside path, which gguf_writer_finish renames to it. */
MUST_USE bool gguf_writer_start_file(GgufWriter *writer, const char *path, Error *err);
/* Appends to *out instead. */
MUST_USE bool gguf_writer_start_buffer(GgufWriter *writer, Buffer *out, Error *err);
/* The next bytes of the current tensor, in pieces of any size. Padding is added as needed. */
MUST_USE bool gguf_write_data(GgufWriter *writer, const void *bytes, size_t len, Error *err);
MUST_USE bool gguf_writer_finish(GgufWriter *writer, Error *err);

#endif
