#include "int/decode/feed.h"

void feed_tokens(Instance *instance, KvSequence *sequence, const int32_t *tokens, size_t count,
                 int32_t *logits, size_t wanted, Row *rows)
{
    ASSERT(wanted <= count);
    size_t start = instance_length(sequence);
    for (size_t i = 0; i < count; i++)
        rows[i] = (Row){ sequence, (uint32_t)(start + i), tokens[i], .logits = NULL };
    for (size_t i = 0; i < wanted; i++)
        rows[count - wanted + i].logits = logits + i * instance_info(instance)->vocabulary;
    if (count)
        instance_forward(instance, rows, count);
}
