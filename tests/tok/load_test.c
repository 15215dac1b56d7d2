/* What the loader makes of good, odd and broken vocabularies. */
#include <math.h>
#include <stdio.h>

#include "tests/tok/toy.h"

TEST(tok_load_refuses_unknown_models_and_rules_by_name)
{
    Toy *toy = toy_bpe("tekken");
    CHECK_CONTAINS(toy_refusal(toy), "tokenizer.ggml.pre \"tekken\" is not supported");
    CHECK_CONTAINS(toy_refusal(toy), "gpt-2, gpt-4o, qwen2, qwen35, llama-bpe, smollm, default");
    toy_set_string(toy, KEY("model"), "t5");
    CHECK_CONTAINS(toy_refusal(toy), "tokenizer.ggml.model \"t5\" is not supported");
}

TEST(tok_load_warns_of_a_missing_rule_and_takes_an_override)
{
    Toy *toy = toy_bpe("");
    toy_merge(toy, "' s");
    toy_remove(toy, KEY("pre"));
    CHECK_CONTAINS(toy_warning(toy), "tokenizer.ggml.pre is missing");
    CHECK_STR(spell_text(toy_load(toy), "'s"), "' s");

    toy_set_string(toy, KEY("pre"), "tekken");
    const Tokenizer *tok;
    Error err;
    CHECK_OK(tokenizer_load(toy_open(toy), STR("gpt-2"), test_arena(), &tok, &err), err);
    CHECK_STR(tokenizer_warning(tok), "");
    CHECK_STR(spell_text(tok, "'s"), "'s");
    CHECK(!tokenizer_load(toy_open(toy), STR("nope"), test_arena(), &tok, &err));
    CHECK_CONTAINS(err.text, "split rule \"nope\"");
    const Gguf *sentencepiece = toy_open(toy_sentencepiece(true));
    CHECK(!tokenizer_load(sentencepiece, STR("gpt-2"), test_arena(), &tok, &err));
    CHECK_CONTAINS(err.text, "SentencePiece");
}

TEST(tok_load_names_a_missing_or_mistyped_key)
{
    const char *required[] = { KEY("model"), KEY("tokens"), KEY("merges") };
    for (size_t i = 0; i < COUNT_OF(required); i++) {
        Toy *toy = toy_bpe("gpt-2");
        toy_remove(toy, required[i]);
        CHECK_CONTAINS(toy_refusal(toy), required[i]);
    }
    const char *typed[] = { KEY("model"),           KEY("pre"),          KEY("tokens"),
                            KEY("merges"),          KEY("token_type"),   KEY("scores"),
                            KEY("bos_token_id"),    KEY("eos_token_id"), KEY("add_bos_token"),
                            KEY("add_space_prefix") };
    for (size_t i = 0; i < COUNT_OF(typed); i++) {
        Toy *toy = toy_bpe("gpt-2");
        if (i < 4)
            toy_set_int(toy, typed[i], 7);
        else
            toy_set_string(toy, typed[i], "7");
        CHECK_CONTAINS(toy_refusal(toy), typed[i]);
    }
}

TEST(tok_load_refuses_short_arrays)
{
    const char *keys[] = { KEY("scores"), KEY("token_type") };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        Toy *toy = toy_sentencepiece(false);
        toy_set_ints(toy, keys[i], toy->types, 29);
        CHECK_CONTAINS(toy_refusal(toy), keys[i]);
        CHECK_CONTAINS(toy_refusal(toy), "29 entries for 30 tokens");
    }
}

TEST(tok_load_refuses_malformed_tokens)
{
    const char *bad_bytes[] = { "", "<0x4>", "<0xG0>", "<0x41", "<0x41>>", "A" };
    for (size_t i = 0; i < COUNT_OF(bad_bytes); i++) {
        Toy *toy = toy_sentencepiece(false);
        toy_token(toy, bad_bytes[i], BYTE);
        CHECK_CONTAINS(toy_refusal(toy), "byte token 30");
    }
    Toy *toy = toy_sentencepiece(false);
    toy->scores[5] = NAN;
    CHECK_CONTAINS(toy_refusal(toy), "token 5 is NaN");
    toy->types[6] = 7;
    CHECK_CONTAINS(toy_refusal(toy), "token 6 has the unknown type 7");
    toy_token(toy, memset(test_alloc(1026), 'a', 1025), NORMAL);
    CHECK_CONTAINS(toy_refusal(toy), "token 30 is 1025 bytes long");
    toy->count = 0;
    CHECK_CONTAINS(toy_refusal(toy), "has 0 entries");
}

TEST(tok_load_refuses_malformed_merges_and_warns_of_useless_ones)
{
    const char *malformed[] = { "", " ", "ab", "a ", " b" };
    Toy *toy = toy_bpe("gpt-2");
    toy->merge_count = 1;
    for (size_t i = 0; i < COUNT_OF(malformed); i++) {
        toy->merges[0] = malformed[i];
        CHECK_CONTAINS(toy_refusal(toy), "entry 0 is not two tokens");
    }
    char *long_merge = memset(test_alloc(2000), 'a', 1999);
    long_merge[1000] = ' ';
    const char *useless[] = { "a b", "a b c", "中 a", "a \xC4", long_merge };
    for (size_t i = 0; i < COUNT_OF(useless); i++) {
        toy->merges[0] = useless[i];
        CHECK_CONTAINS(toy_warning(toy), "merges that make no text token are not applied (1)");
    }
}

TEST(tok_load_does_not_use_ids_outside_the_vocabulary)
{
    const int64_t outside[] = { -1, 256, UINT32_MAX, INT64_MIN };
    for (size_t i = 0; i < COUNT_OF(outside); i++) {
        Toy *toy = toy_bpe("gpt-2");
        toy_set_int(toy, KEY("bos_token_id"), outside[i]);
        toy_set_int(toy, KEY("eos_token_id"), outside[i]);
        CHECK_CONTAINS(toy_warning(toy), "is not used; tokenizer.ggml.eos_token_id");
        CHECK_EQ(tokenizer_bos(toy_load(toy)), TOKEN_NONE);
        CHECK_EQ(tokenizer_eos(toy_load(toy)), TOKEN_NONE);
        toy_set_bool(toy, KEY("add_eos_token"), true);
        CHECK_CONTAINS(toy_refusal(toy), "adds EOS");
        toy_set_bool(toy, KEY("add_bos_token"), true);
        CHECK_CONTAINS(toy_refusal(toy), "adds BOS");
    }
}

TEST(tok_load_warns_of_odd_tokens_and_unapplied_settings)
{
    Toy *toy = toy_sentencepiece(false);
    toy_token(toy, "a", NORMAL);
    toy_token(toy, "<s>", CONTROL);
    toy_token(toy, "", USER_DEFINED);
    toy_remove(toy, KEY("scores"));
    toy_set_bool(toy, KEY("remove_extra_whitespaces"), true);
    toy_set_string(toy, KEY("metaspace.prepend_scheme"), "first");
    const char *warning = toy_warning(toy);
    CHECK_CONTAINS(warning, "repeated tokens are never produced (1)");
    CHECK_CONTAINS(warning, "repeated special tokens are never produced (1)");
    CHECK_CONTAINS(warning, "empty tokens are treated as padding (1)");
    CHECK_CONTAINS(warning, "scores is missing");
    CHECK_CONTAINS(warning, "remove_extra_whitespaces is true, but is not applied");
    CHECK_CONTAINS(warning, "prepend_scheme is read as \"always\"");
    Tokens tokens =
        encode_with(toy_load(toy), STR("<s>a"), (EncodeOptions){ .parse_control = true });
    CHECK_EQ(tokens.count, 3);
    CHECK_BYTES(tokens.ids, ((int32_t[]){ 1, 3, 4 }), 3 * sizeof(int32_t));
}

TEST(tok_load_works_without_token_types)
{
    Toy *toy = toy_sentencepiece(true);
    toy_remove(toy, KEY("token_type"));
    CHECK_STR(spell_text(toy_load(toy), "<s>a\n</s>"), "<s> ▁ a <0x0A> </s>");
}

TEST(tok_load_finds_the_ends_of_generation)
{
    Toy *toy = toy_bpe("gpt-2");
    int32_t eot = toy_token(toy, "<t>", CONTROL);
    int32_t eom = toy_token(toy, "<m>", USER_DEFINED);
    int32_t mistyped = toy_token(toy, "<|im_end|>", NORMAL);
    int32_t end = toy_token(toy, "<|end|>", CONTROL);
    int32_t start = toy_token(toy, "<|im_start|>", CONTROL);
    int32_t html = toy_token(toy, "</s>", NORMAL);
    toy_set_int(toy, KEY("eos_token_id"), '\n');
    toy_set_int(toy, KEY("eot_token_id"), eot);
    toy_set_int(toy, KEY("eom_token_id"), eom);
    const Tokenizer *tok = toy_load(toy);
    for (int32_t id = 0; id < toy->count; id++) {
        bool ends = id == eot || id == eom || id == mistyped || id == end;
        CHECK_EQ(tokenizer_is_end_of_generation(tok, id), ends || id == '\n');
        CHECK_EQ(tokenizer_is_control(tok, id), ends || id == start);
        CHECK_EQ(tokenizer_bytes(tok, id).len == 0, ends || id == start);
    }
    CHECK_STR(tokenizer_bytes(tok, html), "</s>");

    int32_t call = toy_token(toy, "<|call|>", CONTROL);
    int32_t answer = toy_token(toy, "<|return|>", CONTROL);
    tok = toy_load(toy);
    CHECK(tokenizer_is_end_of_generation(tok, call) && tokenizer_is_end_of_generation(tok, answer));
    CHECK(!tokenizer_is_end_of_generation(tok, end));
}

TEST(tok_load_keeps_padding_from_being_sampled)
{
    Toy *toy = toy_bpe("gpt-2");
    toy_token(toy, "[PAD256]", USER_DEFINED);
    toy_token(toy, "spare", UNUSED);
    toy_token(toy, "[PAD0]", CONTROL);
    toy_set_ints(toy, KEY("suppress_tokens"), (int32_t[]){ 'x', 999 }, 2);
    const Tokenizer *tok = toy_load(toy);
    for (int32_t id = 0; id < toy->count + 2; id++)
        CHECK_EQ(tokenizer_is_sampleable(tok, id), (id < 256 && id != 'x') || id == 258);
    CHECK_STR(spell_text(tok, "[PAD256]"), "[ P A D 2 5 6 ]");
    CHECK_CONTAINS(toy_warning(toy), "suppress_tokens has ids outside the vocabulary (1)");
}

/* A file made of colliding spellings would otherwise take quadratic time to load. */
TEST(tok_load_refuses_a_flood_of_hash_collisions)
{
    Toy *toy = toy_sentencepiece(false);
    for (unsigned n = 0; toy->count < 700; n++) {
        char word[16];
        (void)snprintf(word, sizeof word, "w%u", n);
        if (str_hash(str_from_c(word)) * UINT64_C(0x9E3779B97F4A7C15) >> 57 == 0)
            toy_token(toy, word, NORMAL);
    }
    CHECK_CONTAINS(toy_refusal(toy), "too many spellings share a hash");
}

TEST(tok_load_in_a_small_arena_fails_cleanly)
{
    const Gguf *files[] = { toy_open(toy_bpe("gpt-2")), toy_open(toy_sentencepiece(true)) };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        bool loaded = false;
        for (size_t size = 256; !loaded; size += 256) {
            Arena mem;
            Error err;
            const Tokenizer *tok;
            CHECK_OK(arena_create(&mem, size, &err), err);
            loaded = tokenizer_load(files[i], STR(""), &mem, &tok, &err);
            if (!loaded)
                CHECK_CONTAINS(err.text, "no room");
            arena_destroy(&mem);
        }
    }
}
