/* Runs consecutive tokens of one sequence through the model. */
#ifndef INT_DECODE_FEED_H
#define INT_DECODE_FEED_H

#include "int/model/instance.h"

/* Appends the tokens to the sequence. The last `wanted` of them write their logits, one row after
 * another. rows is scratch for count entries. */
void feed_tokens(Instance *instance, KvSequence *sequence, const int32_t *tokens, size_t count,
                 int32_t *logits, size_t wanted, Row *rows);

#endif
