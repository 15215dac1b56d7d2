#include "gguf/pooling.h"

#include "rt/format.h"
#include "rt/str.h"

Pooling pooling_of_file(const Gguf *gguf)
{
    Error ignored;
    Str name = { 0 };
    char key[96];
    int64_t number = POOLING_NONE;
    if (!gguf_get_string(gguf, "general.architecture", GGUF_OPTIONAL, &name, &ignored))
        return POOLING_NONE;
    format_text(key, sizeof key, "%.*s.pooling_type", STR_ARG(name));
    if (!gguf_get_int(gguf, key, GGUF_OPTIONAL, POOLING_NONE, POOLING_RANK, &number, &ignored))
        return POOLING_NONE;
    if (number != POOLING_NONE || !str_equal_c(name, "bert"))
        return (Pooling)number;
    /* As sentence-transformers treats a bare BERT. */
    return gguf_find_tensor(gguf, "cls.output.weight") ? POOLING_RANK : POOLING_MEAN;
}
