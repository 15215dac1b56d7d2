/* make_model NAME OUT.gguf: writes a model of gguf/generated.h.
 * make_model --list: names those of the audit's latest suite, as tests/int/digests.txt does.
 * make_model --modes NAME: the flags of its NAME+modes. */
#include <stdio.h>
#include <string.h>

#include "gguf/generated.h"
#include "int/audit/suite.h"

static void list(const char *const *names, const char *suffix)
{
    for (; *names; names++)
        printf("%s%s\n", *names, suffix);
}

static void list_flags(const ModelModes *modes)
{
    for (size_t mode = 0; mode < MODE_COUNT; mode++) {
        if (!mode_text(modes, mode).len)
            continue;
        printf("--");
        for (const char *letter = mode_name(mode); *letter; letter++)
            putchar(*letter == '_' ? '-' : *letter);
        printf("=%s\n", mode_text(modes, mode).text);
    }
}

int main(int argc, char **argv)
{
    const Suite *suite = suite_numbered(LATEST_SUITE);
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        list(suite->generated_models, "");
        list(suite->adapted_models, "+lora");
        for (const SuiteModes *row = suite->models_in_modes; row->model; row++)
            printf("%s+modes\n", row->model);
        list(suite->generated_encoders, "+encoder");
        return 0;
    }
    if (argc == 3 && strcmp(argv[1], "--modes") == 0) {
        for (const SuiteModes *row = suite->models_in_modes; row->model; row++)
            if (strcmp(row->model, argv[2]) == 0)
                list_flags(&row->modes);
        return 0;
    }
    const Generated *model = argc == 3 ? generated_model(argv[1]) : NULL;
    Error err = { "usage: make_model NAME OUT.gguf, or make_model --list" };
    if (model && generated_write(model, argv[2], NULL, &err))
        return 0;
    fprintf(stderr, "%s\n", err.text);
    return 1;
}
