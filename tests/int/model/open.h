/* Generated models for unit tests. */
#ifndef TESTS_INT_MODEL_OPEN_H
#define TESTS_INT_MODEL_OPEN_H

#include "gguf/generated.h"
#include "tests/harness.h"

/* The file lives in the test's arena. */
static inline Gguf *generated_open(const Generated *model)
{
    Buffer file = buffer_make(test_arena(), SIZE_MAX);
    Gguf *gguf;
    Error err;
    CHECK_OK(generated_write(model, NULL, &file, &err), err);
    CHECK_OK(gguf_open_memory(buffer_str(&file), &gguf, &err), err);
    return gguf;
}

#endif
