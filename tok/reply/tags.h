/* In some vocabularies a tag such as [TOOL_CALLS] is a control token, which has no bytes, so that
 * neither the splitter nor a grammar would see it. */
#ifndef TOK_REPLY_TAGS_H
#define TOK_REPLY_TAGS_H

#include "tok/reply/format.h"
#include "tok/tokenizer.h"

/* Arena bytes for tags_reveal. */
size_t tags_size(const Tokenizer *tok, ReplyFormat format);

/* The same vocabulary, except that the format's tags have bytes. It is tok
 * itself if they already do. Not for encoding. NULL if mem is too small. */
MUST_USE const Tokenizer *tags_reveal(const Tokenizer *tok, ReplyFormat format, Arena *mem);

#endif
