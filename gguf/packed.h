/* An engine with a model inside. docs/air-gap.md has the layout, which every later release must
 * go on reading. Input is untrusted. */
#ifndef GGUF_PACKED_H
#define GGUF_PACKED_H

#include "gguf/part.h"
#include "rt/sha256.h"

/* The notice follows the engine: its magic, then the u64 size of the whole file. */
#define PACKED_NOTICE_MAGIC "engine.pack.head"
#define PACKED_FOOTER_MAGIC "engine.pack.tail"

enum {
    PACKED_VERSION = 1,
    PACKED_MAGIC_BYTES = 16,
    PACKED_NOTICE_BYTES = PACKED_MAGIC_BYTES + 8,
    PACKED_MAX_NAME = 255,
};

/* The end of the file, after the index. Whatever else a later version changes, it keeps the last
 * two members where they are. */
typedef struct {
    uint8_t index_sha256[SHA256_BYTES];
    uint32_t index_size, version;
    uint8_t magic[PACKED_MAGIC_BYTES];
} PackedFooter;

typedef struct Packed {
    Str name;
    const uint8_t *sha256; /* of the parts, concatenated */
    GgufPart *parts;
    size_t part_count;
} Packed;

/* *out is NULL if the file is not an executable, and otherwise lives in mem. An executable without
 * a whole model is an error, which does not name the file. */
MUST_USE bool packed_read(const GgufPart *file, Arena *mem, const Packed **out, Error *err);

/* The bytes of a 64-bit ELF executable proper, without what was appended to it. */
MUST_USE bool packed_engine_size(const GgufPart *file, uint64_t *size, Error *err);

/* Whether this executable was given a model, even one that has since been damaged or cut off. */
bool packed_has_model(const char *path);

#endif
