/* The values of tokenizer.ggml.pre, grouped as llama.cpp groups them. */
#include "rt/str.h"
#include "tok/split.h"

static const SplitName names[] = {
    { .name = "gpt-2", .rule = SPLIT_GPT2 },
    { .name = "a.x-4.0", .rule = SPLIT_GPT2 },
    { .name = "exaone4", .rule = SPLIT_GPT2 },
    { .name = "gigachat", .rule = SPLIT_GPT2 },
    { .name = "granite-docling", .rule = SPLIT_GPT2 },
    { .name = "jais", .rule = SPLIT_GPT2 },
    { .name = "jina-de", .rule = SPLIT_GPT2 },
    { .name = "jina-es", .rule = SPLIT_GPT2 },
    { .name = "jina-v1-en", .rule = SPLIT_GPT2 },
    { .name = "mellum", .rule = SPLIT_GPT2 },
    { .name = "mpt", .rule = SPLIT_GPT2 },
    { .name = "olmo", .rule = SPLIT_GPT2 },
    { .name = "phi-2", .rule = SPLIT_GPT2 },
    { .name = "roberta-bpe", .rule = SPLIT_GPT2 },
    { .name = "trillion", .rule = SPLIT_GPT2 },

    { .name = "qwen2", .rule = SPLIT_QWEN2 },
    { .name = "deepseek-r1-qwen", .rule = SPLIT_QWEN2 },
    { .name = "domyn-edge", .rule = SPLIT_QWEN2 },
    { .name = "f2llmv2", .rule = SPLIT_QWEN2 },
    { .name = "grok-2", .rule = SPLIT_QWEN2 },
    { .name = "hunyuan", .rule = SPLIT_QWEN2 },
    { .name = "kormo", .rule = SPLIT_QWEN2 },
    { .name = "megrez", .rule = SPLIT_QWEN2 },
    { .name = "solar-open", .rule = SPLIT_QWEN2 },
    { .name = "stablelm2", .rule = SPLIT_QWEN2 },

    { .name = "qwen35", .rule = SPLIT_QWEN35 },

    { .name = "gpt-4o", .rule = SPLIT_GPT4O },
    { .name = "kanana2", .rule = SPLIT_GPT4O },
    { .name = "llama4", .rule = SPLIT_GPT4O },
    { .name = "minimax-m2", .rule = SPLIT_GPT4O },
    { .name = "talkie", .rule = SPLIT_GPT4O },

    { .name = "llama-bpe", .rule = SPLIT_LLAMA3, .whole_pieces = true, .add_bos = true },
    { .name = "falcon-h1", .rule = SPLIT_LLAMA3, .whole_pieces = true, .add_bos = true },
    { .name = "falcon3", .rule = SPLIT_LLAMA3, .whole_pieces = true, .add_bos = true },
    { .name = "jina-v5-nano", .rule = SPLIT_LLAMA3, .whole_pieces = true, .add_bos = true },
    { .name = "lfm2", .rule = SPLIT_LLAMA3, .whole_pieces = true, .add_bos = true },
    { .name = "llama-v3", .rule = SPLIT_LLAMA3, .whole_pieces = true, .add_bos = true },
    { .name = "llama3", .rule = SPLIT_LLAMA3, .whole_pieces = true, .add_bos = true },
    { .name = "midm-2.0", .rule = SPLIT_LLAMA3, .whole_pieces = true, .add_bos = true },
    { .name = "glm4", .rule = SPLIT_LLAMA3, .whole_pieces = true },
    { .name = "glm5", .rule = SPLIT_LLAMA3, .whole_pieces = true },
    { .name = "chatglm-bpe", .rule = SPLIT_LLAMA3 },
    { .name = "dbrx", .rule = SPLIT_LLAMA3 },
    { .name = "smaug-bpe", .rule = SPLIT_LLAMA3 },

    { .name = "smollm", .rule = SPLIT_SMOLLM },
    { .name = "codeshell", .rule = SPLIT_SMOLLM },
    { .name = "command-r", .rule = SPLIT_SMOLLM },
    { .name = "exaone", .rule = SPLIT_SMOLLM },
    { .name = "mellum2", .rule = SPLIT_SMOLLM },
    { .name = "minerva-7b", .rule = SPLIT_SMOLLM },
    { .name = "refact", .rule = SPLIT_SMOLLM },
    { .name = "starcoder", .rule = SPLIT_SMOLLM },

    { .name = "default", .rule = SPLIT_DEFAULT },
};

const SplitName *split_find_name(Str name)
{
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (str_equal_c(name, names[i].name))
            return &names[i];
    return NULL;
}
