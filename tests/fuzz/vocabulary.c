/* Input: a GGUF file. A vocabulary that loads must encode its own spellings and decode them. */
#include "rt/buffer.h"
#include "rt/str.h"
#include "tok/tokenizer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void exercise(const Tokenizer *tok)
{
    Arena mem;
    Error err;
    ASSERT(arena_create(&mem, 8 * MIB, &err));
    Buffer text = buffer_make(&mem, 4 * KIB);
    buffer_append_c(&text, "It's  1234 é\xFF\n");
    for (int32_t id = -1; id <= tokenizer_vocab_size(tok); id++) {
        ASSERT(!tokenizer_is_control(tok, id) || tokenizer_bytes(tok, id).len == 0);
        buffer_append(&text, tokenizer_bytes(tok, id));
        buffer_append(&text, tokenizer_spelling(tok, id));
    }
    for (int special = 0; special < 2; special++) {
        EncodeOptions options = { .add_special = special, .parse_control = special };
        Tokens tokens;
        Str decoded;
        ASSERT(tokenizer_encode(tok, buffer_str(&text), options, &mem, &tokens, &err));
        ASSERT(tokenizer_decode(tok, tokens.ids, tokens.count, true, &mem, &decoded, &err));
    }
    arena_destroy(&mem);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Gguf *file;
    Error err;
    if (!gguf_open_memory(str_make(data, size), &file, &err))
        return 0;
    Arena mem;
    const Tokenizer *tok;
    ASSERT(arena_create(&mem, tokenizer_load_size(file), &err));
    if (tokenizer_load(file, STR(""), &mem, &tok, &err))
        exercise(tok);
    else
        ASSERT(!str_starts_with(str_from_c(err.text), STR("no room")));
    arena_destroy(&mem);
    gguf_close(file);
    return 0;
}
