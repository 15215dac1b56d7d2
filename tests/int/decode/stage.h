/* Jobs on a byte vocabulary, with logits that the test dictates in place of a model's. */
#ifndef TESTS_INT_DECODE_STAGE_H
#define TESTS_INT_DECODE_STAGE_H

#include "int/decode/job.h"
#include "tests/tok/toy.h"

/* After the bytes, four control tokens: <|im_end|>, <|im_start|>, <tool_call> and </tool_call>. */
enum { END = 256, MARKUP, CALL_OPEN, CALL_CLOSE, VOCAB };

typedef struct {
    TextModel model;
    Target target;
    Sampler *sampler;
} Stage;

/* The template may be NULL. */
Stage *stage_make(const char *chat_template, size_t context);

const Json *stage_json(const char *text);
Request stage_text_request(const char *text);
Request stage_chat_request(const char *messages);

Job *stage_accepted(const Stage *stage, Request request);
/* Checks the kind, and that the message holds the part. */
Refusal stage_refused(const Stage *stage, Request request, RefusalKind kind, const char *part);

#endif
