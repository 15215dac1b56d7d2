#include "tests/tok/grammar/following.h"

/* clang-format off */
static const char *const long_tokens[] = {
    "aa", "ab", "ba", "bc", "abc", "aaaa", "cab", "a\xC3", "\251a", "\xC3\xA9", "\xE2\x82",
    "\x82\xAC", "\254b", "\xF0\x9F", "\x9F\x98\x80", "\xED\xA0", "\xE0\x80", "\xF4\x90",
    "{\"", "\":", "\": \"", "\",", "\"}", "\"]", "},", "}}", "]]", "[]", "{}", ", ", "\n  ", "    ",
    "\\n", "\\\"", "\\u", "\\ud83d", "00", "12", "99", "0.", ".5", "-1", "e+", "true", "null",
    "name", " the", "://", ".com",
};
/* clang-format on */

Vocabulary vocabulary_of(const Tokenizer *tok, size_t size)
{
    Arena mem;
    Error err;
    ASSERT(arena_create(&mem, token_index_size(tok, size), &err));
    const TokenIndex *index = token_index_create(tok, size, &mem);
    ASSERT(index);
    return (Vocabulary){ tok, index, size };
}

const Vocabulary *small_vocabulary(void)
{
    static Vocabulary vocabulary;
    if (vocabulary.tok)
        return &vocabulary;
    Toy *toy = toy_bpe("gpt-2");
    toy_set_int(toy, KEY("eos_token_id"), toy_token(toy, "<|im_end|>", CONTROL));
    toy_token(toy, "<|im_start|>", CONTROL);
    toy_token(toy, "b0", UNUSED);
    toy_token(toy,
              "\xC3\xA9"
              "a",
              USER_DEFINED);
    toy_token(toy,
              "\xC3\x83\xC2\xA9"
              "a",
              NORMAL); /* byte-level BPE's spelling of the same */
    for (size_t i = 0; i < COUNT_OF(long_tokens); i++) {
        Buffer spelling = buffer_make(test_arena(), SIZE_MAX);
        for (const char *c = long_tokens[i]; *c; c++)
            buffer_append_c(&spelling, toy->spellings[(uint8_t)*c]);
        toy_token(toy, str_to_c(test_arena(), buffer_str(&spelling)), NORMAL);
    }
    vocabulary = vocabulary_of(toy_load(toy), (size_t)toy->count + 3);
    return &vocabulary;
}

bool matches_whole(Matcher *matcher, Str text)
{
    matcher_restart(matcher);
    for (size_t i = 0; i < text.len; i++)
        if (!matcher_accept_bytes(matcher, str_slice(text, i, i + 1)))
            return false;
    return matcher_may_end(matcher);
}

static size_t random_below(uint64_t *seed, size_t end)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*seed >> 33) % end;
}

bool walk_at_random(Matcher *matcher, size_t most_tokens, uint64_t *seed, Buffer *text)
{
    static const int32_t closers[] = { END_TOKEN, '"', ']', '}', ',', '@', '.' };
    const Vocabulary *vocabulary = small_vocabulary();
    size_t patience = (size_t)4 << random_below(seed, 8);
    matcher_restart(matcher);
    for (size_t step = 0; step < most_tokens; step++) {
        const uint64_t *mask = matcher_mask(matcher, false);
        if (matcher_gave_up(matcher))
            return false;
        int32_t allowed[TOY_MAX_TOKENS];
        size_t count = 0;
        for (size_t id = 0; id < vocabulary->size; id++)
            if (mask_has(mask, id))
                allowed[count++] = (int32_t)id;
        ASSERT(count > 0); /* every byte has a token, so there is no dead end */
        int32_t token = allowed[random_below(seed, count)];
        for (size_t i = COUNT_OF(closers); i-- > 0;)
            if (mask_has(mask, (size_t)closers[i]) &&
                random_below(seed, step < patience ? 16 : 2) == 0)
                token = closers[i];
        ASSERT(matcher_accept_token(matcher, token));
        if (token == END_TOKEN)
            return true;
        buffer_append(text, tokenizer_bytes(vocabulary->tok, token));
    }
    return false;
}
