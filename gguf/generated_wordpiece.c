#include "gguf/generated.h"
#include "rt/format.h"
#include "rt/str.h"

#define WORD_START "\u2581"

void generated_put_wordpiece(GgufWriter *writer)
{
    enum { NORMAL = 1, CONTROL = 3, CONTROLS = 4, PRINTABLE = '~' - ' ' };
    static const char *const named[] = {
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        WORD_START "the",
        WORD_START "th",
        WORD_START "an",
        "ing",
        "er",
        "ed",
        "\u00df",
        WORD_START "\u4e16",
        WORD_START "\u1112",
        "\u1161",
    };
    char text[GENERATED_VOCABULARY][16];
    Str tokens[GENERATED_VOCABULARY];
    int32_t types[GENERATED_VOCABULARY];
    for (size_t id = 0; id < GENERATED_VOCABULARY; id++) {
        size_t letter = id - COUNT_OF(named);
        if (id < COUNT_OF(named))
            format_text(text[id], sizeof text[id], "%s", named[id]);
        else if (letter < 2 * (size_t)PRINTABLE)
            format_text(text[id], sizeof text[id], "%s%c", letter % 2 ? "" : WORD_START,
                        (int)('!' + letter / 2));
        else
            format_text(text[id], sizeof text[id], WORD_START "%zu", id);
        tokens[id] = str_from_c(text[id]);
        types[id] = id < CONTROLS ? CONTROL : NORMAL;
    }
    gguf_put_string(writer, "tokenizer.ggml.model", STR("bert"));
    gguf_put_strings(writer, "tokenizer.ggml.tokens", tokens, GENERATED_VOCABULARY);
    gguf_put_numbers(writer, "tokenizer.ggml.token_type", GGUF_VALUE_I32, types,
                     GENERATED_VOCABULARY);
}
