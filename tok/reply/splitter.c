#include "tok/reply/splitter.h"

#include "tok/reply/harmony.h"
#include "tok/reply/reading.h"

/* Reasoning, and each call with text before it, and text at the end. */
enum { PARTS_MAX = 1 + 2 * CALLS_MAX + 1, PLAIN_PARTS_MAX = 2, SPLITTER_BLOCKS = 4 };

_Static_assert(MESSAGES_MAX <= (int)CALLS_MAX,
               "a message makes one part at most, which may be a call");

static size_t translated_size(const SplitRules *rules, size_t max_bytes)
{
    return rules->calls && rules->calls->tagged ? ARGUMENTS_GROWTH * (max_bytes + 1) : 0;
}

static size_t parts_max(const SplitRules *rules)
{
    return rules->calls || rules->channels ? PARTS_MAX : PLAIN_PARTS_MAX;
}

size_t splitter_size(const SplitRules *rules, size_t max_bytes)
{
    return sizeof(Splitter) + parts_max(rules) * (sizeof(Part) + CALL_ID_BYTES) +
           translated_size(rules, max_bytes) + (size_t)SPLITTER_BLOCKS * ARENA_BLOCK_OVERHEAD;
}

Splitter *splitter_create(const SplitRules *rules, size_t max_bytes, Arena *mem)
{
    static const Place first_places[] = {
        [OPENING_TURN] = AT_TURN,           [OPENING_THOUGHT] = BEFORE_THOUGHT,
        [OPENING_MID_THOUGHT] = IN_THOUGHT, [OPENING_ANSWER] = AT_ANSWER,
        [OPENING_MID_ANSWER] = IN_TEXT,
    };
    Splitter *s = ARENA_NEW(mem, Splitter);
    Part *parts = ARENA_ARRAY(mem, Part, parts_max(rules));
    uint8_t *ids = arena_array(mem, parts_max(rules), CALL_ID_BYTES);
    uint8_t *translated = ARENA_ARRAY(mem, uint8_t, translated_size(rules, max_bytes));
    if (!s || !parts || !ids || !translated)
        return NULL;
    *s = (Splitter){ .rules = *rules,
                     .reply = STR(""),
                     .place = first_places[rules->opening],
                     .parts = parts,
                     .first_call = STR_NOT_FOUND,
                     .ids = ids,
                     .translated = buffer_fixed(translated, translated_size(rules, max_bytes)) };
    if (rules->channels)
        harmony_begin(s);
    return s;
}

/* ---- Calls ---- */

static Str make_call_id(Splitter *s)
{
    static const char symbols[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    uint8_t input[SHA256_BYTES + 1], digest[SHA256_BYTES];
    memcpy(input, s->rules.id_seed, SHA256_BYTES);
    input[SHA256_BYTES] = (uint8_t)s->call_count;
    sha256(input, sizeof input, digest);
    uint8_t *id = s->ids + s->call_count * CALL_ID_BYTES;
    for (size_t i = 0; i < CALL_ID_BYTES; i++)
        id[i] = (uint8_t)symbols[digest[i] % (sizeof symbols - 1)];
    return str_make(id, CALL_ID_BYTES);
}

void splitter_open_call(Splitter *s, const Tool *tool, Str rest)
{
    end_text(s);
    s->parts[s->part_count++] = (Part){
        .kind = PART_TOOL_CALL, .text = STR(""), .name = tool->name, .id = make_call_id(s)
    };
    s->call_count++;
    s->arguments = arguments_make(s->rules.calls, tool, &s->translated);
    s->place = IN_ARGUMENTS;
    move_to(s, rest);
}

/* Takes all that lies before a call's arguments. *tool is set as soon as the name is known. */
static Fit take_heading(const Splitter *s, const char *head, Str *in, const Tool **tool)
{
    Str name;
    Fit fit = s->call_count < CALLS_MAX ? pattern_take(in, head) : FIT_NO;
    if (fit == FIT_YES)
        fit = name_take(in, &name);
    if (fit != FIT_YES)
        return fit;
    *tool = tools_find(s->rules.tools, name);
    fit = *tool ? pattern_take(in, s->rules.calls->middle) : FIT_NO;
    return fit == FIT_YES ? arguments_begin(s->rules.calls, *in) : fit;
}

static Fit take_trigger(const CallFormat *format, Str *in)
{
    Fit fit = literal_take(in, format->trigger);
    return fit == FIT_NO && format->other_trigger ? literal_take(in, format->other_trigger) : fit;
}

/* Opens a call if one is next. A triggered call that the end of the reply cuts off before its
 * arguments is markup and nothing else, so it is dropped. */
static Fit try_call(Splitter *s, bool triggered)
{
    Str rest = unread(s);
    Fit fit = triggered ? take_trigger(s->rules.calls, &rest) : FIT_YES;
    if (fit != FIT_YES)
        return settle(s, fit);
    const Tool *tool = NULL;
    fit = take_heading(s, s->rules.calls->head, &rest, &tool);
    if (s->call_count == 0)
        s->first_call = fit != FIT_NO && (triggered || tool) ? s->at : STR_NOT_FOUND;
    if (fit == FIT_YES) {
        splitter_open_call(s, tool, rest);
    } else if (fit == FIT_SO_FAR && triggered && s->finished) {
        end_text(s);
        s->at = s->reply.len;
        s->place = AFTER_CALLS;
        return FIT_YES;
    }
    return settle(s, fit);
}

/* ---- The places. Each returns false if it has to wait for more of the reply. ---- */

static bool read_turn(Splitter *s)
{
    if (!skip_space(s) && !s->finished)
        return false;
    Fit fit = take_tag(s, THINK_OPEN);
    if (fit == FIT_YES)
        s->solid = s->at;
    if (fit != FIT_SO_FAR)
        s->place = fit == FIT_YES ? BEFORE_THOUGHT : AT_ANSWER;
    return fit != FIT_SO_FAR;
}

static bool read_before_thought(Splitter *s)
{
    if (!s->rules.inline_reasoning) {
        if (!skip_space(s))
            return false;
        drop_read(s);
    }
    s->place = IN_THOUGHT;
    return true;
}

static bool read_thought(Splitter *s)
{
    Fit fit = FIT_NO;
    while (s->at < s->reply.len && (fit = take_tag(s, THINK_CLOSE)) == FIT_NO)
        pass_byte(s);
    if (fit == FIT_YES)
        s->place = AFTER_THOUGHT;
    if (s->rules.inline_reasoning) {
        show(s, PART_TEXT, s->at);
        s->solid = s->at;
    } else {
        show(s, PART_REASONING, s->solid);
        if (fit == FIT_YES)
            close_part(s);
    }
    return fit == FIT_YES;
}

static bool read_after_thought(Splitter *s)
{
    if (!s->rules.inline_reasoning) {
        if (s->rules.exact_answer ? take_tag(s, EXACT_GAP) == FIT_SO_FAR : !skip_space(s))
            return false;
        drop_read(s);
    }
    s->place = AT_ANSWER;
    return true;
}

static bool read_answer_start(Splitter *s)
{
    if (s->rules.calls) {
        if (!skip_space(s) && !s->finished)
            return false;
        Fit fit = try_call(s, true);
        if (fit == FIT_NO && s->rules.calls->bare)
            fit = try_call(s, false);
        if (fit != FIT_NO)
            return fit == FIT_YES;
    }
    s->place = IN_TEXT;
    return true;
}

static bool read_text(Splitter *s)
{
    if (!s->rules.calls || s->rules.calls_only_first) {
        s->at = s->reply.len;
        show(s, PART_TEXT, s->at);
        return false;
    }
    Fit fit = FIT_NO;
    while (s->at < s->reply.len && (fit = try_call(s, true)) == FIT_NO)
        pass_byte(s);
    /* White space waits, because none is shown before a call. */
    if (fit != FIT_YES)
        show(s, PART_TEXT, s->finished ? s->at : s->solid);
    return fit == FIT_YES;
}

/* Arguments that cannot be read keep their call open, and the rest of the reply with it. */
static bool read_arguments(Splitter *s)
{
    Str rest = unread(s);
    Fit fit = arguments_take(&s->arguments, &rest);
    move_to(s, rest);
    s->parts[s->part_count - 1].text = s->arguments.json;
    if (fit != FIT_YES)
        return false;
    close_part(s);
    drop_read(s);
    s->place = s->rules.channels ? AFTER_CALL_MESSAGE : AFTER_ARGUMENTS;
    return true;
}

static bool read_after_arguments(Splitter *s)
{
    const CallFormat *format = s->rules.calls;
    Str rest = unread(s);
    const Tool *tool = NULL;
    Fit fit = format->next ? take_heading(s, format->next, &rest, &tool) : FIT_NO;
    if (fit == FIT_YES) {
        splitter_open_call(s, tool, rest);
    } else if (fit == FIT_NO) {
        rest = unread(s);
        fit = pattern_take(&rest, format->tail);
        move_to(s, rest);
        if (fit != FIT_SO_FAR)
            s->place = AFTER_CALLS;
    }
    return fit != FIT_SO_FAR;
}

static bool read_after_calls(Splitter *s)
{
    if (!skip_space(s))
        return false;
    drop_read(s);
    s->place = AT_ANSWER;
    return true;
}

static void read_all(Splitter *s)
{
    static bool (*const readers[])(Splitter *) = {
        [AT_TURN] = read_turn,
        [BEFORE_THOUGHT] = read_before_thought,
        [IN_THOUGHT] = read_thought,
        [AFTER_THOUGHT] = read_after_thought,
        [AT_ANSWER] = read_answer_start,
        [IN_TEXT] = read_text,
        [IN_ARGUMENTS] = read_arguments,
        [AFTER_ARGUMENTS] = read_after_arguments,
        [AFTER_CALLS] = read_after_calls,
        [AT_HEADER] = harmony_read_header,
        [IN_MESSAGE] = harmony_read_message,
        [IN_LAST_MESSAGE] = harmony_read_message,
        [AFTER_CALL_MESSAGE] = harmony_read_after_call,
    };
    while (readers[s->place](s))
        continue;
}

void splitter_update(Splitter *splitter, Str reply)
{
    ASSERT(!splitter->finished && reply.len >= splitter->reply.len);
    if (reply.len > splitter->reply.len) {
        splitter->reply = reply;
        read_all(splitter);
    }
}

void splitter_finish(Splitter *splitter)
{
    splitter->finished = true;
    read_all(splitter);
    if (splitter->place != IN_ARGUMENTS)
        close_part(splitter);
}

Parts splitter_parts(const Splitter *splitter)
{
    return (Parts){ splitter->parts, splitter->part_count };
}

size_t splitter_first_call(const Splitter *splitter)
{
    return splitter->first_call;
}

size_t splitter_call_count(const Splitter *splitter)
{
    return splitter->call_count;
}

bool splitter_in_reasoning(const Splitter *splitter, Str *begun)
{
    *begun = unread(splitter);
    if (splitter->place == IN_MESSAGE)
        return splitter->message_kind == PART_REASONING || splitter->shows_markup;
    return splitter->place == BEFORE_THOUGHT || splitter->place == IN_THOUGHT;
}
