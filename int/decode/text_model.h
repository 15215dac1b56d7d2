/* A loaded model together with what turns text into its tokens. */
#ifndef INT_DECODE_TEXT_MODEL_H
#define INT_DECODE_TEXT_MODEL_H

#include "int/model/instance.h"
#include "rt/sha256.h"
#include "tok/template/chat.h"
#include "tok/tokenizer.h"

enum { MAX_GUESSES = 31 };

/* All that decides what a model makes of a request. Receipts name it. */
typedef struct {
    uint8_t sha256[SHA256_BYTES]; /* of the file; set by whoever wants receipts */
    Str split_rule;               /* empty for the file's own */
    Str template;                 /* likewise */
    ChatDate date;                /* what the template takes for today */
    Adapters adapters;
    ModelModes modes;
} ModelIdentity;

typedef struct {
    Gguf *file;
    ModelIdentity identity;
    Instance *instance;
    const Tokenizer *tokenizer;
    const ChatTemplate *chat; /* NULL if there is no usable one */
    Error chat_problem;       /* why not */
    /* Speculation. */
    size_t max_guesses; /* tokens ahead in one step; 0 turns it off */
    size_t min_guesses; /* made where there are any, even if they seem not to pay */
    Gguf *draft_file;
    Instance *draft; /* shares the vocabulary and the pool; NULL if there is none */
} TextModel;

/* Loads the tokenizer and the template that the file and the identity name, into mem. A missing or
 * broken template only leaves `chat` NULL. */
MUST_USE bool text_model_load_text(TextModel *model, Arena *mem, Error *err);
/* Whether the instance has a row for each of the tokenizer's tokens. */
MUST_USE bool text_model_check_rows(const TextModel *model, Error *err);

#endif
