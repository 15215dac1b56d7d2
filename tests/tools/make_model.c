/* make_model llama|qwen2|qwen3|gpt2 OUT.gguf: writes a model of tests/int/model/generated.h. */
#include <stdio.h>

#include "tests/int/model/generated.h"

int main(int argc, char **argv)
{
    const Generated *model = argc == 3 ? generated_model(argv[1]) : NULL;
    Error err = { "usage: make_model llama|qwen2|qwen3|gpt2 OUT.gguf" };
    if (model && generated_write(model, argv[2], NULL, &err))
        return 0;
    fprintf(stderr, "%s\n", err.text);
    return 1;
}
