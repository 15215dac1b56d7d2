/* Builds the tables that encoding and decoding read. */
#include "rt/sort.h"
#include "rt/str.h"
#include "tok/load.h"
#include "tok/spelling.h"

static bool is_special(const Tokenizer *tok, int32_t id)
{
    TokenKind kind = tok->tokens[id].kind;
    return (kind == TOKEN_CONTROL || kind == TOKEN_USER_DEFINED) && tok->spellings[id].len > 0;
}

static int compare_specials(const void *left, const void *right, void *context)
{
    (void)context;
    const Special *a = left;
    const Special *b = right;
    int order = str_compare(a->spelling, b->spelling);
    return order ? order : a->id - b->id;
}

bool load_specials(Loader *loader)
{
    Tokenizer *tok = loader->tok;
    size_t count = 0;
    for (int32_t id = 0; id < tok->count; id++)
        count += is_special(tok, id);
    Special *specials = load_array(loader, count, sizeof *specials);
    if (!specials)
        return false;
    count = 0;
    for (int32_t id = 0; id < tok->count; id++)
        if (is_special(tok, id))
            specials[count++] = (Special){ tok->spellings[id], id };
    sort(specials, count, sizeof *specials, compare_specials, NULL);

    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        tok->starts_special[specials[i].spelling.ptr[0]] = true;
        if (kept == 0 || !str_equal(specials[kept - 1].spelling, specials[i].spelling))
            specials[kept++] = specials[i];
    }
    if (kept < count)
        load_warn(loader, "repeated special tokens are never produced (%zu)", count - kept);
    tok->specials = specials;
    tok->special_count = kept;
    return true;
}

/* Writes the token's output bytes at its offset. Returns whether merging may make it. */
static bool write_bytes(Tokenizer *tok, int32_t id)
{
    Token *token = &tok->tokens[id];
    Str spelling = tok->spellings[id];
    uint8_t *out = tok->pool + token->offset;
    size_t len = 0;
    bool mergeable = false;
    if (token->kind == TOKEN_CONTROL || token->kind == TOKEN_PADDING)
        return false;
    if (token->kind == TOKEN_BYTE) {
        out[len++] = (uint8_t)spelling_byte_value(spelling);
    } else if (tok->model != MODEL_BPE) {
        len = spelling_decode_sentencepiece(spelling, out);
        mergeable = str_find_byte(spelling, ' ') == STR_NOT_FOUND;
    } else if (token->kind == TOKEN_TEXT && spelling_decode_bpe(spelling, out, &len)) {
        mergeable = true;
    } else {
        len = spelling.len;
        copy_bytes(out, spelling.ptr, len);
    }
    token->len = (uint16_t)len;
    return mergeable;
}

/* A one-byte text token if there is one, else the first <0xNN>. */
static void find_byte_tokens(Tokenizer *tok)
{
    for (size_t value = 0; value < COUNT_OF(tok->byte_tokens); value++) {
        uint8_t byte = (uint8_t)value;
        tok->byte_tokens[byte] = index_find(tok, str_make(&byte, 1));
    }
    for (int32_t id = 0; id < tok->count; id++) {
        if (tok->tokens[id].kind != TOKEN_BYTE)
            continue;
        int32_t *entry = &tok->byte_tokens[token_bytes(tok, id).ptr[0]];
        if (*entry == TOKEN_NONE)
            *entry = id;
    }
}

bool load_bytes(Loader *loader)
{
    Tokenizer *tok = loader->tok;
    uint32_t *slots = load_array(loader, index_size((size_t)tok->count), 1);
    if (!slots)
        return false;
    tok->index = index_make(slots, (size_t)tok->count);
    uint32_t offset = 0;
    size_t repeated = 0;
    for (int32_t id = 0; id < tok->count; id++) {
        tok->tokens[id].offset = offset;
        int32_t indexed = write_bytes(tok, id) ? index_add(tok, id) : id;
        if (indexed == TOKEN_NONE)
            return fail(loader->err, "%s: too many spellings share a hash, at token %d",
                        TOKENIZER_KEY("tokens"), id);
        repeated += indexed != id;
        offset += tok->tokens[id].len;
        tok->longest_piece = MAX(tok->longest_piece, (size_t)tok->tokens[id].len);
    }
    if (repeated)
        load_warn(loader, "repeated tokens are never produced (%zu)", repeated);
    find_byte_tokens(tok);
    return true;
}
