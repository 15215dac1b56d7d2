/* A loaded model together with what turns text into its tokens. */
#ifndef INT_DECODE_TEXT_MODEL_H
#define INT_DECODE_TEXT_MODEL_H

#include "int/model/instance.h"
#include "tok/template/chat.h"
#include "tok/tokenizer.h"

typedef struct {
    Gguf *file;
    Instance *instance;
    const Tokenizer *tokenizer;
    const ChatTemplate *chat; /* NULL if there is no usable one */
    Error chat_problem;       /* why not */
    ChatDate date;            /* what the template takes for today */
} TextModel;

#endif
