/* Input: a GGUF file. One that opens must be describable, and its tensors readable. */
#include "gguf/describe.h"
#include "gguf/quantize.h"
#include "rt/json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_last_block(const Gguf *gguf, const GgufTensor *tensor)
{
    Error err;
    ASSERT(gguf_find_tensor(gguf, tensor->name) == tensor);
    if (!gguf_check_tensor_type(tensor, &err))
        return;
    const GgufTypeInfo *info = gguf_type_info(tensor->type);
    uint8_t bytes[BLOCK_MAX_VALUES];
    uint32_t values[BLOCK_MAX_VALUES];
    ASSERT(gguf_read_tensor(gguf, tensor, tensor->bytes - info->block_bytes, info->block_bytes,
                            bytes, &err));
    if (dequantize_row(tensor->type, bytes, info->block_values, values) &&
        quantize_row(tensor->type, values, info->block_values, bytes))
        ASSERT(dequantize_row(tensor->type, bytes, info->block_values, values));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Gguf *gguf;
    Error err;
    if (!gguf_open_memory((Str){ data, size }, &gguf, &err))
        return 0;
    for (size_t i = 0; i < gguf_tensor_count(gguf); i++)
        read_last_block(gguf, gguf_tensor_at(gguf, i));
    Arena mem;
    ASSERT(arena_create(&mem, MIB + 512 * size, &err));
    Buffer out = buffer_make(&mem, SIZE_MAX);
    gguf_describe_text(gguf, true, &out);
    buffer_clear(&out);
    gguf_describe_json(gguf, true, &out);
    Json json;
    ASSERT(!out.overflow && json_parse(buffer_str(&out), &mem, &json, &err));
    arena_destroy(&mem);
    gguf_close(gguf);
    return 0;
}
