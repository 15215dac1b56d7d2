/* A small Hugging Face folder with generated weights, the same bytes everywhere. */
#ifndef TESTS_GGUF_SAMPLE_FOLDER_H
#define TESTS_GGUF_SAMPLE_FOLDER_H

#include "rt/arena.h"

enum { SAMPLE_FILES = 4 };

typedef struct {
    const char *name;
    Str contents;
} SampleFile;

/* A Llama of two layers in BF16, 256 wide with 96 in the feed-forward, so that the K mixes use
 * both their own types and the fall-backs. */
void sample_folder(Arena *mem, SampleFile files[SAMPLE_FILES]);

#endif
