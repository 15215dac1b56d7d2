/* The reader's insides: one file of a model, and the model made of them. */
#ifndef GGUF_PART_H
#define GGUF_PART_H

#include "gguf/gguf.h"
#include "rt/arena.h"
#include "rt/platform.h"

enum { GGUF_DEFAULT_ALIGNMENT = 32 };

/* Where a part's bytes are. */
typedef struct {
    OsFile file;   /* its path is NULL if they are in memory */
    FileInfo info; /* but the size is the part's */
    const uint8_t *memory;
    uint64_t start, surrounding; /* in a packed executable: the bytes before it, and outside it */
} GgufPart;

struct Gguf {
    Arena mem;         /* this structure and the indexes */
    Arena head;        /* the start of part one, which strings and arrays point into */
    size_t head_bytes; /* of that; the rest is only address space */
    uint32_t version;
    GgufEntry *entries;
    uint32_t *entries_by_key;
    size_t entry_count;
    GgufTensor *tensors;
    uint32_t *tensors_by_name;
    size_t tensor_count;
    GgufPart *parts;
    size_t part_count;
    const struct Packed *packed; /* NULL unless the parts lie in one executable */
};

MUST_USE bool gguf_part_read(const GgufPart *part, uint64_t offset, void *dst, size_t len,
                             Error *err);
MUST_USE bool gguf_parts_unchanged(const GgufPart *parts, size_t count, Error *err);
/* Fails if writing to the path would replace one of the model's files. */
MUST_USE bool gguf_check_not_input(const Gguf *input, const char *path, Error *err);
/* Fails if the model is packed, and was recorded with another SHA-256. */
MUST_USE bool gguf_check_packed_sha256(const Gguf *gguf, const uint8_t digest[32], Error *err);
/* Puts the file's name before the message, shortened if it would crowd that out; returns false. */
bool gguf_part_blame(const GgufPart *part, Error *err);

/* Fills the version, entries and tensors of *gguf, whose arenas are ready, from one part. */
MUST_USE bool gguf_parse(Gguf *gguf, const GgufPart *part, Error *err);

/* Each builds the sorted index that look-ups use, and fails on a repeated name. */
MUST_USE bool gguf_index_entries(Gguf *gguf, Error *err);
MUST_USE bool gguf_index_tensors(Gguf *gguf, Error *err);

/* Sizes the tensors, makes their offsets absolute, and checks that they fit the file. */
MUST_USE bool gguf_place_tensors(Gguf *gguf, uint64_t header_size, uint64_t file_size, Error *err);

#endif
