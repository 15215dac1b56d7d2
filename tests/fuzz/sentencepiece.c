/* Input: a tokenizer.model. One that is accepted must complete to a vocabulary without holes. */
#include "gguf/hf/vocabulary.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Arena mem;
    Error err;
    Vocabulary vocabulary;
    ASSERT(arena_create(&mem, 64 * KIB, &err) && vocabulary_create(16, &mem, &vocabulary, &err));
    if (vocabulary_read_sentencepiece((Str){ data, size }, &vocabulary, &err) &&
        vocabulary_complete(&(TokenizerFiles){ 0 }, &vocabulary, &err))
        for (size_t id = 0; id < vocabulary.size; id++)
            ASSERT(vocabulary.texts[id].len && vocabulary.types[id] != PIECE_UNSET);
    arena_destroy(&mem);
    return 0;
}
