#include "boot/cmd/serve_models.h"

#include "boot/cmd/generation_flags.h"
#include "boot/cmd/open_model.h"
#include "boot/cmd/scheduler_flags.h"
#include "rt/platform.h"
#include "rt/str.h"

const Flag flag_models = {
    .names = "--models, --models-dir",
    .value_name = "DIR",
    .help = "serve every model in this folder by its file's name, loading each on demand",
};

const Flag flag_rescan = {
    .names = "--rescan",
    .kind = FLAG_INTEGER,
    .value_name = "SECONDS",
    .max = INT32_MAX,
    .fallback = "2",
    .help = "how often to look for added, replaced and removed files in it; 0 for never",
};

const Flag flag_alias = {
    .names = "-a, --alias",
    .value_name = "NAME",
    .help = "the model's name for clients (default: the file's name)",
};

const Flag flag_model_sha256 = {
    .names = "--model-sha256",
    .value_name = "HEX",
    .help = "refuse to serve any file that has not this SHA-256",
};

/* ---- Opening ---- */

typedef struct {
    const Args *args;
    ModelFlags flags;
    uint8_t sha256[SHA256_BYTES];
} Opening;

static ModelFlags flags_for(const Opening *opening, const char *path, uint64_t memory)
{
    ModelFlags flags = opening->flags;
    flags.kinds = TAKES_EITHER;
    flags.path = path;
    flags.memory = memory;
    return flags;
}

static bool plan(void *context, const char *path, uint64_t memory, InstanceInfo *info, Error *err)
{
    const Opening *opening = context;
    ModelFlags flags = flags_for(opening, path, memory);
    return plan_model(opening->args, &flags, info, err);
}

static bool load(void *context, const char *path, uint64_t memory, Arena *mem, TextModel *out,
                 Error *err)
{
    const Opening *opening = context;
    ModelFlags flags = flags_for(opening, path, memory);
    return open_model(opening->args, &flags, mem, out, err);
}

/* ---- Flags ---- */

/* Ollama and registries put "sha256:" or "sha256-" first. */
static bool read_digest(Str text, uint8_t out[SHA256_BYTES], Error *err)
{
    Str digits = str_trim(text);
    if (str_starts_with(digits, STR("sha256:")) || str_starts_with(digits, STR("sha256-")))
        digits = str_skip(digits, STR("sha256:").len);
    return str_parse_hex_bytes(digits, out, SHA256_BYTES) ||
           fail(err, "--model-sha256 needs 64 hexadecimal digits, not '%.*s'", STR_ARG(text));
}

static bool read_file_flags(Opening *opening, Arena *mem, StoreOptions *out, Error *err)
{
    const Args *args = opening->args;
    if (args_given(args, &flag_rescan))
        return fail(err, "--rescan needs --models");
    out->alias = args_str(args, &flag_alias);
    if (args_given(args, &flag_alias) && (!out->alias.len || out->alias.len > MAX_MODEL_NAME))
        return fail(err, "--alias must have 1 to %d bytes, not %zu", MAX_MODEL_NAME,
                    out->alias.len);
    if (args_given(args, &flag_model_sha256)) {
        if (!read_digest(args_str(args, &flag_model_sha256), opening->sha256, err))
            return false;
        out->sha256 = opening->sha256;
    }
    if (!model_flags_read(args, mem, &opening->flags, err))
        return false;
    out->file = opening->flags.path;
    return true;
}

static bool read_folder_flags(Opening *opening, Arena *mem, StoreOptions *out, Error *err)
{
    static const Flag *const for_one_file[] = { &flag_model, &flag_alias, &flag_model_sha256,
                                                ADAPTER_FLAGS, MODE_FLAGS };
    const Args *args = opening->args;
    for (size_t i = 0; i < COUNT_OF(for_one_file); i++)
        if (args_given(args, for_one_file[i]))
            return fail(err, "%s is for one model, and cannot go with --models",
                        for_one_file[i]->names);
    out->rescan_ns = (uint64_t)args_integer(args, &flag_rescan) * NS_PER_SECOND;
    /* With one file, its load finds these faults before the server is ready. */
    TextModel unused = { 0 };
    if (!chat_date_parse(args_str(args, &flag_template_date), &unused.identity.date, err))
        return fail(err, "--chat-template-date: %s", err->text);
    bool ok = read_template_file(args, mem, &out->template, err) &&
              speculation_flags_read(args, &unused, err) &&
              model_flags_read_but_path(args, false, mem, &opening->flags, err);
    opening->flags.template = out->template;
    opening->flags.context_is_cap = true;
    return ok;
}

bool serve_models_read(const Args *args, Arena *mem, StoreOptions *out, SandboxGrants *grants,
                       Error *err)
{
    Opening *opening = ARENA_NEW(mem, Opening);
    ASSERT(opening);
    opening->args = args;
    out->opener = (ModelOpener){ opening, plan, load, close_model };
    out->folder = args_text(args, &flag_models);
    if (!memory_flags_read(args, &opening->flags.memory, &opening->flags.expert_cache, err))
        return false;
    out->memory = opening->flags.memory;
    bool ok = generation_flags_read(args, mem, &out->defaults, err) &&
              (out->folder ? read_folder_flags(opening, mem, out, err)
                           : read_file_flags(opening, mem, out, err)) &&
              scheduler_flags_read(args, &opening->flags, err);
    out->video_memory = opening->flags.gpu.memory;
    gpu_grant(&opening->flags.gpu, grants);
    return ok;
}
