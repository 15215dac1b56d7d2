/* How a model marks up its replies, as far as its chat template tells. docs/tools.md lists the
 * formats. */
#ifndef TOK_REPLY_FORMAT_H
#define TOK_REPLY_FORMAT_H

#include "gguf/gguf.h"
#include "tok/template/chat.h"

typedef struct CallFormat CallFormat;

typedef struct {
    const CallFormat *calls; /* NULL if the model cannot call tools in a way that we can read */
    bool thinks;             /* the template provides for reasoning before the answer */
    bool channels;           /* a reply is a list of messages, as in harmony.h */
} ReplyFormat;

/* From a template's source alone. Any text will do. */
ReplyFormat reply_format_of_source(Str source);
/* From a file's templates, which are not compiled. A file with none has neither ability. */
ReplyFormat reply_format_of_file(const Gguf *file);
/* Accepts NULL. */
ReplyFormat reply_format_of_template(const ChatTemplate *chat);

/* The text that a control token of this spelling adds to a reply: none, unless it is markup. */
Str reply_format_tag_bytes(ReplyFormat format, Str spelling);

#endif
