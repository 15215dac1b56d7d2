/* A splitter's state, and the steps that its readers share. */
#ifndef TOK_REPLY_READING_H
#define TOK_REPLY_READING_H

#include "rt/str.h"
#include "tok/reply/arguments.h"
#include "tok/reply/splitter.h"

typedef enum {
    AT_TURN, /* <think> may come */
    BEFORE_THOUGHT,
    IN_THOUGHT,
    AFTER_THOUGHT,
    AT_ANSWER, /* a bare call may come */
    IN_TEXT,
    IN_ARGUMENTS,
    AFTER_ARGUMENTS,
    AFTER_CALLS,
    AT_HEADER, /* this and the rest: only in a reply with channels */
    IN_MESSAGE,
    IN_LAST_MESSAGE, /* no tag ends it */
    AFTER_CALL_MESSAGE,
} Place;

struct Splitter {
    SplitRules rules;
    Str reply;
    bool finished;
    Place place;
    size_t at; /* the first byte that is not yet understood */
    /* The text or reasoning in progress is [start, at), and only white space follows `solid`. */
    size_t start, solid;

    Part *parts;
    size_t part_count, call_count;
    size_t first_call;
    uint8_t *ids;
    Arguments arguments;
    Buffer translated;

    PartKind message_kind;
    bool shows_markup; /* the present message is reasoning that stays in the text */
    size_t message_count;
};

/* ---- Moving through the reply ---- */

static inline Str unread(const Splitter *s)
{
    return str_skip(s->reply, s->at);
}

static inline void move_to(Splitter *s, Str rest)
{
    s->at = s->reply.len - rest.len;
}

/* True if something else follows. */
static inline bool skip_space(Splitter *s)
{
    while (s->at < s->reply.len && ascii_is_space(s->reply.ptr[s->at]))
        s->at++;
    return s->at < s->reply.len;
}

static inline void pass_byte(Splitter *s)
{
    if (!ascii_is_space(s->reply.ptr[s->at++]))
        s->solid = s->at;
}

/* At the end of the reply, there is nothing more to wait for. */
static inline Fit settle(const Splitter *s, Fit fit)
{
    return fit == FIT_SO_FAR && s->finished ? FIT_NO : fit;
}

static inline Fit take_tag(Splitter *s, const char *tag)
{
    Str rest = unread(s);
    Fit fit = settle(s, literal_take(&rest, tag));
    move_to(s, rest);
    return fit;
}

/* ---- Making parts ---- */

static inline Part *open_part(Splitter *s)
{
    return s->part_count && !s->parts[s->part_count - 1].closed ? &s->parts[s->part_count - 1]
                                                                : NULL;
}

/* Makes the text or reasoning in progress visible up to `end`. An empty part is never made. */
static inline void show(Splitter *s, PartKind kind, size_t end)
{
    if (end <= s->start)
        return;
    Part *part = open_part(s);
    if (!part)
        part = &s->parts[s->part_count++];
    *part = (Part){ .kind = kind, .text = str_slice(s->reply, s->start, end) };
}

static inline void close_part(Splitter *s)
{
    Part *part = open_part(s);
    if (part)
        part->closed = true;
}

/* Leaves what was read so far out of any later part. */
static inline void drop_read(Splitter *s)
{
    s->start = s->solid = s->at;
}

static inline void end_text(Splitter *s)
{
    show(s, PART_TEXT, s->solid);
    close_part(s);
}

/* The call's arguments begin at `rest`. */
void splitter_open_call(Splitter *s, const Tool *tool, Str rest);

/* Moves a new splitter to its first place among channels. */
void harmony_begin(Splitter *s);

/* ---- The readers of the places that have channels. As all, each returns false if it has to wait
 * for more of the reply. ---- */

bool harmony_read_header(Splitter *s);
bool harmony_read_message(Splitter *s);
bool harmony_read_after_call(Splitter *s);

#endif
