/* Input: PEFT's adapter_config.json, or the name of one of its tensors; and also patches, each a
 * 16-bit offset and a byte, to the start of a generated adapter, which runs if it still loads. */
#include "gguf/generated.h"
#include "gguf/generated_adapter.h"
#include "gguf/hf/peft.h"
#include "int/model/instance.h"

enum { TOKENS = 5, PATCH_BYTES = 3, HEAD_BYTES = 4096 };

static Gguf *model;
static Buffer original;

static void generate(void)
{
    static Arena mem;
    Error err;
    ASSERT(arena_create(&mem, 64 * MIB, &err));
    Buffer bytes = buffer_make(&mem, SIZE_MAX);
    original = buffer_make(&mem, SIZE_MAX);
    ASSERT(generated_write(generated_model("phi3"), NULL, &bytes, &err) &&
           gguf_open_memory(buffer_str(&bytes), &model, &err) &&
           generated_adapter_write(model, 0, NULL, &original, &err));
}

static void run(Str bytes)
{
    Error err;
    Gguf *file = NULL;
    Instance *instance = NULL;
    Adapters adapters = { .count = 1 };
    InstanceOptions options = { 1, TOKENS, TOKENS, .memory = GIB, .adapters = &adapters };
    if (gguf_open_memory(bytes, &file, &err) && adapter_from_file(file, "", adapters.items, &err) &&
        instance_open(model, &options, &instance, &err)) {
        int32_t logits[GENERATED_VOCABULARY];
        Row rows[TOKENS];
        for (uint32_t i = 0; i < TOKENS; i++)
            rows[i] = (Row){ instance_sequence(instance, 0), i, (int32_t)i, .logits = logits };
        instance_forward(instance, rows, TOKENS);
    }
    instance_close(instance);
    gguf_close(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Arena mem;
    Error err;
    Json json;
    ASSERT(arena_create(&mem, 64 * MIB, &err));
    if (!model)
        generate();
    uint8_t *bytes = arena_array(&mem, original.len, 1);
    if (json_parse((Str){ data, size }, &mem, &json, &err)) {
        bool accepted = peft_read_config(&json, &(PeftConfig){ 0 }, &err);
        ASSERT(accepted || *err.text);
    } else if (!peft_name_tensor((Str){ data, size }, &(PeftTensor){ 0 })) {
        memcpy(bytes, original.ptr, original.len);
        for (size_t i = 0; i + PATCH_BYTES <= size; i += PATCH_BYTES)
            bytes[(data[i] | (size_t)data[i + 1] << 8) % HEAD_BYTES] = data[i + 2];
        run((Str){ bytes, original.len });
    }
    arena_destroy(&mem);
    return 0;
}
