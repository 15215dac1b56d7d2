/* make_adapter MODEL.gguf SEED OUT.gguf: writes an adapter of gguf/generated_adapter.h. */
#include <stdio.h>
#include <stdlib.h>

#include "gguf/generated_adapter.h"

int main(int argc, char **argv)
{
    Gguf *base;
    Error err = { "usage: make_adapter MODEL.gguf SEED OUT.gguf" };
    if (argc == 4 && gguf_open(argv[1], &base, &err) &&
        generated_adapter_write(base, strtoull(argv[2], NULL, 10), argv[3], NULL, &err))
        return 0;
    fprintf(stderr, "%s\n", err.text);
    return 1;
}
