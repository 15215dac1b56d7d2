/* Splits a reply into reasoning, text and tool calls while it grows. docs/tools.md has the rules.
 * The parts depend only on the text, not on the steps in which it came. Time is linear in the text,
 * plus a constant for each step. */
#ifndef TOK_REPLY_SPLITTER_H
#define TOK_REPLY_SPLITTER_H

#include "rt/sha256.h"
#include "tok/reply/format.h"
#include "tok/reply/opening.h"
#include "tok/reply/part.h"
#include "tok/reply/tools.h"

enum { CALLS_MAX = 128, CALL_ID_BYTES = 9 };

#define EXACT_GAP "\n\n"

typedef struct {
    Opening opening;
    bool channels;           /* the reply is a list of messages, as in harmony.h */
    bool inline_reasoning;   /* reasoning stays in the text, tags and all */
    bool exact_answer;       /* only EXACT_GAP parts it from the reasoning, not any white space */
    const CallFormat *calls; /* NULL if nothing is a call */
    Tools tools;             /* nothing with another name is a call */
    bool calls_only_first;   /* nothing is a call once the text has begun */
    uint8_t id_seed[SHA256_BYTES];
} SplitRules;

typedef struct Splitter Splitter;

/* Arena bytes for a reply of up to max_bytes. */
size_t splitter_size(const SplitRules *rules, size_t max_bytes);
/* Copies the rules, and borrows their tools. NULL if mem is too small. */
MUST_USE Splitter *splitter_create(const SplitRules *rules, size_t max_bytes, Arena *mem);

/* reply is all of it so far, in whole characters. It never moves, since the parts point into it. */
void splitter_update(Splitter *splitter, Str reply);
/* Ends the reply, and releases what was held back in case it was markup. */
void splitter_finish(Splitter *splitter);

Parts splitter_parts(const Splitter *splitter);

/* The offset of the first call, or STR_NOT_FOUND. A call counts from its trigger on, or if it is
 * bare, from the end of its name; until it is one of the parts, it can still turn out to be text.
 */
size_t splitter_first_call(const Splitter *splitter);
size_t splitter_call_count(const Splitter *splitter);

/* True inside reasoning that a tag can still close. *begun is then as much of it as has come. */
bool splitter_in_reasoning(const Splitter *splitter, Str *begun);

#endif
