/* Input: a tar archive. Every read and every file stays inside it, and the listing moves on. */
#include "rt/metal/parse/tar.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool read_bytes(void *archive, uint64_t offset, void *bytes, size_t len, Error *err)
{
    (void)err;
    const Str *all = archive;
    ASSERT(offset <= all->len && len <= all->len - offset);
    copy_bytes(bytes, all->ptr + offset, len);
    return true;
}

static void try_archive(Str bytes)
{
    TarReader tar = { .read = read_bytes, .context = &bytes, .size = bytes.len };
    TarFile file;
    for (uint64_t end = 0; tar_next(&tar, &file, &(Error){ 0 }) == TAR_FILE;) {
        ASSERT(file.offset > end && file.offset <= bytes.len);
        ASSERT(file.size <= bytes.len - file.offset && memchr(file.name, 0, sizeof file.name));
        ASSERT(file.modified_s >= 0 && file.modified_s < INT64_MAX / 1000000000);
        end = file.offset + file.size;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { CHECKSUM = 148 };
    try_archive((Str){ data, size });

    /* Again with the checksums put right, or no changed header would ever be parsed. */
    uint8_t *copy = malloc(size + !size);
    copy_bytes(copy, data, size);
    for (size_t at = 0; at + TAR_BLOCK <= size; at += TAR_BLOCK) {
        if (!tar_has_magic((Str){ copy + at, size - at }))
            continue;
        unsigned sum = 0;
        memset(copy + at + CHECKSUM, ' ', 8);
        for (size_t i = 0; i < TAR_BLOCK; i++)
            sum += copy[at + i];
        snprintf((char *)copy + at + CHECKSUM, 8, "%06o", sum & 0777777);
    }
    try_archive((Str){ copy, size });
    free(copy);
    return 0;
}
