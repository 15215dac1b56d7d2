/* Lists the files of a tar archive, of any size, in the ustar, GNU or pax format. */
#ifndef RT_METAL_PARSE_TAR_H
#define RT_METAL_PARSE_TAR_H

#include "rt/base.h"

enum { TAR_BLOCK = 512, TAR_NAME_SIZE = 1024 };

typedef struct {
    /* Asked only for bytes below size. */
    bool (*read)(void *context, uint64_t offset, void *bytes, size_t len, Error *err);
    void *context;
    uint64_t size, next; /* next starts at 0 */
} TarReader;

typedef struct {
    char name[TAR_NAME_SIZE];
    uint64_t offset, size; /* inside the archive */
    int64_t modified_s;    /* small enough to count in nanoseconds */
} TarFile;

typedef enum { TAR_FILE, TAR_END, TAR_FAILED } TarResult;

/* Whether bytes that start so are meant as an archive, though it may be damaged. */
bool tar_has_magic(Str start);
/* The next regular file. Folders are passed over; links and the like are refused. */
MUST_USE TarResult tar_next(TarReader *tar, TarFile *out, Error *err);

#endif
