/* Input: GBNF. If it compiles, a walk through its masks meets no dead end, and gives valid UTF-8
 * that matches when it is fed byte by byte. */
#include "rt/utf8.h"
#include "tests/tok/grammar/following.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Arena mem;
    Error err;
    const Grammar *grammar;
    ASSERT(arena_create(&mem, GRAMMAR_ARENA, &err));
    if (grammar_compile(str_make(data, size), &mem, &grammar, &err)) {
        Matcher *matcher = matcher_create(grammar, small_vocabulary()->index, &mem);
        Buffer text = buffer_make(&mem, SIZE_MAX);
        uint64_t seed = size;
        if (walk_at_random(matcher, 40, &seed, &text)) {
            ASSERT(utf8_is_valid(buffer_str(&text)));
            ASSERT(matches_whole(matcher, buffer_str(&text)) || matcher_gave_up(matcher));
        }
    }
    arena_destroy(&mem);
    return 0;
}
