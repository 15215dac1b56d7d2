/* The input is a file of items, in each format, and then a model's reply. */
#include "int/eval/items.h"
#include "rt/str.h"

static void parse(const char *path, bool with_choices, Str text, Arena *mem)
{
    ItemList list = { mem, .with_choices = with_choices };
    Error err;
    uint8_t digest[SHA256_BYTES];
    if (!items_parse(&list, path, text, &err))
        ASSERT(str_starts_with(str_from_c(err.text), str_from_c(path)));
    items_sha256(list.items, list.count, digest);
    for (size_t i = 0; i < list.count; i++) {
        const Item *item = &list.items[i];
        ASSERT(with_choices ? item->right < item->choice_count : item->key.len > 0);
        ASSERT(grading_choice(text, item->choices, item->choice_count) <= item->choice_count);
    }
    arena_rewind(mem, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Arena mem;
    Error err;
    ASSERT(mem.base || arena_create(&mem, 64 * MIB, &err));
    Str text = str_make(data, size);
    for (int with_choices = 0; with_choices < 2; with_choices++) {
        parse("a.json", with_choices, text, &mem);
        parse("a.csv", with_choices, text, &mem);
    }
    for (AnswerKind kind = ANSWER_TEXT; kind <= ANSWER_GRID; kind++) {
        Buffer answer = buffer_make(&mem, size + 1);
        grading_canonical(kind, text, &answer);
        ASSERT(!answer.overflow);
    }
    arena_rewind(&mem, 0);
    return 0;
}
