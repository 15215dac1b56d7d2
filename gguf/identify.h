/* Recognises the files that people have when they think they have a model. */
#ifndef GGUF_IDENTIFY_H
#define GGUF_IDENTIFY_H

#include "rt/base.h"

enum { IDENTIFY_BYTES = 256 };

#define LFS_POINTER_START "version https://git-lfs"

/* From a file's first bytes, a phrase such as "a zip archive"; NULL if they are not familiar. */
const char *identify_file(Str start);

#endif
