/* Input: a safetensors file. Every tensor that is accepted must lie inside it. */
#include "gguf/hf/safetensors.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Arena mem;
    Error err;
    ASSERT(arena_create(&mem, MIB, &err));
    GgufPart shard = { .memory = data, .info.size = size };
    Safetensors set = { 0 };
    bool ok = safetensors_add_shard(&set, &shard, &mem, &err);
    for (size_t i = 0; ok && i < set.count; i++) {
        const Safetensor *tensor = &set.tensors[i];
        ASSERT(safetensors_find(&set, tensor->name) == tensor);
        uint64_t bytes = tensor->supported ? gguf_row_bytes(tensor->type, 1) : tensor->is_bytes;
        for (size_t k = 0; k < tensor->dim_count; k++)
            bytes *= tensor->dims[k];
        ASSERT(tensor->offset <= size && bytes <= size - tensor->offset);
    }
    arena_destroy(&mem);
    return 0;
}
