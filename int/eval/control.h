/* A baseline that reasons not at all: an encoder picks the choice most like the question. */
#ifndef INT_EVAL_CONTROL_H
#define INT_EVAL_CONTROL_H

#include "int/decode/runner.h"
#include "int/eval/items.h"

typedef struct {
    const TextModel *model;
    Runner runner;
} Control;

/* By cosine, or by a reranker's own score; the first among equals. Texts that are too long for the
 * encoder are cut, and *cut says whether any was. */
MUST_USE bool control_pick(Control *control, const Item *item, size_t *pick, bool *cut, Error *err);

#endif
