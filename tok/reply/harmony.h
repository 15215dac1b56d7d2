/* Harmony, the format of gpt-oss. A reply is a list of messages, each on a channel:
 *
 *     header <|message|> text (<|end|><|start|>assistant header <|message|> text)*
 *
 * A header names the channel, and perhaps a recipient, which makes the message a call.
 * docs/tools.md has the rules. */
#ifndef TOK_REPLY_HARMONY_H
#define TOK_REPLY_HARMONY_H

#include "rt/buffer.h"
#include "tok/reply/opening.h"
#include "tok/reply/tools.h"

#define START_TAG     "<|start|>"
#define CHANNEL_TAG   "<|channel|>"
#define CONSTRAIN_TAG "<|constrain|>"
#define MESSAGE_TAG   "<|message|>"
#define END_TAG       "<|end|>"
#define ANALYSIS      CHANNEL_TAG "analysis"
#define RECIPIENT     "to="
#define FUNCTIONS     "functions."

enum { MESSAGES_MAX = 128, HEADER_BYTES_MAX = 320 };

/* What a reply may hold. It answers, or calls, or may do either. */
typedef struct {
    Opening opening;
    bool reasons, answers, calls;
    bool has_format; /* its answer is the rule `answer` */
} HarmonyTurn;

/* Appends the rule `root`, and others whose names begin with "harmony". */
void harmony_write_root(Buffer *gbnf, const HarmonyTurn *turn);
/* Appends the rule `calls`, which is one message. Tool i's arguments are the rule `call-i`. */
void harmony_write_calls(Buffer *gbnf, Tools tools, bool reasons);

#endif
