/* Input: a packed executable. If it opens, its parts lie inside it and can be hashed. */
#include "gguf/packed.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void try_file(Str bytes)
{
    Gguf *gguf;
    Error err;
    uint64_t engine_size;
    if (packed_engine_size(&(GgufPart){ .memory = bytes.ptr, .info.size = bytes.len }, &engine_size,
                           &err))
        ASSERT(engine_size <= bytes.len);
    if (!gguf_open_memory(bytes, &gguf, &err))
        return;
    ASSERT(gguf_total_size(gguf) <= bytes.len);
    ASSERT((gguf_packed_name(gguf).len > 0) == (bytes.ptr[0] != 'G'));
    uint8_t digest[SHA256_BYTES];
    ASSERT(gguf_sha256(gguf, NULL, digest, &err) || gguf->packed);
    gguf_close(gguf);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_file((Str){ data, size });

    /* Again with the checksum put right, or no changed index would ever be parsed. */
    PackedFooter footer;
    if (size < sizeof footer)
        return 0;
    size_t footer_at = size - sizeof footer;
    memcpy(&footer, data + footer_at, sizeof footer);
    if (footer.index_size > footer_at)
        return 0;
    uint8_t *copy = malloc(size);
    memcpy(copy, data, size);
    sha256(copy + footer_at - footer.index_size, footer.index_size, copy + footer_at);
    try_file((Str){ copy, size });
    free(copy);
    return 0;
}
