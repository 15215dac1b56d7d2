/* Encoding and decoding, on vocabularies small enough to work out by hand. */
#include "tests/tok/toy.h"

TEST(tok_bpe_merges_by_rank_then_from_the_left)
{
    Toy *toy = toy_bpe("gpt-2");
    toy_merge(toy, "b c");
    toy_merge(toy, "a b");
    toy_merge(toy, "a a");
    toy_merge(toy, "ab c"); /* never applies, since "b c" goes first */
    toy_merge(toy, "Ġ ab");
    toy_merge(toy, "b c"); /* a repeat keeps its first rank */
    const Tokenizer *tok = toy_load(toy);
    CHECK_STR(spell_text(tok, "abc"), "a bc");
    CHECK_STR(spell_text(tok, "aaa"), "aa a");
    CHECK_STR(spell_text(tok, "aab ab\n"), "a ab Ġab Ċ");
    CHECK_STR(spell_text(tok, ""), "");
    CHECK_STR(tokenizer_warning(tok), "");
}

TEST(tok_bpe_forgets_a_pair_whose_left_half_was_merged_away)
{
    Toy *toy = toy_bpe("gpt-2");
    toy_merge(toy, "a b");
    toy_merge(toy, "b c");
    toy_merge(toy, "d e");
    toy_merge(toy, "c de");
    CHECK_STR(spell_text(toy_load(toy), "abcde"), "ab cde");
}

TEST(tok_bpe_looks_up_whole_pieces_for_llama3_only)
{
    Toy *toy = toy_bpe("llama-bpe");
    toy_token(toy, "abc", NORMAL);
    CHECK_STR(spell_text(toy_load(toy), "abc\nabcd"), "abc Ċ a b c d");
    toy_set_string(toy, KEY("pre"), "dbrx");
    CHECK_STR(spell_text(toy_load(toy), "abc"), "a b c");
}

TEST(tok_bpe_drops_missing_bytes_before_merging)
{
    Toy *toy = toy_bpe("gpt-2");
    toy->types[4] = UNUSED;
    toy_merge(toy, "! !");
    const Tokenizer *tok = toy_load(toy);
    EncodeReport report;
    Tokens tokens = encode_with(tok, STR("\4a!\4!"), (EncodeOptions){ .report = &report });
    CHECK_STR(spell(tok, tokens), "a !!");
    CHECK_EQ(report.lost_bytes, 2);
    toy_token(toy, "<0x04>", BYTE);
    CHECK_STR(spell_text(toy_load(toy), "!\4!"), "! <0x04> !");
}

TEST(tok_bpe_gives_every_byte_back)
{
    const Tokenizer *tok = toy_load(toy_bpe("gpt-2"));
    for (int32_t id = 0; id < 256; id++) {
        CHECK_EQ(tokenizer_bytes(tok, id).len, 1);
        CHECK_EQ(tokenizer_bytes(tok, id).ptr[0], id);
    }
}

TEST(tok_sentencepiece_merges_by_score_then_from_the_left)
{
    Toy *toy = toy_sentencepiece(true);
    toy_scored(toy, "ab", -2.5F);
    toy_scored(toy, "bc", -2.25F);
    toy_scored(toy, "cd", 1e-40F);
    toy_scored(toy, "xy", -0.0F);
    toy_scored(toy, "yz", 0.0F);
    toy_scored(toy, "de", 3.0F);
    int32_t word = toy_scored(toy, "▁ab", -9.0F);
    const Tokenizer *tok = toy_load(toy);
    CHECK_STR(spell_text(tok, "abc"), "▁ a bc");
    CHECK_STR(spell_text(tok, "abcd"), "▁ab cd");
    CHECK_STR(spell_text(tok, "cde"), "▁ c de");
    CHECK_STR(spell_text(tok, "xyz"), "▁ xy z");
    CHECK_STR(spell_text(tok, " ab▁ab"), "▁ ▁ab ▁ab");
    CHECK_STR(spell_text(tok, ""), "");
    CHECK_STR(tokenizer_bytes(tok, word), " ab");
    CHECK_STR(tokenizer_spelling(tok, word), "▁ab");
}

TEST(tok_sentencepiece_takes_integer_scores)
{
    Toy *toy = toy_sentencepiece(false);
    int32_t scores[TOY_MAX_TOKENS] = { 0 };
    scores[toy_token(toy, "ab", NORMAL)] = -INT32_MAX;
    scores[toy_token(toy, "bc", NORMAL)] = INT32_MAX;
    toy_set_ints(toy, KEY("scores"), scores, (size_t)toy->count);
    CHECK_STR(spell_text(toy_load(toy), "abcab"), "▁ a bc ab");
}

TEST(tok_sentencepiece_falls_back_to_bytes_or_unknown)
{
    const Tokenizer *tok = toy_load(toy_sentencepiece(true));
    CHECK_STR(spell_text(tok, "é\n\xE4z"), "▁ <0xC3> <0xA9> <0x0A> <0xE4> z");
    CHECK_STR(tokenizer_bytes(tok, 3 + '\n'), "\n");

    Toy *toy = toy_sentencepiece(false);
    CHECK_STR(spell_text(toy_load(toy), "aé!b?"), "▁ a <unk> b <unk>");
    toy_set_int(toy, KEY("unknown_token_id"), 2);
    CHECK_STR(spell_text(toy_load(toy), "aé!b?"), "▁ a b");
}

TEST(tok_sentencepiece_prefixes_every_fragment_or_none)
{
    Toy *toy = toy_sentencepiece(true);
    const Tokenizer *tok = toy_load(toy);
    CHECK_STR(spell_text(tok, "a<s> b</s>"), "▁ a <s> ▁ ▁ b </s>");
    toy_set_bool(toy, KEY("add_space_prefix"), false);
    tok = toy_load(toy);
    CHECK_STR(spell_text(tok, "a<s> b</s>"), "a <s> ▁ b </s>");
    CHECK_STR(decode_all(tok, encode_with(tok, STR(" a"), (EncodeOptions){ 0 })), " a");
}

TEST(tok_phi3_swallows_space_after_control_tokens)
{
    Toy *toy = toy_sentencepiece(true);
    toy_token(toy, "<|user|>", CONTROL);
    const char *text = "<s>\n<|user|> \n\ta ";
    CHECK_STR(spell_text(toy_load(toy), text), "<s> ▁ <0x0A> <|user|> ▁ ▁ <0x0A> <0x09> a ▁");
    toy_set_string(toy, "general.name", "My Phi-3 mini");
    CHECK_STR(spell_text(toy_load(toy), text), "<s> ▁ <0x0A> <|user|> ▁ a ▁");
    toy_remove(toy, "general.name");
    toy_set_string(toy, "general.architecture", "phi3");
    CHECK_STR(spell_text(toy_load(toy), text), "<s> ▁ <0x0A> <|user|> ▁ a ▁");
}

static Toy *chat_toy(void)
{
    Toy *toy = toy_bpe("gpt-2");
    toy_set_int(toy, KEY("bos_token_id"), toy_token(toy, "<s>", CONTROL));
    toy_set_int(toy, KEY("eos_token_id"), toy_token(toy, "<e>", CONTROL));
    toy_token(toy, "<u>", USER_DEFINED);
    toy_token(toy, "<u>x", CONTROL);
    toy_token(toy, ">xyzw", USER_DEFINED);
    toy_merge(toy, "a b");
    return toy;
}

static Str spell_with(const Tokenizer *tok, Str text, bool add_special, bool parse_control)
{
    EncodeOptions options = { .add_special = add_special, .parse_control = parse_control };
    return spell(tok, encode_with(tok, text, options));
}

TEST(tok_special_tokens_match_leftmost_then_longest)
{
    const Tokenizer *tok = toy_load(chat_toy());
    CHECK_STR(spell_text(tok, "<<s><u>xyzw<u"), "< <s> <u>x y z w < u");
    CHECK_STR(spell_with(tok, STR("<s><u>x"), false, false), "< s > <u> x");
}

TEST(tok_merging_never_makes_a_control_token)
{
    Toy *toy = toy_bpe("llama-bpe");
    toy_token(toy, "<>", CONTROL);
    toy_merge(toy, "< >");
    CHECK_STR(spell_with(toy_load(toy), STR("<>"), false, false), "< >");
    toy = toy_sentencepiece(true);
    toy_token(toy, "ab", CONTROL);
    toy_token(toy, "bc", UNUSED);
    CHECK_STR(spell_with(toy_load(toy), STR("abc"), false, false), "▁ a b c");
}

TEST(tok_adds_bos_and_eos_once_and_only_if_the_file_asks)
{
    Toy *toy = chat_toy();
    CHECK_STR(spell_with(toy_load(toy), STR("a"), true, true), "a");
    toy_set_bool(toy, KEY("add_bos_token"), true);
    toy_set_bool(toy, KEY("add_eos_token"), true);
    const Tokenizer *tok = toy_load(toy);
    CHECK(tokenizer_adds_bos(tok));
    CHECK_STR(spell_with(tok, STR("a"), true, true), "<s> a <e>");
    CHECK_STR(spell_with(tok, STR("a"), false, true), "a");
    CHECK_STR(spell_with(tok, STR(""), true, true), "<s> <e>");
    CHECK_STR(spell_with(tok, STR("<s>a<e>"), true, true), "<s> a <e>");
    CHECK_STR(spell_with(tok, STR("<s>"), true, false), "<s> < s > <e>");
    toy_set_int(toy, KEY("eos_token_id"), tokenizer_bos(tok));
    CHECK_STR(spell_with(toy_load(toy), STR("<s>"), true, true), "<s> <s>");
}

/* `marks` has a T under each byte that the template wrote. */
static Str spell_marked(const Tokenizer *tok, const char *text, const char *marks)
{
    Str bytes = str_from_c(text);
    uint8_t *mask = test_alloc(bytes.len);
    for (size_t i = 0; i < bytes.len; i++)
        mask[i] = marks[i] == 'T';
    Tokens tokens;
    Error err;
    CHECK_OK(tokenizer_encode_marked(tok, bytes, mask, true, test_arena(), &tokens, &err), err);
    return spell(tok, tokens);
}

TEST(tok_marked_text_takes_control_tokens_only_from_the_template)
{
    Toy *toy = chat_toy();
    toy_set_bool(toy, KEY("add_bos_token"), true);
    const Tokenizer *tok = toy_load(toy);
    CHECK_STR(spell_marked(tok, "<s><e><e>", "TTT...TTT"), "<s> < e > <e>");
    CHECK_STR(spell_marked(tok, "<e>", ".TT"), "<s> < e >");
    CHECK_STR(spell_marked(tok, "<e>", "T.T"), "<s> < e >");
    CHECK_STR(spell_marked(tok, "<e>", "TT."), "<s> < e >");
    CHECK_STR(spell_marked(tok, "<u><u>x", "...TTT."), "<s> <u> <u> x");
    CHECK_STR(spell_marked(tok, "ab", "T."), "<s> ab");
}

TEST(tok_decode_shows_or_hides_control_tokens)
{
    const Tokenizer *tok = toy_load(toy_sentencepiece(true));
    EncodeOptions options = { .add_special = true, .parse_control = true };
    Tokens tokens = encode_with(tok, STR("a é</s> b"), options);
    CHECK_STR(decode_all(tok, tokens), "<s>a é</s> b");
    Str text;
    Error err;
    CHECK_OK(tokenizer_decode(tok, tokens.ids, tokens.count, false, test_arena(), &text, &err),
             err);
    CHECK_STR(text, "a é b");

    const int32_t outside[] = { -1, tokenizer_vocab_size(tok) };
    for (size_t i = 0; i < COUNT_OF(outside); i++) {
        CHECK(!tokenizer_decode(tok, &outside[i], 1, false, test_arena(), &text, &err));
        CHECK_CONTAINS(err.text, "outside the vocabulary");
        CHECK(!tokenizer_is_sampleable(tok, outside[i]) && !tokenizer_is_control(tok, outside[i]));
        CHECK(!tokenizer_is_end_of_generation(tok, outside[i]));
        CHECK_STR(tokenizer_bytes(tok, outside[i]), "");
        CHECK_STR(tokenizer_spelling(tok, outside[i]), "");
    }
}

TEST(tok_encode_in_a_small_arena_fails_cleanly)
{
    const Tokenizer *toks[] = { toy_load(chat_toy()), toy_load(toy_sentencepiece(true)) };
    Str text = STR("a longer word: antidisestablishmentarianism<s>");
    for (size_t i = 0; i < COUNT_OF(toks); i++) {
        size_t failures = 0;
        for (size_t size = 16; size < tokenizer_encode_size(text.len); size += 16) {
            Arena mem;
            Error err;
            Tokens tokens;
            CHECK_OK(arena_create(&mem, size, &err), err);
            if (tokenizer_encode(toks[i], text, (EncodeOptions){ 0 }, &mem, &tokens, &err)) {
                CHECK(str_equal(decode_all(toks[i], tokens), text));
            } else {
                failures++;
                CHECK_CONTAINS(err.text, "no room");
                CHECK_EQ(arena_mark(&mem), 0);
            }
            arena_destroy(&mem);
        }
        CHECK(failures > 0);
    }
}
