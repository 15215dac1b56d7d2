#include "tok/reply/tags.h"

#include "tok/vocab.h"

enum { TAGS_BLOCKS = 3 };

/* Empty unless the token is a tag with no bytes. */
static Str hidden_tag(const Tokenizer *tok, ReplyFormat format, int32_t id)
{
    bool hidden = tok->tokens[id].kind == TOKEN_CONTROL && !tok->tokens[id].ends_generation;
    return hidden ? reply_format_tag_bytes(format, tok->spellings[id]) : STR("");
}

typedef struct {
    size_t pool, tags;
} ByteCounts;

static ByteCounts count_bytes(const Tokenizer *tok, ReplyFormat format)
{
    ByteCounts bytes = { 0 };
    for (int32_t id = 0; id < tok->count; id++) {
        bytes.pool = MAX(bytes.pool, (size_t)tok->tokens[id].offset + tok->tokens[id].len);
        bytes.tags += hidden_tag(tok, format, id).len;
    }
    return bytes;
}

size_t tags_size(const Tokenizer *tok, ReplyFormat format)
{
    ByteCounts bytes = count_bytes(tok, format);
    if (bytes.tags == 0)
        return 0;
    return sizeof *tok + (size_t)tok->count * sizeof(Token) + bytes.pool + bytes.tags +
           (size_t)TAGS_BLOCKS * ARENA_BLOCK_OVERHEAD;
}

const Tokenizer *tags_reveal(const Tokenizer *tok, ReplyFormat format, Arena *mem)
{
    ByteCounts bytes = count_bytes(tok, format);
    if (bytes.tags == 0)
        return tok;
    Tokenizer *copy = ARENA_NEW(mem, Tokenizer);
    Token *tokens = ARENA_ARRAY(mem, Token, (size_t)tok->count);
    uint8_t *pool = ARENA_ARRAY(mem, uint8_t, bytes.pool + bytes.tags);
    if (!copy || !tokens || !pool)
        return NULL;
    *copy = *tok;
    copy->tokens = tokens;
    copy->pool = pool;
    copy_bytes(pool, tok->pool, bytes.pool);
    for (int32_t id = 0; id < tok->count; id++) {
        tokens[id] = tok->tokens[id];
        Str spelling = hidden_tag(tok, format, id);
        if (spelling.len == 0)
            continue;
        memcpy(pool + bytes.pool, spelling.ptr, spelling.len);
        tokens[id].offset = (uint32_t)bytes.pool;
        tokens[id].len = (uint16_t)spelling.len;
        tokens[id].kind = TOKEN_USER_DEFINED;
        bytes.pool += spelling.len;
    }
    return copy;
}
