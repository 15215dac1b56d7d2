/* What the readers of a model's metadata share. */
#ifndef INT_MODEL_SPEC_READER_H
#define INT_MODEL_SPEC_READER_H

#include "int/model/spec.h"
#include "rt/format.h"

enum { F32_ONE = 0x3f800000 };

typedef struct {
    const Gguf *gguf;
    ModelSpec *spec;
    Error *err;
    char key[96];
} Reader;

/* Valid until the next call. */
static inline const char *key(Reader *r, const char *suffix)
{
    format_text(r->key, sizeof r->key, "%s.%s", r->spec->architecture->name, suffix);
    return r->key;
}

/* The one that was last read. */
static inline bool refuse_key(const Reader *r)
{
    return fail(r->err, "the model sets %s, which is not supported", r->key);
}

static inline bool read_size(Reader *r, const char *suffix, GgufNeed need, int64_t least,
                             int64_t most, size_t *size)
{
    int64_t value = (int64_t)*size;
    if (!gguf_get_int(r->gguf, key(r, suffix), need, least, most, &value, r->err))
        return false;
    *size = (size_t)value;
    return true;
}

MUST_USE bool spec_read_rope(Reader *r);
MUST_USE bool spec_read_pooling(Reader *r);
MUST_USE bool spec_read_delta(Reader *r);

#endif
