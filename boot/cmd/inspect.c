#include "boot/cmd/command.h"
#include "gguf/describe.h"
#include "rt/format.h"

static const Flag file = { .names = "FILE",
                           .required = true,
                           .help = "a GGUF file; of a split model, the first part" };
static const Flag tensors = { .names = "--tensors",
                              .kind = FLAG_SWITCH,
                              .help = "list every tensor" };
static const Flag json = { .names = "--json",
                           .kind = FLAG_SWITCH,
                           .help = "print one JSON object, with strings in full" };
static const Flag *const flags[] = { &file, &tensors, &json, NULL };

static bool run(const Args *args, Arena *mem, Error *err)
{
    Gguf *gguf;
    if (!gguf_open(args_text(args, &file), &gguf, err))
        return false;
    Buffer out = buffer_make(mem, SIZE_MAX);
    (args_given(args, &json) ? gguf_describe_json
                             : gguf_describe_text)(gguf, args_given(args, &tensors), &out);
    gguf_close(gguf);
    if (out.overflow)
        return fail(err, "the description is too large to print");
    print_out("%.*s", STR_ARG(buffer_str(&out)));
    return true;
}

const Command command_inspect = {
    .name = "inspect",
    .summary = "show a GGUF file's metadata and tensor types",
    .flags = flags,
    .run = run,
};
