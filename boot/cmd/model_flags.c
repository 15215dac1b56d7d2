#include "boot/cmd/model_flags.h"

#include "gguf/packed.h"
#include "kernels/sets.h"
#include "rt/format.h"
#include "rt/json_put.h"
#include "rt/platform.h"
#include "rt/pool.h"
#include "rt/str.h"

#define MODELS_FOLDER "models"

const Flag flag_model = {
    .names = "-m, --model",
    .value_name = "FILE",
    .help = "the GGUF model (default: the one packed in, $ENGINE_MODEL, or the only one in "
            "./" MODELS_FOLDER ")",
};

const Flag flag_threads = {
    .names = "-t, --threads",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .min = -1,
    .max = POOL_MAX_THREADS,
    .help = "threads (default, 0 or -1: one for each core that this process may use)",
};

const Flag flag_context = {
    .names = "-c, --ctx-size",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .max = 1 << 24,
    .help = "context length in tokens (default or 0: chosen to suit the command and the model)",
};

const Flag flag_batch = {
    .names = "-b, --batch-size",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .min = 1,
    .max = 1 << 16,
    .help = "the most prompt tokens in one pass; changes speed and memory, never the output",
};

const Flag flag_kernels = {
    .names = "--kernels",
    .value_name = "NAME",
    .choices = kernel_set_names,
    .help = "the instruction set to use, by default the best available; all give the same bits",
};

const Flag flag_split_rule = {
    .names = "--split-rule",
    .value_name = "NAME",
    .help = "replaces tokenizer.ggml.pre: gpt-2, qwen2, llama-bpe, smollm, default or an alias",
};

/* Whether the name ends in "-NNNNN-of-NNNNN.gguf", and is not part 1. */
static bool is_later_part(Str name)
{
    const size_t suffix_len = STR("-00001-of-00002.gguf").len;
    if (name.len < suffix_len)
        return false;
    Str rest = str_skip(name, name.len - suffix_len), digits;
    uint64_t part;
    return str_take_prefix(&rest, STR("-")) && str_take(&rest, 5, &digits) &&
           str_parse_u64(digits, &part) && str_starts_with(rest, STR("-of-")) && part != 1;
}

static bool is_model_name(Str name)
{
    Str extension = STR(".gguf");
    return name.len > extension.len &&
           str_equal_nocase(str_skip(name, name.len - extension.len), extension) &&
           !str_starts_with(name, STR(".")) && !is_later_part(name);
}

/* A projector, an adapter or the like. A damaged file is not one: loading it explains the fault. */
static bool is_accessory(const char *path)
{
    Gguf *gguf;
    Error ignored;
    if (!gguf_open(path, &gguf, &ignored))
        return false;
    bool runnable = gguf_check_runnable(gguf, &ignored);
    gguf_close(gguf);
    return !runnable;
}

static bool find_only_model(Arena *mem, const char **path, Error *err)
{
    Str *names = NULL;
    size_t count = 0;
    FileInfo folder;
    if (os_path_info(MODELS_FOLDER, &folder, err) &&
        !os_list_directory(MODELS_FOLDER, mem, &names, &count, err))
        return false;

    *path = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!is_model_name(names[i]))
            continue;
        Buffer candidate = buffer_make(mem, SIZE_MAX);
        buffer_printf(&candidate, MODELS_FOLDER "/%.*s%c", STR_ARG(names[i]), 0);
        if (candidate.overflow)
            return fail(err, "not enough memory to search ./" MODELS_FOLDER);
        const char *found = (const char *)candidate.ptr;
        if (is_accessory(found))
            continue;
        if (*path)
            return fail(err, "choose a model with -m: there are several, such as %s and %s", *path,
                        found);
        *path = found;
    }
    return *path || fail(err, "no model: give -m FILE.gguf, set ENGINE_MODEL or put one in "
                              "./" MODELS_FOLDER "; 'make run' in the source folder downloads one");
}

bool model_flags_path(const Args *args, Arena *mem, const char **path, Error *err)
{
    *path = args_text(args, &flag_model);
    if (*path)
        return true;
    const char *self = os_executable_path(), *variable = os_getenv("ENGINE_MODEL");
    bool has_variable = variable && *variable;
    if (self && packed_has_model(self)) {
        if (has_variable)
            print_err("warning: the model inside this executable is used, not ENGINE_MODEL\n");
        *path = self;
        return true;
    }
    *path = variable;
    return has_variable || find_only_model(mem, path, err);
}

size_t model_flags_threads(const Args *args)
{
    int64_t given = args_integer(args, &flag_threads);
    size_t threads = given > 0 ? (size_t)given : os_default_threads();
    return MIN(threads, POOL_MAX_THREADS);
}

bool model_flags_read_but_path(const Args *args, bool only_plans, Arena *mem, ModelFlags *out,
                               Error *err)
{
    *out = (ModelFlags){
        .threads = model_flags_threads(args),
        .context = (size_t)args_integer(args, &flag_context),
        .batch = (size_t)args_integer(args, &flag_batch),
        .kernels = args_text(args, &flag_kernels),
        .split_rule = args_str(args, &flag_split_rule),
    };
    if (args_given(args, &flag_split_rule) && !out->split_rule.len)
        return fail(err, "--split-rule needs the name of a rule");
    /* Checked here so that the refusal is not taken for a fault of the file. */
    const Kernels *kernels;
    return kernels_select(out->kernels, &kernels, err) && mode_flags_read(args, &out->modes, err) &&
           memory_flags_read(args, &out->memory, &out->expert_cache, err) &&
           adapter_flags_read(args, mem, &out->adapters, err) &&
           gpu_flags_read(args, only_plans, mem, &out->gpu, err);
}

bool model_flags_read(const Args *args, Arena *mem, ModelFlags *out, Error *err)
{
    return model_flags_read_but_path(args, false, mem, out, err) &&
           model_flags_path(args, mem, &out->path, err);
}

void model_flags_put(JsonWriter *w, const ModelFlags *flags)
{
    adapters_put(w, &flags->adapters);
    if (!modes_any(flags->modes))
        return;
    open_object(w, "modes");
    modes_put(w, &flags->modes);
    json_end_object(w);
}

void model_name_in_error(const char *path, Error *err)
{
    enum { MOST_PATH_BYTES = 72 }; /* an Ollama blob's name, and room for a list of choices */
    Str name = str_from_c(path);
    if (str_starts_with(str_from_c(err->text), name) && err->text[name.len] == ':')
        return;
    size_t cut = name.len - MIN(name.len, (size_t)MOST_PATH_BYTES);
    error_set(err, "%s%s: %s", cut ? "..." : "", path + cut, err->text);
}
