/* make_model NAME OUT.gguf: writes a model of gguf/generated.h.
 * make_model --list: names those of the audit's latest suite, as tests/int/digests.txt does. */
#include <stdio.h>
#include <string.h>

#include "gguf/generated.h"
#include "int/audit/suite.h"

static void list(const char *const *names, const char *suffix)
{
    for (; *names; names++)
        printf("%s%s\n", *names, suffix);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        const Suite *suite = suite_numbered(LATEST_SUITE);
        list(suite->generated_models, "");
        list(suite->adapted_models, "+lora");
        list(suite->generated_encoders, "+encoder");
        return 0;
    }
    const Generated *model = argc == 3 ? generated_model(argv[1]) : NULL;
    Error err = { "usage: make_model NAME OUT.gguf, or make_model --list" };
    if (model && generated_write(model, argv[2], NULL, &err))
        return 0;
    fprintf(stderr, "%s\n", err.text);
    return 1;
}
