#include "tests/tok/toy.h"

#include <stdio.h>
#include <string.h>

#include "rt/utf8.h"

static void put(Buffer *out, uint64_t value, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        buffer_append_byte(out, (uint8_t)(value >> 8 * i));
}

static void put_string(Buffer *out, const char *text)
{
    put(out, strlen(text), 8);
    buffer_append_c(out, text);
}

static Buffer start_value(GgufValueType type)
{
    Buffer out = buffer_make(test_arena(), SIZE_MAX);
    put(&out, type, 4);
    return out;
}

static Buffer start_array(GgufValueType type, size_t count)
{
    Buffer out = start_value(GGUF_VALUE_ARRAY);
    put(&out, type, 4);
    put(&out, count, 8);
    return out;
}

static Str string_array(const char *const *strings, size_t count)
{
    Buffer out = start_array(GGUF_VALUE_STRING, count);
    for (size_t i = 0; i < count; i++)
        put_string(&out, strings[i]);
    return buffer_str(&out);
}

static Str array_of_32(GgufValueType type, const void *values, size_t count)
{
    Buffer out = start_array(type, count);
    buffer_append(&out, str_make(values, 4 * count));
    return buffer_str(&out);
}

static void set(Toy *toy, const char *key, Str value)
{
    size_t at = 0;
    while (at < toy->entry_count && strcmp(toy->entries[at].key, key) != 0)
        at++;
    ASSERT(at < TOY_MAX_KEYS);
    toy->entries[at] = (ToyEntry){ key, value };
    toy->entry_count = MAX(toy->entry_count, at + 1);
}

void toy_set_string(Toy *toy, const char *key, const char *value)
{
    Buffer out = start_value(GGUF_VALUE_STRING);
    put_string(&out, value);
    set(toy, key, buffer_str(&out));
}

void toy_set_int(Toy *toy, const char *key, int64_t value)
{
    Buffer out = start_value(GGUF_VALUE_I64);
    put(&out, (uint64_t)value, 8);
    set(toy, key, buffer_str(&out));
}

void toy_set_bool(Toy *toy, const char *key, bool value)
{
    Buffer out = start_value(GGUF_VALUE_BOOL);
    put(&out, value, 1);
    set(toy, key, buffer_str(&out));
}

void toy_set_ints(Toy *toy, const char *key, const int32_t *values, size_t count)
{
    set(toy, key, array_of_32(GGUF_VALUE_I32, values, count));
}

void toy_remove(Toy *toy, const char *key)
{
    set(toy, key, STR(""));
}

int32_t toy_token(Toy *toy, const char *spelling, int32_t type)
{
    ASSERT(toy->count < TOY_MAX_TOKENS);
    toy->spellings[toy->count] = str_to_c(test_arena(), str_from_c(spelling));
    toy->types[toy->count] = type;
    return toy->count++;
}

int32_t toy_scored(Toy *toy, const char *spelling, float score)
{
    int32_t id = toy_token(toy, spelling, NORMAL);
    toy->scores[id] = score;
    return id;
}

void toy_merge(Toy *toy, const char *merge)
{
    ASSERT(toy->merge_count < TOY_MAX_MERGES);
    toy->merges[toy->merge_count++] = str_to_c(test_arena(), str_from_c(merge));
    const char *space = strchr(merge, ' ');
    char joined[256];
    ASSERT(space);
    (void)snprintf(joined, sizeof joined, "%.*s%s", (int)(space - merge), merge, space + 1);
    for (int32_t id = 0; id < toy->count; id++)
        if (strcmp(toy->spellings[id], joined) == 0)
            return;
    toy_token(toy, joined, NORMAL);
}

Toy *toy_bpe(const char *split_rule)
{
    Toy *toy = test_alloc(sizeof *toy);
    toy_set_string(toy, KEY("model"), "gpt2");
    toy_set_string(toy, KEY("pre"), split_rule);
    toy_set_bool(toy, KEY("add_bos_token"), false);
    uint32_t next_stand_in = 256;
    for (uint32_t byte = 0; byte < 256; byte++) {
        bool printable = (byte >= '!' && byte <= '~') || (byte >= 0xA1 && byte != 0xAD);
        uint8_t spelling[UTF8_MAX_BYTES + 1] = { 0 };
        utf8_encode(printable ? byte : next_stand_in++, spelling);
        toy_token(toy, (const char *)spelling, NORMAL);
    }
    return toy;
}

Toy *toy_sentencepiece(bool byte_fallback)
{
    Toy *toy = test_alloc(sizeof *toy);
    toy_set_string(toy, KEY("model"), "llama");
    toy_token(toy, "<unk>", UNKNOWN);
    toy_token(toy, "<s>", CONTROL);
    toy_token(toy, "</s>", CONTROL);
    for (unsigned byte = 0; byte_fallback && byte < 256; byte++) {
        char spelling[8];
        (void)snprintf(spelling, sizeof spelling, "<0x%02X>", byte);
        toy_token(toy, spelling, BYTE);
    }
    toy_token(toy, "▁", NORMAL);
    for (int letter = 'a'; letter <= 'z'; letter++)
        toy_token(toy, (char[]){ (char)letter, 0 }, NORMAL);
    return toy;
}

const Gguf *toy_open(const Toy *toy)
{
    Toy *all = test_alloc(sizeof *all);
    size_t count = (size_t)toy->count;
    set(all, KEY("tokens"), string_array(toy->spellings, count));
    set(all, KEY("token_type"), array_of_32(GGUF_VALUE_I32, toy->types, count));
    set(all, KEY("scores"), array_of_32(GGUF_VALUE_F32, toy->scores, count));
    set(all, KEY("merges"), string_array(toy->merges, toy->merge_count));
    for (size_t i = 0; i < toy->entry_count; i++)
        set(all, toy->entries[i].key, toy->entries[i].value);
    size_t present = 0;
    for (size_t i = 0; i < all->entry_count; i++)
        present += all->entries[i].value.len > 0;

    Buffer out = buffer_make(test_arena(), SIZE_MAX);
    buffer_append_c(&out, "GGUF");
    put(&out, 3, 4); /* the version */
    put(&out, 0, 8); /* tensors */
    put(&out, present, 8);
    for (size_t i = 0; i < all->entry_count; i++) {
        if (all->entries[i].value.len == 0)
            continue;
        put_string(&out, all->entries[i].key);
        buffer_append(&out, all->entries[i].value);
    }
    Gguf *file;
    Error err;
    CHECK_OK(gguf_open_memory(buffer_str(&out), &file, &err), err);
    return file;
}

static const Tokenizer *load_exactly(const Gguf *file)
{
    Arena mem;
    Error err;
    const Tokenizer *tok;
    CHECK_OK(arena_create(&mem, tokenizer_load_size(file), &err), err);
    CHECK_OK(tokenizer_load(file, STR(""), &mem, &tok, &err), err);
    return tok;
}

const Tokenizer *toy_load(const Toy *toy)
{
    return load_exactly(toy_open(toy));
}

const Tokenizer *toy_load_kind(size_t kind)
{
    static const char *const rules[] = { "gpt-2", "qwen2", "llama-bpe", "smollm", "default" };
    bool bpe = kind < COUNT_OF(rules);
    Toy *toy = bpe ? toy_bpe(rules[kind]) : toy_sentencepiece(true);
    const char *units[] = { "a", "1", bpe ? "Ġ" : "▁" };
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        Buffer half = buffer_make(test_arena(), SIZE_MAX);
        buffer_append_c(&half, units[i]);
        for (int level = 0; level < 6; level++) {
            char merge[256];
            (void)snprintf(merge, sizeof merge, "%.*s %.*s", STR_ARG(buffer_str(&half)),
                           STR_ARG(buffer_str(&half)));
            toy_merge(toy, merge);
            buffer_append(&half, buffer_str(&half));
        }
    }
    toy_token(toy, "<|im_start|>", CONTROL);
    toy_token(toy, "<|im_end|>", CONTROL);
    toy_token(toy, "<think>", USER_DEFINED);
    toy_token(toy, "~", USER_DEFINED);
    return toy_load(toy);
}

const char *toy_refusal(const Toy *toy)
{
    Error *err = test_alloc(sizeof *err);
    const Tokenizer *tok = NULL;
    CHECK(!tokenizer_load(toy_open(toy), STR(""), test_arena(), &tok, err));
    CHECK(tok == NULL);
    return err->text;
}

const char *toy_warning(const Toy *toy)
{
    return str_to_c(test_arena(), tokenizer_warning(toy_load(toy)));
}

const Tokenizer *load_published(const char *name)
{
    char path[128];
    (void)snprintf(path, sizeof path, "tokenizers/ggml-vocab-%s.gguf", name);
    Gguf *file;
    Error err;
    CHECK_OK(gguf_open(test_data_path(path), &file, &err), err);
    return load_exactly(file);
}

Tokens encode_with(const Tokenizer *tok, Str text, EncodeOptions options)
{
    Arena mem;
    Error err;
    Tokens tokens;
    CHECK_OK(arena_create(&mem, tokenizer_encode_size(text.len), &err), err);
    CHECK_OK(tokenizer_encode(tok, test_exact(text.ptr, text.len), options, &mem, &tokens, &err),
             err);
    int32_t *ids = ARENA_ARRAY(test_arena(), int32_t, tokens.count);
    copy_bytes(ids, tokens.ids, tokens.count * sizeof *ids);
    arena_destroy(&mem);
    return (Tokens){ ids, tokens.count };
}

Str decode_all(const Tokenizer *tok, Tokens tokens)
{
    Str text;
    Error err;
    CHECK_OK(tokenizer_decode(tok, tokens.ids, tokens.count, true, test_arena(), &text, &err), err);
    return text;
}

Str spell(const Tokenizer *tok, Tokens tokens)
{
    Buffer out = buffer_make(test_arena(), SIZE_MAX);
    for (size_t i = 0; i < tokens.count; i++)
        buffer_printf(&out, "%s%.*s", i ? " " : "",
                      STR_ARG(tokenizer_spelling(tok, tokens.ids[i])));
    return buffer_str(&out);
}

Str spell_text(const Tokenizer *tok, const char *text)
{
    return spell(tok, encode_with(tok, str_from_c(text), (EncodeOptions){ .parse_control = true }));
}
