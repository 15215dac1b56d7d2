/* Reads GGUF files, versions 2 and 3, whole or split.
 * Input:   untrusted. Opening checks the container and every tensor's shape and place, but not
 *          that the types are supported or that the file is a model: see gguf_check_runnable.
 * Memory:  metadata is copied, and every Str and array lives until gguf_close. The file is never
 *          mapped, so truncating it gives an error and not a signal.
 * Threads: calls that take a const Gguf may run at once.
 * Errors:  the calls that touch the file name it; the getters name only the key. */
#ifndef GGUF_GGUF_H
#define GGUF_GGUF_H

#include "gguf/blocks.h"
#include "rt/base.h"

typedef struct Gguf Gguf;

/* The most that a model may have, to be run, converted or quantized. */
enum { MAX_LAYERS = 1024 };

/* For a split model, path names part one. An executable that `pack` wrote stands for the model
 * inside it: every call below answers as for the original files. */
MUST_USE bool gguf_open(const char *path, Gguf **out, Error *err);
/* The bytes must outlive the result. */
MUST_USE bool gguf_open_memory(Str bytes, Gguf **out, Error *err);
/* Accepts NULL. */
void gguf_close(Gguf *gguf);

uint32_t gguf_version(const Gguf *gguf);
/* The name that the model was packed under; empty unless it is inside an executable. */
Str gguf_packed_name(const Gguf *gguf);
size_t gguf_part_count(const Gguf *gguf);
/* Bytes in all parts together. */
uint64_t gguf_total_size(const Gguf *gguf);
/* Of part one, up to its tensors' data. */
uint64_t gguf_metadata_bytes(const Gguf *gguf);
/* Fails if a part's size or modification time has changed since it was opened. */
MUST_USE bool gguf_check_unchanged(const Gguf *gguf, Error *err);
/* Fails, saying what the file is, for a multimodal projector, a LoRA adapter, an importance matrix,
 * a vocabulary without weights, or a file that names no architecture. */
MUST_USE bool gguf_check_runnable(const Gguf *gguf, Error *err);
/* SHA-256 of the file, or of the parts concatenated in order. Fails if the file has changed, or
 * soon after another thread sets *cancel (which may be NULL), or if a packed model's is not the
 * one recorded with it. */
MUST_USE bool gguf_sha256(const Gguf *gguf, const _Atomic bool *cancel, uint8_t digest[32],
                          Error *err);

/* Metadata. A getter returns false, naming the key, if the value has the wrong type or range.
 * An absent key is an error when GGUF_REQUIRED; when GGUF_OPTIONAL the getter returns true and
 * leaves its outputs alone, so the caller stores the default first. */
typedef enum { GGUF_OPTIONAL, GGUF_REQUIRED } GgufNeed;

bool gguf_has(const Gguf *gguf, const char *key);
/* Any integer width, signed or not; the value must lie in min..max. */
MUST_USE bool gguf_get_int(const Gguf *gguf, const char *key, GgufNeed need, int64_t min,
                           int64_t max, int64_t *out, Error *err);
/* One integer for all layers, or an array with one for each; fills out[0..layers). */
MUST_USE bool gguf_get_layer_ints(const Gguf *gguf, const char *key, GgufNeed need, int64_t min,
                                  int64_t max, size_t layers, int64_t *out, Error *err);
MUST_USE bool gguf_get_bool(const Gguf *gguf, const char *key, GgufNeed need, bool *out,
                            Error *err);
MUST_USE bool gguf_get_string(const Gguf *gguf, const char *key, GgufNeed need, Str *out,
                              Error *err);
/* IEEE binary32 bits, NaN and infinity included. A binary64 value is rounded to nearest. */
MUST_USE bool gguf_get_f32(const Gguf *gguf, const char *key, GgufNeed need, uint32_t *bits,
                           Error *err);

typedef enum {
    GGUF_VALUE_U8,
    GGUF_VALUE_I8,
    GGUF_VALUE_U16,
    GGUF_VALUE_I16,
    GGUF_VALUE_U32,
    GGUF_VALUE_I32,
    GGUF_VALUE_F32,
    GGUF_VALUE_BOOL,
    GGUF_VALUE_STRING,
    GGUF_VALUE_ARRAY,
    GGUF_VALUE_U64,
    GGUF_VALUE_I64,
    GGUF_VALUE_F64,
    GGUF_VALUE_TYPES
} GgufValueType;

/* `count` values of one type. A scalar is an array of one. */
typedef struct GgufArray {
    GgufValueType type;
    size_t count;
    union {
        const uint8_t *packed;          /* numbers and booleans, little-endian */
        const Str *strings;             /* GGUF_VALUE_STRING */
        const struct GgufArray *arrays; /* GGUF_VALUE_ARRAY */
    };
} GgufArray;

/* Arrays, read through out->strings, gguf_int_at and gguf_f32_at. */
MUST_USE bool gguf_get_strings(const Gguf *gguf, const char *key, GgufNeed need, GgufArray *out,
                               Error *err);
MUST_USE bool gguf_get_ints(const Gguf *gguf, const char *key, GgufNeed need, GgufArray *out,
                            Error *err);
MUST_USE bool gguf_get_f32s(const Gguf *gguf, const char *key, GgufNeed need, GgufArray *out,
                            Error *err);
/* A u64 above INT64_MAX reads as INT64_MAX, so that a range check refuses it. */
int64_t gguf_int_at(const GgufArray *array, size_t index);
uint32_t gguf_f32_at(const GgufArray *array, size_t index);
/* A number or boolean as stored, zero-extended. */
uint64_t gguf_bits_at(const GgufArray *array, size_t index);

typedef struct {
    Str key;
    bool is_array;
    GgufArray value;
} GgufEntry;

/* Entries in file order. */
size_t gguf_entry_count(const Gguf *gguf);
const GgufEntry *gguf_entry_at(const Gguf *gguf, size_t index);
/* NULL if absent. */
const GgufEntry *gguf_find_entry(const Gguf *gguf, const char *key);
const char *gguf_value_type_name(GgufValueType type);
/* 0 for strings and arrays. */
size_t gguf_value_bytes(GgufValueType type);

enum { GGUF_MAX_DIMS = 4, GGUF_NAME_SIZE = 64 };

typedef struct {
    char name[GGUF_NAME_SIZE]; /* NUL-terminated, without control characters */
    GgufType type;
    uint32_t dim_count;
    uint64_t dims[GGUF_MAX_DIMS]; /* dims[0] is the row length; unused ones are 1 */
    uint64_t values;              /* their product, at most INT64_MAX */
    uint64_t bytes;               /* 0 if the type's layout is not known */
    uint64_t offset;              /* of the data, within its part */
    uint32_t part;
} GgufTensor;

/* Tensors in file order. */
size_t gguf_tensor_count(const Gguf *gguf);
const GgufTensor *gguf_tensor_at(const Gguf *gguf, size_t index);
/* NULL if absent. */
const GgufTensor *gguf_find_tensor(const Gguf *gguf, const char *name);
/* Fails, naming the type and the tensor, unless the type is supported. */
MUST_USE bool gguf_check_tensor_type(const GgufTensor *tensor, Error *err);
/* Copies len bytes from byte_offset within the tensor's data; the range must lie inside it. */
MUST_USE bool gguf_read_tensor(const Gguf *gguf, const GgufTensor *tensor, uint64_t byte_offset,
                               size_t len, void *dst, Error *err);
/* A hint that the range will soon be read. */
void gguf_expect_read(const Gguf *gguf, const GgufTensor *tensor, uint64_t byte_offset, size_t len);

#endif
