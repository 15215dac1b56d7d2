#include "tok/token_bound.h"

#include "tests/tok/toy.h"

TEST(token_bound_is_never_above_the_count)
{
    static const char *const pieces[] = { "a",       "aaaaaaaa",   " ",    "        ", "1", "b",
                                          "<think>", "<|im_end|>", "\xFF", "\u2581",   "\n" };
    for (size_t kind = 0; kind < TOY_KINDS; kind++) {
        const Tokenizer *tok = toy_load_kind(kind);
        for (int round = 0; round < 100; round++) {
            Buffer text = buffer_make(test_arena(), SIZE_MAX);
            for (int64_t runs = test_random_range(1, 3); runs; runs--) {
                const char *piece = pieces[test_random() % COUNT_OF(pieces)];
                for (int64_t left = test_random_range(1, 200); left; left--)
                    buffer_append_c(&text, piece);
            }
            EncodeOptions options = { .parse_control = true };
            CHECK(tokenizer_least_tokens(tok, buffer_str(&text)) <=
                  encode_with(tok, buffer_str(&text), options).count);
        }
    }
    CHECK_EQ(tokenizer_least_tokens(toy_load(toy_bpe("gpt-2")), STR("abcab")), 5);
}
