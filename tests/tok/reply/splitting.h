/* Splits a reply in chosen steps, for unit tests and the fuzzer. */
#ifndef TESTS_TOK_REPLY_SPLITTING_H
#define TESTS_TOK_REPLY_SPLITTING_H

#include "tok/reply/splitter.h"

typedef enum {
    HERMES,
    LLAMA,
    GRANITE,
    NEMO,
    MISTRAL,
    TAGGED,
    HARMONY,
    NO_CALLS,
    SAMPLE_FORMATS
} SampleFormat;

/* The least template that has the format and reasons, and renders only the last message. */
const char *sample_template(SampleFormat format);

/* With the tools f, g and weather. f has the parameters s, a string; n, a number; b, a boolean;
 * and o, a string or null. */
SplitRules sample_rules(SampleFormat format, Arena *mem);

/* Such as "R(Hm)T(Yes)f({})g({": a letter or a call's name, and the text. An open part lacks ")".
 */
Str describe_parts(Parts parts, Arena *mem);

/* Gives the splitter `step` more characters at a time, and describes the result. Asserts that no
 * part ever changes except by growing while it is the last, and that all are whole characters. */
Str split_in_steps(const SplitRules *rules, Str reply, size_t step, Arena *mem);

#endif
