/* Words a needle's prompt, and fits it to its length. */
#include "int/decode/prepare.h"
#include "int/eval/exam.h"
#include "int/eval/needle.h"
#include "rt/format.h"
#include "rt/str.h"

enum {
    SENTENCE_BYTES = 256, /* how far back a cut looks for the end of one */
    WORDS = 16,
};

/* Sixteen of each, so that a word takes half a byte of a draw. */
static const char *const adjectives[WORDS] = {
    "old",   "quiet", "young", "tired",  "careful", "tall",  "clever", "gentle",
    "proud", "busy",  "calm",  "honest", "lucky",   "brave", "kind",   "patient",
};
static const char *const people[WORDS] = {
    "farmer", "baker",  "sailor", "teacher", "painter", "doctor", "miller", "shepherd",
    "tailor", "potter", "singer", "driver",  "cook",    "weaver", "judge",  "gardener",
};
static const char *const verbs[WORDS] = {
    "walked to",  "looked at",   "waited near",   "talked about", "came from",  "rested by",
    "wrote of",   "ran past",    "thought about", "returned to",  "stopped at", "dreamed of",
    "sang about", "worked near", "rode to",       "asked about",
};
static const char *const places[WORDS] = {
    "river",  "market", "forest", "bridge", "harbour", "meadow", "village", "hill",
    "garden", "church", "lake",   "road",   "station", "valley", "orchard", "mill",
};
static const char *const times[WORDS] = {
    "at dawn",        "before noon",   "after dinner",  "in the rain",
    "last spring",    "on a cold day", "every morning", "in the evening",
    "at night",       "in summer",     "once again",    "all winter",
    "after the fair", "in the fog",    "at sunset",     "long ago",
};
static const char *const owners[WORDS] = {
    "castle", "dragon", "library", "lighthouse", "museum", "palace", "tiger",  "tower",
    "whale",  "wizard", "island",  "kingdom",    "pirate", "robot",  "temple", "volcano",
};

typedef enum { DRAW_NEEDLE, DRAW_SENTENCE, DRAW_START } DrawKind;

static uint64_t draw(uint64_t seed, DrawKind kind, size_t trial, uint64_t index)
{
    const uint64_t counter[] = { seed, kind, trial, index };
    uint8_t hash[SHA256_BYTES];
    uint64_t value;
    sha256(counter, sizeof counter, hash);
    memcpy(&value, hash, sizeof value);
    return value;
}

static const char *take_word(const char *const words[WORDS], uint64_t *bits)
{
    const char *word = words[*bits % WORDS];
    *bits /= WORDS;
    return word;
}

/* ---- The straw ---- */

static void write_sentence(uint64_t bits, Buffer *out)
{
    const char *const *const lists[] = { adjectives, people, verbs, places, times };
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        buffer_printf(out, "%s%s",
                      i == 0   ? "The "
                      : i == 3 ? " the "
                               : " ",
                      take_word(lists[i], &bits));
    buffer_append_c(out, bits % 8 ? ". " : ".\n");
}

static bool is_inside_character(Str text, size_t at)
{
    return at < text.len && (text.ptr[at] & 0xC0) == 0x80;
}

/* At or before `at`: after a sentence if one ends nearby, else after a word, else a character. */
static size_t cut_before(Str text, size_t at)
{
    size_t word_end = 0;
    for (size_t end = at; end > 0 && at - end < SENTENCE_BYTES; end--) {
        if (end < text.len && !ascii_is_space(text.ptr[end]))
            continue;
        if (str_find_byte(STR(".!?"), text.ptr[end - 1]) != STR_NOT_FOUND)
            return end;
        word_end = MAX(word_end, end);
    }
    if (at < SENTENCE_BYTES)
        return 0;
    while (!word_end && is_inside_character(text, at))
        at--;
    return word_end ? word_end : at;
}

/* Each trial begins somewhere else in the haystack, which repeats if it must. */
static void write_straw(const NeedlePlan *plan, size_t trial, size_t bytes, Buffer *out)
{
    Str text = plan->haystack;
    size_t start =
        text.len ? cut_before(text, draw(plan->seed, DRAW_START, trial, 0) % text.len) : 0;
    for (size_t i = 0; out->len < bytes && !out->overflow; i++) {
        if (text.len)
            buffer_printf(out, "%.*s\n", STR_ARG(str_skip(text, i ? 0 : start)));
        else
            write_sentence(draw(plan->seed, DRAW_SENTENCE, trial, i), out);
    }
}

/* ---- The prompt ---- */

typedef struct {
    const Target *target;
    const NeedlePlan *plan;
    NeedleSpot spot;
    Str straw;
    const char *owner, *number;
} Draft;

static bool word_request(const Draft *draft, size_t bytes, Arena *mem, Request *out)
{
    Str straw = str_slice(draft->straw, 0, cut_before(draft->straw, bytes));
    size_t place = draft->spot.depth == 100
                       ? straw.len
                       : cut_before(straw, straw.len * draft->spot.depth / 100);
    Buffer text = buffer_make(mem, SIZE_MAX);
    buffer_printf(&text,
                  "A secret number is hidden in this text. Remember it.\n\n%.*s%s"
                  "The secret number of the %s is %s.%.*s\n\nWhat is the secret number of the %s?",
                  STR_ARG(str_trim(str_slice(straw, 0, place))), place ? " " : "", draft->owner,
                  draft->number, STR_ARG(str_skip(straw, place)), draft->owner);
    size_t asked = text.len;
    buffer_printf(&text, "\nThe secret number of the %s is", draft->owner);
    Json *messages = ARENA_NEW(mem, Json);
    if (text.overflow || !messages)
        return false;
    *out = request_defaults();
    if (draft->plan->raw) {
        out->kind = PROMPT_TEXT;
        out->text = buffer_str(&text);
        return true;
    }
    *messages = json_make_array();
    out->messages = messages;
    out->template_arguments = draft->plan->template_arguments;
    return messages_add(messages, "user", str_slice(buffer_str(&text), 0, asked), mem) &&
           messages_add(messages, "assistant", str_skip(buffer_str(&text), asked + 1), mem);
}

/* With so many bytes of straw. If the prompt fits, it replaces *best, whose ids have room for it.
 */
static bool try_size(const Draft *draft, size_t bytes, Arena *mem, Tokens *best, bool *fits,
                     Error *err)
{
    size_t mark = arena_mark(mem);
    Request request;
    if (!word_request(draft, bytes, mem, &request))
        return fail(err, "no room for a prompt of %zu tokens", draft->spot.length);
    Prepared prepared;
    Refusal refusal;
    bool accepted = prepare_request(draft->target, &request, false, &prepared, &refusal);
    *fits = accepted && prepared.prompt.count + draft->plan->token_cap <= draft->spot.length;
    if (*fits) {
        best->count = prepared.prompt.count;
        memcpy(best->ids, prepared.prompt.ids, best->count * sizeof *best->ids);
    }
    prepared_destroy(&prepared);
    arena_rewind(mem, mark);
    return accepted || refusal.kind == REFUSAL_CONTEXT_LENGTH ||
           fail(err, "%s", refusal.error.text);
}

bool needle_make(const Target *target, const NeedlePlan *plan, NeedleSpot spot, Arena *mem,
                 Needle *out, Error *err)
{
    uint64_t bits =
        draw(plan->seed, DRAW_NEEDLE, spot.trial, (uint64_t)spot.length << 8 | spot.depth);
    Draft draft = { target, plan, spot, .owner = take_word(owners, &bits), .number = out->number };
    format_text(out->number, sizeof out->number, "%d", NEEDLE_LEAST + (int)(bits % NEEDLE_KINDS));
    out->prompt = (Tokens){ ARENA_ARRAY(mem, int32_t, spot.length), 0 };
    size_t most = spot.length * MOST_BYTES_PER_TOKEN, low = 0, high = most;
    Buffer straw = buffer_make(mem, SIZE_MAX);
    write_straw(plan, spot.trial, most, &straw);
    draft.straw = buffer_str(&straw);
    if (!out->prompt.ids || straw.overflow)
        return fail(err, "no room for a prompt of %zu tokens", spot.length);

    bool fits;
    if (!try_size(&draft, 0, mem, &out->prompt, &fits, err))
        return false;
    if (!fits)
        return fail(err,
                    "a length of %zu tokens cannot hold the needle, the question and %zu "
                    "tokens of answer",
                    spot.length, plan->token_cap);
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (!try_size(&draft, middle, mem, &out->prompt, &fits, err))
            return false;
        *(fits ? &low : &high) = middle;
    }
    return high < most || fail(err,
                               "%zu bytes of the haystack make fewer than %zu tokens; "
                               "give ordinary prose",
                               most, spot.length);
}
