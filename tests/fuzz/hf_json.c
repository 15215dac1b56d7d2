/* Input: one JSON object that stands for config.json, tokenizer.json and the files beside them.
 * Whatever is accepted must make metadata that reads back. */
#include "gguf/hf/config.h"
#include "gguf/hf/vocabulary.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void convert_metadata(const Json *json, Arena *mem)
{
    Error err;
    GgufWriter *writer;
    Vocabulary vocabulary;
    ASSERT(gguf_writer_create(&writer, &err) && vocabulary_create(16, mem, &vocabulary, &err));
    HfConfig config;
    bool ok = hf_read_config(json, &config, &err);
    if (ok)
        hf_put_config(writer, &config);
    ok |= hf_read_pooling_mode(json, &config.pooling, &err);
    TokenizerFiles files = { json, json, json, json, json, NULL };
    ok |= (vocabulary_is_wordpiece(json) ? vocabulary_read_wordpiece
                                         : vocabulary_read_bpe)(json, &vocabulary, &err) &&
          vocabulary_complete(&files, &vocabulary, &err) &&
          vocabulary_put_special(writer, &files, &vocabulary, &err);
    Buffer out = buffer_make(mem, SIZE_MAX);
    Gguf *gguf = NULL;
    if (ok && gguf_writer_start_buffer(writer, &out, &err))
        ASSERT(gguf_open_memory(buffer_str(&out), &gguf, &err));
    gguf_close(gguf);
    gguf_writer_destroy(writer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Arena mem;
    Error err;
    Json json;
    ASSERT(arena_create(&mem, MIB, &err));
    if (json_parse((Str){ data, size }, &mem, &json, &err) && mem.used < mem.cap / 2)
        convert_metadata(&json, &mem);
    arena_destroy(&mem);
    return 0;
}
