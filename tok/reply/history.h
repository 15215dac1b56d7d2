/* Renders a chat after fitting its history to what the model's template can show. */
#ifndef TOK_REPLY_HISTORY_H
#define TOK_REPLY_HISTORY_H

#include "tok/template/chat.h"

/* As chat_render. Harmony's template would drop or refuse parts of ordinary conversations, so for
 * it the messages are first rearranged, as docs/templates.md says. Granite 3's would drop past
 * calls, so they are added to the content. */
MUST_USE ChatStatus history_render(const ChatTemplate *chat, const ChatRequest *request, Arena *mem,
                                   ChatPrompt *out, Error *err);

#endif
