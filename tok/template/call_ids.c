#include "tok/template/call_ids.h"

#include "rt/format.h"

/* A call or a result. */
typedef struct {
    Value *dict;
    Str id, name; /* empty if it has none */
    bool paired;
} Half;

/* The calls of one message, and the results that come before the next such message. */
typedef struct {
    Half *calls, *results;
    size_t call_count, result_count;
    size_t adjoining; /* how many of the results follow the calls with no other message between */
} Round;

typedef enum { BY_ID, BY_NAME, BY_ORDER } Pairing;

static Str text_of(Render *r, const Value *dict, const char *name)
{
    const Value *found = value_member(r, dict, name);
    return found && found->kind == VALUE_STRING ? found->text.str : STR("");
}

static List calls_of(Render *r, const Value *message)
{
    const Value *calls = value_member(r, message, "tool_calls");
    return calls && calls->kind == VALUE_LIST ? *calls->list : (List){ 0 };
}

static bool belong_together(const Half *call, const Half *result, Pairing pairing)
{
    if (call->id.len && result->id.len)
        return str_equal(call->id, result->id);
    return pairing == BY_ORDER ||
           (pairing == BY_NAME && result->name.len && str_equal(call->name, result->name));
}

/* `made` counts the ids so far. They have nine letters and digits, as Mistral's templates ask. */
static void ensure_id(Render *r, Half *half, const char *key, Str given, size_t *made)
{
    enum { ID_SIZE = 32 };
    if (half->id.len)
        return;
    half->id = given;
    char *fresh = given.len ? NULL : render_alloc(r, ID_SIZE, 1);
    if (fresh) {
        format_text(fresh, ID_SIZE, "call%05zu", ++*made);
        half->id = str_from_c(fresh);
    }
    dict_set(r, half->dict->list, value_unmarked(str_from_c(key)), value_unmarked(half->id));
}

/* partners[i] becomes the result of call i. */
static void pair(Render *r, const Round *round, Pairing pairing, Half **partners)
{
    for (Half *result = round->results; result < round->results + round->result_count; result++) {
        size_t bytes = result->id.len + result->name.len;
        for (size_t i = 0; i < round->call_count && !result->paired; i++) {
            if (!render_spend_bytes(r, bytes))
                return;
            result->paired = !partners[i] && belong_together(&round->calls[i], result, pairing);
            if (result->paired)
                partners[i] = result;
        }
    }
}

/* A result that answers no call keeps its place. */
static void order_results(Render *r, const Round *round, Half *const *partners)
{
    List ordered = { 0 };
    for (size_t i = 0; i < round->call_count; i++)
        if (partners[i] && partners[i] < round->results + round->adjoining)
            list_push(r, &ordered, *partners[i]->dict);
    for (size_t i = 0, used = 0; used < ordered.count; i++)
        if (round->results[i].paired)
            *round->results[i].dict = ordered.items[used++];
}

static void complete_round(Render *r, const Round *round, size_t *made)
{
    Half **partners = render_alloc(r, round->call_count + 1, sizeof(Half *));
    if (!partners)
        return;
    for (Pairing pairing = BY_ID; pairing <= BY_ORDER; pairing++)
        pair(r, round, pairing, partners);
    for (size_t i = 0; i < round->call_count; i++) {
        ensure_id(r, &round->calls[i], "id", partners[i] ? partners[i]->id : STR(""), made);
        if (partners[i])
            ensure_id(r, partners[i], "tool_call_id", round->calls[i].id, made);
    }
    for (size_t i = 0; i < round->result_count; i++)
        ensure_id(r, &round->results[i], "tool_call_id", STR(""), made);
    order_results(r, round, partners);
}

/* Only the first of the messages can have calls. */
static void supply_round(Render *r, Value *messages, size_t count, size_t *made)
{
    List calls = calls_of(r, messages);
    Half *halves = render_alloc(r, calls.count + count, sizeof *halves);
    if (!halves)
        return;
    Round round = { .calls = halves, .results = halves + calls.count };
    for (size_t i = 0; i < calls.count; i++) {
        Value *call = &calls.items[i];
        if (call->kind != VALUE_DICT)
            continue;
        Str id = text_of(r, call, "id");
        Str name = text_of(r, value_member(r, call, "function"), "name");
        round.calls[round.call_count++] = (Half){ .dict = call, .id = id, .name = name };
    }
    for (Value *message = messages; message < messages + count; message++) {
        if (!str_equal_c(text_of(r, message, "role"), "tool"))
            continue;
        Str id = text_of(r, message, "tool_call_id"), name = text_of(r, message, "name");
        round.results[round.result_count++] = (Half){ .dict = message, .id = id, .name = name };
        round.adjoining += message == messages + 1 + round.adjoining;
    }
    complete_round(r, &round, made);
}

void match_calls_and_results(Render *r, const List *messages)
{
    size_t start = 0, made = 0;
    for (size_t end = 1; end <= messages->count && r->status == CHAT_OK; end++) {
        if (end < messages->count && !calls_of(r, &messages->items[end]).count)
            continue;
        supply_round(r, &messages->items[start], end - start, &made);
        start = end;
    }
}
