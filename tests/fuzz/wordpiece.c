/* Input: text. Under each setting of the normalizer it takes a bounded effort, and once decoded it
 * gives the same tokens again. */
#include "tests/tok/toy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { SETTINGS = 4, MAX_STEPS_PER_BYTE = 200 };

static const Tokenizer *load(size_t setting)
{
    static const char *const markers[] = { "[UNK]", "[CLS]", "[SEP]" };
    static const char *const pieces[] = { "▁a", "a",  "▁aaaaaaaa", "aab",    "▁A",
                                          "▁é", "▁e", "▁!",        "▁中",    "▁ᄒ",
                                          "ᅡ", "ᆫ", "▁i",        "\u0307", "▁=" };
    Toy *toy = ARENA_NEW(test_arena(), Toy);
    toy_set_string(toy, KEY("model"), "bert");
    toy_set_bool(toy, KEY("normalizer.lowercase"), setting & 1);
    toy_set_bool(toy, KEY("normalizer.strip_accents"), setting & 2);
    for (size_t i = 0; i < COUNT_OF(markers); i++)
        toy_token(toy, markers[i], CONTROL);
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        toy_token(toy, pieces[i], NORMAL);
    return toy_load(toy);
}

static void check(const Tokenizer *tok, Str text, Arena *mem)
{
    Error err;
    Tokens tokens, again;
    Str decoded;
    EncodeReport report;
    EncodeOptions options = { .parse_control = true, .report = &report };
    ASSERT(tokenizer_encode(tok, text, options, mem, &tokens, &err));
    ASSERT(tokens.count <= text.len && report.steps <= text.len * MAX_STEPS_PER_BYTE);
    ASSERT(tokenizer_decode(tok, tokens.ids, tokens.count, true, mem, &decoded, &err));
    ASSERT(tokenizer_encode(tok, decoded, options, mem, &again, &err));
    ASSERT(again.count == tokens.count &&
           !memcmp(again.ids, tokens.ids, tokens.count * sizeof *tokens.ids));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const Tokenizer *tokenizers[SETTINGS];
    Arena mem;
    Error err;
    ASSERT(arena_create(&mem, 8 * tokenizer_encode_size(size), &err));
    for (size_t setting = 0; setting < SETTINGS; setting++) {
        if (!tokenizers[setting])
            tokenizers[setting] = load(setting);
        check(tokenizers[setting], str_make(data, size), &mem);
        arena_rewind(&mem, 0);
    }
    arena_destroy(&mem);
    return 0;
}
