/* The splitter's places in a reply with channels. */
#include "tok/reply/harmony.h"
#include "tok/reply/reading.h"

static void begin_message(Splitter *s, PartKind kind, bool may_be_answer)
{
    s->message_kind = kind;
    /* An answer in a format may hold any text, and so may the last message that there is room for.
     */
    bool last = ++s->message_count == MESSAGES_MAX || (may_be_answer && s->rules.calls_only_first);
    s->place = last ? IN_LAST_MESSAGE : IN_MESSAGE;
}

/* `start` is still that of the message's header. */
static void begin_reasoning(Splitter *s)
{
    s->shows_markup = s->rules.inline_reasoning;
    if (!s->shows_markup)
        drop_read(s);
    begin_message(s, s->shows_markup ? PART_TEXT : PART_REASONING, false);
}

static void begin_text(Splitter *s)
{
    s->shows_markup = false;
    begin_message(s, PART_TEXT, true);
}

void harmony_begin(Splitter *s)
{
    s->place = AT_HEADER;
    if (s->rules.opening == OPENING_MID_THOUGHT)
        begin_reasoning(s);
    if (s->rules.opening == OPENING_MID_ANSWER)
        begin_text(s);
}

static Fit header_begins(Str text)
{
    static const char *const openers[] = { " " START_TAG, " " CHANNEL_TAG, " " MESSAGE_TAG,
                                           " " RECIPIENT };
    Fit best = FIT_NO;
    for (size_t i = 0; i < COUNT_OF(openers); i++) {
        Str rest = text;
        Fit fit = pattern_take(&rest, openers[i]);
        best = MAX(best, fit);
    }
    return best;
}

/* Empty if the message is for the user. */
static Str recipient_of(Str header)
{
    size_t at = str_find(header, STR(RECIPIENT)), len = 0;
    Str rest = str_skip(header, at == STR_NOT_FOUND ? header.len : at + STR(RECIPIENT).len);
    while (len < rest.len && is_name_byte(rest.ptr[len]))
        len++;
    Str name = str_slice(rest, 0, len);
    return str_equal_c(name, "assistant") ? STR("") : name;
}

static bool open_message(Splitter *s, Str header, Str body)
{
    Str recipient = recipient_of(header), name = recipient;
    const Tool *tool = s->rules.calls && str_take_prefix(&name, STR(FUNCTIONS))
                           ? tools_find(s->rules.tools, name)
                           : NULL;
    Fit call = tool && s->message_count + 1 < MESSAGES_MAX ? arguments_begin(s->rules.calls, body)
                                                           : FIT_NO;
    if (call == FIT_SO_FAR)
        return false;
    if (call == FIT_YES) {
        s->message_count++;
        splitter_open_call(s, tool, body);
        return true;
    }
    move_to(s, body);
    /* What the model tells a tool that it was not given is not meant for the user. */
    if (recipient.len || str_find(header, STR(ANALYSIS)) != STR_NOT_FOUND) {
        begin_reasoning(s);
    } else {
        drop_read(s);
        begin_text(s);
    }
    return true;
}

/* A header that the end of the reply cuts off is never passed, and so is dropped. */
bool harmony_read_header(Splitter *s)
{
    Str rest = unread(s), head = str_slice(rest, 0, MIN(rest.len, (size_t)HEADER_BYTES_MAX));
    Fit begins = settle(s, header_begins(head));
    size_t len = begins == FIT_YES ? str_find(head, STR(MESSAGE_TAG)) : STR_NOT_FOUND;
    if (len != STR_NOT_FOUND)
        return open_message(s, str_slice(head, 0, len), str_skip(rest, len + STR(MESSAGE_TAG).len));
    if (begins != FIT_NO && head.len < HEADER_BYTES_MAX)
        return false;
    begin_text(s);
    return true;
}

/* Stops at the tag, or at what may become it. */
static Fit pass_to_end_tag(Splitter *s)
{
    for (; s->at < s->reply.len; s->at++) {
        Str rest = unread(s);
        Fit fit = settle(s, literal_take(&rest, END_TAG));
        if (fit != FIT_NO)
            return fit;
    }
    return FIT_NO;
}

static void end_message(Splitter *s)
{
    close_part(s);
    s->at += STR(END_TAG).len;
    drop_read(s);
    s->place = AT_HEADER;
}

bool harmony_read_message(Splitter *s)
{
    if (s->place == IN_LAST_MESSAGE)
        s->at = s->reply.len;
    bool ends = pass_to_end_tag(s) == FIT_YES;
    show(s, s->message_kind, s->at + (ends && s->shows_markup ? STR(END_TAG).len : 0));
    if (ends)
        end_message(s);
    return ends;
}

bool harmony_read_after_call(Splitter *s)
{
    bool ends = pass_to_end_tag(s) == FIT_YES;
    if (ends)
        end_message(s);
    return ends;
}
