/* Tokenizes a text that is to be continued or scored. */
#ifndef INT_EVAL_PLAIN_TOKENS_H
#define INT_EVAL_PLAIN_TOKENS_H

#include "tok/tokenizer.h"

/* With BOS if the model asks for one, but never EOS. Spellings of control tokens are text. */
MUST_USE static inline bool plain_tokens(const Tokenizer *tok, Str text, Arena *mem, Tokens *out,
                                         Error *err)
{
    if (!tokenizer_encode(tok, text, (EncodeOptions){ .add_special = true }, mem, out, err))
        return false;
    out->count -= out->count && tokenizer_adds_eos(tok);
    return true;
}

#endif
