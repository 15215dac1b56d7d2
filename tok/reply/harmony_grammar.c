#include "tok/reply/gbnf.h"
#include "tok/reply/harmony.h"
#include "tok/reply/pattern.h"

#define QUOTED(text) " \"" text "\""
#define COMMENTARY   CHANNEL_TAG "commentary"

void harmony_write_calls(Buffer *gbnf, Tools tools, bool reasons)
{
    /* The template puts the recipient first, and the model mostly second. */
    buffer_printf(gbnf, "call-channel ::=" QUOTED(COMMENTARY) "%s\n",
                  reasons ? " |" QUOTED(ANALYSIS) : "");
    buffer_append_c(gbnf, "call-to ::=" QUOTED(" " RECIPIENT FUNCTIONS) "\n");
    buffer_append_c(gbnf, "calls ::= call-to call-first | call-channel call-to call-second\n");
    for (int second = 0; second < 2; second++) {
        buffer_append_c(gbnf, second ? "call-second ::=" : "call-first ::=");
        for (size_t i = 0; i < tools.count; i++) {
            buffer_append_c(gbnf, i ? " |" : "");
            gbnf_write_literal(gbnf, tools.items[i].name);
            buffer_printf(gbnf, "%s harmony-open call-%zu", second ? "" : " call-channel", i);
        }
        buffer_append_byte(gbnf, '\n');
    }
}

/* The messages before the last. Where the model is not free to end as it likes, it gets only one,
 * or it might reason for ever rather than comply. */
static void write_asides(Buffer *gbnf, const HarmonyTurn *turn)
{
    bool free = turn->answers && !turn->has_format, comments = free && turn->calls;
    if (!turn->reasons && !comments)
        return;
    buffer_printf(gbnf, " ((%s%s%s)" QUOTED(MESSAGE_TAG) " harmony-text harmony-next){0,%d}",
                  turn->reasons ? QUOTED(ANALYSIS) : "", turn->reasons && comments ? " |" : "",
                  comments ? QUOTED(COMMENTARY) : "", free ? MESSAGES_MAX - 2 : 1);
}

void harmony_write_root(Buffer *gbnf, const HarmonyTurn *turn)
{
    const char *answer = turn->has_format ? "answer" : "harmony-text";
    gbnf_write_text_without(gbnf, "harmony-text", END_TAG);
    buffer_append_c(gbnf, "harmony-next ::=" QUOTED(END_TAG START_TAG "assistant") "\n");
    buffer_printf(gbnf,
                  "harmony-open ::= ((\" \" | \" \"?" QUOTED(
                      CONSTRAIN_TAG) ") [0-9A-Za-z]{1,%d})?" QUOTED(MESSAGE_TAG) "\n",
                  ID_MAX);
    buffer_printf(gbnf, "harmony-final ::=" QUOTED(CHANNEL_TAG "final") " harmony-open %s\n",
                  answer);
    buffer_append_c(gbnf, "root ::=");
    if (turn->opening == OPENING_MID_ANSWER) {
        buffer_printf(gbnf, " %s\n", turn->answers ? answer : "harmony-next calls");
        return;
    }
    if (turn->opening == OPENING_MID_THOUGHT)
        buffer_append_c(gbnf, " harmony-text harmony-next");
    write_asides(gbnf, turn);
    buffer_printf(gbnf, " (%s)\n",
                  !turn->answers ? "calls"
                  : turn->calls  ? "harmony-final | calls"
                                 : "harmony-final");
}
