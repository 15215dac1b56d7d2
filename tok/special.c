/* Finds user-defined and control tokens by their spelling. The sorted list serves as a trie:
 * each byte of text narrows the range of spellings that agree with it so far. */
#include "tok/encoder.h"

/* The first spelling in [low, high) whose byte at `depth` is at least `byte`, or high. */
static size_t lower_bound(Encoder *enc, size_t low, size_t high, size_t depth, unsigned byte)
{
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (enc->tok->specials[middle].spelling.ptr[depth] < byte)
            low = middle + 1;
        else
            high = middle;
        enc->report.steps++;
    }
    return low;
}

int32_t match_special(Encoder *enc, Str text, bool parse_control, const uint8_t *from_template)
{
    const Tokenizer *tok = enc->tok;
    int32_t longest = TOKEN_NONE;
    size_t low = 0;
    size_t high = tok->special_count;
    /* Every spelling in [low, high) is longer than depth and starts with that much of the text. */
    for (size_t depth = 0; depth < text.len && low < high; depth++) {
        if (from_template && !from_template[depth])
            parse_control = false;
        low = lower_bound(enc, low, high, depth, text.ptr[depth]);
        high = lower_bound(enc, low, high, depth, text.ptr[depth] + 1U);
        if (low < high && tok->specials[low].spelling.len == depth + 1) {
            int32_t id = tok->specials[low++].id;
            if (parse_control || tok->tokens[id].kind != TOKEN_CONTROL)
                longest = id;
        }
    }
    return longest;
}
