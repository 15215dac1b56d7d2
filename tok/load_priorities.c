/* Turns a file's merges or scores into priorities: unsigned, never zero, lowest first. */
#include "rt/str.h"
#include "tok/load.h"
#include "tok/spelling.h"

/* Records one "left right" merge, unless it makes no text token. */
static bool add_merge(Tokenizer *tok, Str left, Str right, uint32_t priority)
{
    uint8_t joined[TOKEN_MAX_BYTES];
    size_t cut;
    size_t rest;
    if (left.len + right.len > sizeof joined || !spelling_decode_bpe(left, joined, &cut) ||
        !spelling_decode_bpe(right, joined + cut, &rest))
        return false;
    int32_t id = index_find(tok, str_make(joined, cut + rest));
    if (id == TOKEN_NONE)
        return false;
    uint32_t *entry = &tok->cut_priorities[tok->tokens[id].offset + cut];
    if (*entry == PRIORITY_NEVER)
        *entry = priority;
    return true;
}

static bool load_merges(Loader *loader)
{
    Tokenizer *tok = loader->tok;
    const char *key = TOKENIZER_KEY("merges");
    GgufArray merges;
    if (!gguf_get_strings(loader->file, key, GGUF_REQUIRED, &merges, loader->err))
        return false;
    if (merges.count >= UINT32_MAX)
        return fail(loader->err, "%s has too many entries: %zu", key, merges.count);
    const Token *last = &tok->tokens[tok->count - 1];
    tok->cut_priorities = load_array(loader, last->offset + last->len, sizeof(uint32_t));
    if (!tok->cut_priorities)
        return false;
    size_t useless = 0;
    for (size_t rank = 0; rank < merges.count; rank++) {
        Str right = merges.strings[rank];
        Str left = str_take_until(&right, ' ');
        if (left.len == 0 || right.len == 0)
            return fail(loader->err,
                        "%s: entry %zu is not two tokens with a space between: \"%.*s\"", key, rank,
                        STR_ARG(merges.strings[rank]));
        useless += !add_merge(tok, left, right, (uint32_t)rank + 1);
    }
    if (useless)
        load_warn(loader, "merges that make no text token are not applied (%zu)", useless);
    return true;
}

/* Binary32 bits of one sign order as integers do, so positive scores count down from 2^31 - 1
 * and negative ones, with their sign bit, go on up from there. NaN has no priority. */
static uint32_t priority_of_f32(uint32_t bits)
{
    const uint32_t infinity = 0x7F800000;
    uint32_t magnitude = bits & INT32_MAX;
    if (magnitude > infinity)
        return PRIORITY_NEVER;
    return bits != magnitude && magnitude != 0 ? bits : INT32_MAX - magnitude;
}

static uint32_t priority_of_int(int64_t score)
{
    if (score < -INT32_MAX || score > INT32_MAX)
        return PRIORITY_NEVER;
    return (uint32_t)((INT64_C(1) << 31) - score);
}

/* Leaves scores->count at 0 if the file has none. */
static bool read_scores(Loader *loader, GgufArray *scores, bool *are_floats)
{
    const char *key = TOKENIZER_KEY("scores");
    const GgufEntry *entry = gguf_find_entry(loader->file, key);
    if (!entry)
        return true;
    *are_floats = entry->value.type == GGUF_VALUE_F32 || entry->value.type == GGUF_VALUE_F64;
    bool read = *are_floats ? gguf_get_f32s(loader->file, key, GGUF_REQUIRED, scores, loader->err)
                            : gguf_get_ints(loader->file, key, GGUF_REQUIRED, scores, loader->err);
    return read && load_check_length(loader, key, scores);
}

static bool load_scores(Loader *loader, const GgufArray *scores, bool are_floats)
{
    Tokenizer *tok = loader->tok;
    const char *key = TOKENIZER_KEY("scores");
    tok->token_priorities = load_array(loader, (size_t)tok->count, sizeof(uint32_t));
    if (!tok->token_priorities)
        return false;
    if (scores->count == 0)
        load_warn(loader, "%s is missing, so all tokens score the same", key);
    for (size_t id = 0; id < (size_t)tok->count; id++) {
        uint32_t priority = priority_of_int(0);
        if (scores->count)
            priority = are_floats ? priority_of_f32(gguf_f32_at(scores, id))
                                  : priority_of_int(gguf_int_at(scores, id));
        if (priority == PRIORITY_NEVER)
            return fail(loader->err, "%s: the score of token %zu is %s", key, id,
                        are_floats ? "NaN" : "out of range");
        tok->token_priorities[id] = priority;
    }
    return true;
}

static bool find_adjacent_bytes(Loader *loader)
{
    Tokenizer *tok = loader->tok;
    tok->adjacent = load_array(loader, 256, sizeof *tok->adjacent);
    if (!tok->adjacent)
        return false;
    for (int32_t id = 0; id < tok->count; id++) {
        Str bytes = token_bytes(tok, id);
        for (size_t i = 1; i < bytes.len; i++)
            tok->adjacent[bytes.ptr[i - 1]][bytes.ptr[i] / 8] |= (uint8_t)(1 << bytes.ptr[i] % 8);
    }
    return true;
}

bool load_priorities(Loader *loader)
{
    GgufArray scores = { 0 };
    bool are_floats = false;
    if (!read_scores(loader, &scores, &are_floats))
        return false;
    if (loader->tok->model == MODEL_BPE)
        return load_merges(loader);
    return load_scores(loader, &scores, are_floats) && find_adjacent_bytes(loader);
}
