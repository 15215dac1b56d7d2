/* Where in its turn a prompt leaves the model. */
#ifndef TOK_REPLY_OPENING_H
#define TOK_REPLY_OPENING_H

#include "tok/template/chat.h"

typedef enum {
    OPENING_TURN,        /* nothing is said yet: <think> may come */
    OPENING_THOUGHT,     /* just after <think> */
    OPENING_MID_THOUGHT, /* a continued message, inside its reasoning */
    OPENING_ANSWER,      /* after </think> */
    OPENING_MID_ANSWER,  /* a continued message, inside its answer; or a raw prompt */
} Opening;

/* *said becomes what a continued message already has of its answer, which is often nothing. */
Opening opening_of_prompt(ChatPrompt prompt, bool continues, bool channels, Str *said);

#endif
