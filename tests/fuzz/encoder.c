/* Input: text, for every kind of tokenizer. It must come back, and take a bounded effort. */
#include "tests/tok/toy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { MAX_STEPS_PER_BYTE = 100 };

static void check(const Tokenizer *tok, Str text, bool lossless, Arena *mem)
{
    Error err;
    Tokens tokens;
    Str decoded;
    EncodeReport report;
    EncodeOptions options = { .parse_control = true, .report = &report };
    ASSERT(tokenizer_encode(tok, text, options, mem, &tokens, &err));
    ASSERT(report.lost_bytes == 0 && report.steps <= text.len * MAX_STEPS_PER_BYTE);
    ASSERT(tokenizer_decode(tok, tokens.ids, tokens.count, true, mem, &decoded, &err));
    ASSERT(!lossless || str_equal(decoded, text));

    const uint8_t *no_marks = ARENA_ARRAY(mem, uint8_t, text.len);
    ASSERT(tokenizer_encode_marked(tok, text, no_marks, false, mem, &tokens, &err));
    for (size_t i = 0; i < tokens.count; i++)
        ASSERT(!tokenizer_is_control(tok, tokens.ids[i]));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const Tokenizer *tokenizers[TOY_KINDS];
    Str text = str_make(data, size);
    Arena mem;
    Error err;
    ASSERT(arena_create(&mem, 2 * tokenizer_encode_size(size), &err));
    for (size_t kind = 0; kind < TOY_KINDS; kind++) {
        if (!tokenizers[kind])
            tokenizers[kind] = toy_load_kind(kind);
        bool lossless = kind < TOY_KINDS - 1 || str_find(text, STR("▁")) == STR_NOT_FOUND;
        check(tokenizers[kind], text, lossless, &mem);
        arena_rewind(&mem, 0);
    }
    arena_destroy(&mem);
    return 0;
}
