/* A generated model with its tokenizer, and requests and outcomes for comparing runs. */
#ifndef TESTS_INT_DECODE_RIG_H
#define TESTS_INT_DECODE_RIG_H

#include "int/decode/service.h"

enum { ANSWER_TOKENS = 12 };

void rig_open_model(const char *architecture, InstanceOptions options, TextModel *model);
void rig_close_model(TextModel *model);

/* Prompts agree for their first `shared` tokens, and from there on differ by `variant`. */
Request rig_request(size_t length, size_t shared, size_t variant);

typedef struct {
    Buffer transcript; /* every event's text, tokens and scores, and then the prompt's scores */
    int32_t tokens[512];
    size_t token_count;
    EventKind ending; /* EVENT_TEXT until the last event */
    Summary summary;
} Outcome;

Outcome outcome_start(void);
/* Adds the events that there are. True once the last has come. */
bool outcome_poll(Outcome *outcome, Job *job);
bool outcome_equal(const Outcome *a, const Outcome *b);

#endif
