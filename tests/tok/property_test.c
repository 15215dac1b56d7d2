/* Properties of every encoding, and the published vectors. */
#include <stdio.h>
#include <string.h>

#include "rt/utf8.h"
#include "tests/tok/toy.h"

/* Any bytes but U+2581, which SentencePiece reads as a space. */
static Str random_text(void)
{
    static const char *const parts[] = { " ",          "  ",    "\n",      "\r\n", "\t", "aaa",
                                         "the",        "'s",    "'LL",     "11",   "!",  "~",
                                         "<|im_end|>", "<|im_", "<think>", "中" };
    Buffer text = buffer_make(test_arena(), SIZE_MAX);
    for (int64_t n = test_random_range(0, 30); n > 0; n--) {
        uint8_t bytes[UTF8_MAX_BYTES] = { (uint8_t)test_random() };
        int64_t choice = test_random_range(0, 5);
        if (choice == 0)
            buffer_append_byte(&text, bytes[0]);
        else if (choice == 1)
            buffer_append(&text, str_make(bytes, utf8_encode(test_random() % 0x20000, bytes)));
        else
            buffer_append_c(&text, parts[test_random() % COUNT_OF(parts)]);
    }
    return str_find(buffer_str(&text), STR("▁")) == STR_NOT_FOUND ? buffer_str(&text) : STR("");
}

static void check_round_trips(const Tokenizer *tok)
{
    for (int round = 0; round < 500; round++) {
        Str text = random_text();
        Tokens tokens = encode_with(tok, text, (EncodeOptions){ .parse_control = round % 2 });
        CHECK_MSG(str_equal(decode_all(tok, tokens), text), "%.*s", STR_ARG(text));
    }
}

TEST(tok_any_bytes_round_trip)
{
    for (size_t kind = 0; kind < TOY_KINDS; kind++)
        check_round_trips(toy_load_kind(kind));
}

TEST(tok_marks_change_nothing_but_control_tokens)
{
    for (size_t kind = 0; kind < TOY_KINDS; kind++) {
        const Tokenizer *tok = toy_load_kind(kind);
        for (int round = 0; round < 300; round++) {
            /* Either every control spelling is wholly marked, or each has a hole. */
            bool parse = round % 2;
            Str text = random_text();
            uint8_t *marks = test_alloc(text.len);
            for (size_t i = 0; i < text.len; i++) {
                bool may_be_control = memchr("<|im_end>", text.ptr[i], 9);
                marks[i] = parse && may_be_control ? 1 : text.ptr[i] != '_' && test_random() % 8;
            }
            Tokens marked;
            Error err;
            CHECK_OK(tokenizer_encode_marked(tok, text, marks, false, test_arena(), &marked, &err),
                     err);
            Tokens plain = encode_with(tok, text, (EncodeOptions){ .parse_control = parse });
            CHECK_EQ(marked.count, plain.count);
            CHECK_BYTES(marked.ids, plain.ids, plain.count * sizeof *plain.ids);
        }
    }
}

static uint64_t steps_for(const Tokenizer *tok, const char *unit, size_t len)
{
    uint8_t *text = test_alloc(len);
    size_t unit_len = strlen(unit);
    for (size_t i = 0; i < len; i++)
        text[i] = (uint8_t)unit[i % unit_len];
    text[len - 1] = 'x'; /* a run that ends in something else tempts a matcher to back up */
    EncodeReport report;
    encode_with(tok, str_make(text, len),
                (EncodeOptions){ .parse_control = true, .report = &report });
    return report.steps;
}

/* Quadratic work would make 16 times the text cost 256 times the steps. */
TEST(tok_work_grows_almost_linearly)
{
    static const char *const units[] = { "a",  " ",    "1",       "\n", " \n", "\t", "'",  "!",
                                         "中", "\xFF", "<|im_en", "<",  "~a",  "½",  "12½" };
    for (size_t kind = 0; kind < TOY_KINDS; kind++) {
        const Tokenizer *tok = toy_load_kind(kind);
        for (size_t i = 0; i < COUNT_OF(units); i++) {
            uint64_t small = steps_for(tok, units[i], KIB);
            uint64_t large = steps_for(tok, units[i], 16 * KIB);
            CHECK_MSG(small >= KIB && large < 24 * small, "kind %zu, unit %zu: %llu, then %llu",
                      kind, i, (unsigned long long)small, (unsigned long long)large);
        }
    }
}

TEST(tok_megabytes_of_one_thing_take_few_steps_per_byte)
{
    const Tokenizer *bpe = toy_load_kind(0);
    CHECK(steps_for(bpe, " ", 2 * MIB) < 2 * MIB * 80);
    CHECK(steps_for(bpe, "1", MIB) < MIB * 80);
    CHECK(steps_for(bpe, "<|im_en", 2 * MIB) < 2 * MIB * 16);
    CHECK(steps_for(toy_load_kind(TOY_KINDS - 1), "a", MIB) < MIB * 80);
}

static Str read_vectors(const char *name, const char *extension)
{
    char path[128];
    (void)snprintf(path, sizeof path, "tokenizers/ggml-vocab-%s.gguf.%s", name, extension);
    return test_read_file(test_data_path(path));
}

static void check_vectors(const char *name)
{
    const Tokenizer *tok = load_published(name);
    Str separator = STR("\n__ggml_vocab_test__\n");
    Str inputs = read_vectors(name, "inp");
    Str outputs = read_vectors(name, "out");
    size_t count = 0;
    for (; inputs.len > 0; count++) {
        size_t end = str_find(inputs, separator);
        Str text = str_slice(inputs, 0, end);
        inputs = str_skip(inputs, end + separator.len);
        Tokens tokens = encode_with(tok, text, (EncodeOptions){ 0 });
        Buffer ids = buffer_make(test_arena(), SIZE_MAX);
        for (size_t i = 0; i < tokens.count; i++)
            buffer_printf(&ids, " %d", tokens.ids[i]);
        CHECK_STR(buffer_str(&ids), str_to_c(test_arena(), str_take_until(&outputs, '\n')));
        CHECK(str_equal(decode_all(tok, tokens), text));
    }
    CHECK_EQ(count, 46);
    CHECK_STR(tokenizer_warning(tok), "");
    check_round_trips(tok);
}

TEST(tok_published_gpt2_vectors)
{
    check_vectors("gpt-2");
}

TEST(tok_published_llama3_vectors)
{
    check_vectors("llama-bpe");
}

TEST(tok_published_qwen2_vectors)
{
    check_vectors("qwen2");
}

TEST(tok_published_llama2_vectors)
{
    check_vectors("llama-spm");
}

TEST(tok_published_phi3_vectors)
{
    check_vectors("phi-3");
}
