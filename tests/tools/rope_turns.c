/* rope_turns MODEL POSITION [MODE FLAGS]: a line for each pair of a head, with the cosine and the
 * sine of a key and then of a query, in Q30. */
#include <stdio.h>

#include "boot/cmd/mode_flags.h"
#include "int/model/rope.h"

static const Flag path = { .names = "MODEL", .required = true };
static const Flag position = {
    .names = "POSITION", .kind = FLAG_INTEGER, .max = MAX_POSITIONS - 1, .required = true
};
static const Flag *const flags[] = { &path, &position, MODE_FLAGS, NULL };
static const Command command = { .name = "rope_turns", .flags = flags };

static bool print_turns(const Args *args, Arena *mem, Error *err)
{
    ModelModes modes;
    Gguf *gguf = NULL;
    Model *model;
    bool ok = mode_flags_read(args, &modes, err) && gguf_open(args_text(args, &path), &gguf, err) &&
              model_plan(gguf, modes, mem, &model, err);
    gguf_close(gguf);
    if (!ok)
        return false;
    RopeTurns turns;
    rope_turns(&model->rope, model->spec.head_size, (uint32_t)args_integer(args, &position),
               &turns);
    for (size_t i = 0; i < model->spec.rotated / 2; i++)
        printf("%d %d %d %d\n", turns.key.cosine[i], turns.key.sine[i], turns.query.cosine[i],
               turns.query.sine[i]);
    return true;
}

int main(int argc, char **argv)
{
    Arena mem;
    Error err;
    const Args *args;
    if (arena_create(&mem, GIB, &err) &&
        (args = args_parse(&command, (size_t)argc - 1, (const char **)argv + 1, &mem, &err)) &&
        print_turns(args, &mem, &err))
        return 0;
    fprintf(stderr, "%s\n", err.text);
    return 1;
}
