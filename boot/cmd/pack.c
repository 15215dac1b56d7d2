#include "gguf/pack.h"

#include "boot/cmd/model_flags.h"
#include "gguf/name.h"
#include "rt/format.h"
#include "rt/platform.h"

static const Flag output = { .names = "-o, --output",
                             .value_name = "FILE",
                             .required = true,
                             .help = "the executable to write" };
static const Flag alias = { .names = "-a, --alias",
                            .value_name = "NAME",
                            .help = "the model's name for clients (default: the file's name)" };
static const Flag engine = {
    .names = "--engine",
    .value_name = "FILE",
    .help = "the engine to put in, such as one for another processor (default: this one)"
};
static const Flag *const flags[] = { &flag_model, &output, &alias, &engine, NULL };

static Str choose_name(const Args *args, const Gguf *model, const char *path)
{
    if (args_given(args, &alias))
        return args_str(args, &alias);
    return gguf_packed_name(model).len ? gguf_packed_name(model) : model_name_of_path(path);
}

static bool pack(const Args *args, const Gguf *model, const char *path, Arena *mem, Error *err)
{
    PackOptions options = {
        .engine = args_given(args, &engine) ? args_text(args, &engine) : os_executable_path(),
        .path = args_text(args, &output),
        .name = choose_name(args, model, path),
    };
    if (!gguf_check_runnable(model, err)) {
        model_name_in_error(path, err);
        return false;
    }
    if (!options.engine)
        return fail(err, "cannot read this program's own file; name it with --engine");
    if (!*options.path)
        return fail(err, "the output's name is empty");

    os_catch_stop_signals();
    uint64_t size;
    uint8_t digest[SHA256_BYTES];
    char hex[SHA256_HEX_SIZE];
    if (!pack_model(model, &options, mem, &size, digest, err))
        return false;
    format_hex(hex, digest, sizeof digest);
    print_err("wrote %s: %llu bytes, holding %.*s with SHA-256 %s\n", options.path,
              (unsigned long long)size, STR_ARG(options.name), hex);
    return true;
}

static bool run(const Args *args, Arena *mem, Error *err)
{
    const char *path;
    Gguf *model;
    if (!model_flags_path(args, mem, &path, err) || !gguf_open(path, &model, err))
        return false;
    bool ok = pack(args, model, path, mem, err);
    gguf_close(model);
    return ok;
}

const Command command_pack = {
    .name = "pack",
    .summary = "write one executable that holds this engine and a model",
    .details =
        "The result needs no -m: run './FILE serve' or './FILE run'. Any engine also takes it\n"
        "as a model, so 'engine pack -m OLD -o NEW' gives the model a new engine.\n",
    .flags = flags,
    .run = run,
};
