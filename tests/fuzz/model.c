/* Overwrites bytes of a generated model, and runs whatever still loads.
 * Input: an architecture byte, then patches of a 24-bit offset and a byte. */
#include "gguf/generated.h"
#include "int/model/instance.h"

enum { TOKENS = 5, PATCH_BYTES = 4, HEAD_BYTES = 8192 };

static Str original(size_t which)
{
    /* The corpus names them by their places. */
    static const char *const names[] = { "qwen2",     "gpt2",        "granitemoe", "qwen2moe",
                                         "gemma3",    "phi3",        "gpt-oss",    "low-bit",
                                         "bert-rank", "qwen3-embed", "qwen35" };
    static Buffer files[COUNT_OF(names)];
    static Arena mem;
    Error err;
    which %= COUNT_OF(names);
    ASSERT(mem.base || arena_create(&mem, 64 * MIB, &err));
    if (!files[which].len) {
        files[which] = buffer_make(&mem, SIZE_MAX);
        ASSERT(generated_write(generated_model(names[which]), NULL, &files[which], &err));
    }
    return buffer_str(&files[which]);
}

static void encode(Instance *instance, Arena *mem)
{
    const InstanceInfo *info = instance_info(instance);
    int32_t ids[TOKENS];
    for (size_t i = 0; i < TOKENS; i++)
        ids[i] = (int32_t)(i % info->vocabulary);
    size_t outputs = info->pooling == POOLING_RANK ? 1 : info->width;
    Passage passage = {
        ids, TOKENS, 2, 0, ARENA_ARRAY(mem, uint32_t, outputs), outputs, outputs > 1
    };
    ASSERT(instance_encode(instance, (Passage *[]){ &passage }, 1) == 1);
}

static void run(Instance *instance, Arena *mem)
{
    size_t vocabulary = instance_info(instance)->vocabulary;
    int32_t *logits = ARENA_ARRAY(mem, int32_t, vocabulary);
    Row rows[TOKENS];
    for (uint32_t i = 0; i < TOKENS; i++)
        rows[i] =
            (Row){ instance_sequence(instance, 0), i, (int32_t)(i % vocabulary), .logits = NULL };
    rows[TOKENS - 1].logits = logits;
    instance_forward(instance, rows, TOKENS);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Str file = original(size ? data[0] : 0);
    Arena mem;
    Error err;
    ASSERT(arena_create(&mem, 64 * MIB, &err));
    uint8_t *bytes = arena_array(&mem, file.len, 1);
    memcpy(bytes, file.ptr, file.len);
    for (size_t i = 1; i + PATCH_BYTES <= size; i += PATCH_BYTES) {
        size_t offset = data[i] | (size_t)data[i + 1] << 8 | (size_t)(data[i + 2] & 0x7f) << 16;
        bytes[offset % (data[i + 2] & 0x80 ? file.len : HEAD_BYTES)] = data[i + 3];
    }
    Gguf *gguf = NULL;
    Instance *instance = NULL;
    InstanceOptions options = { .threads = 1, .context = TOKENS, .batch = TOKENS, .memory = GIB };
    if (gguf_open_memory((Str){ bytes, file.len }, &gguf, &err) &&
        instance_open(gguf, &options, &instance, &err))
        (instance_info(instance)->pooling ? encode : run)(instance, &mem);
    instance_close(instance);
    gguf_close(gguf);
    arena_destroy(&mem);
    return 0;
}
