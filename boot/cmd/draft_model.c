#include "boot/cmd/draft_model.h"

#include "boot/cmd/scheduler_flags.h"
#include "int/model/spec.h"
#include "rt/format.h"
#include "rt/str.h"

enum {
    /* Sizes of one family differ in padding and in a few added tokens, which lie at the end. */
    MAX_VOCABULARY_GAP = 512,
    LARGEST_USEFUL_PART = 4,
};

static bool check_vocabulary(const Gguf *main_file, const Gguf *draft_file, Error *err)
{
    GgufArray ours, theirs;
    if (!gguf_get_strings(main_file, "tokenizer.ggml.tokens", GGUF_REQUIRED, &ours, err) ||
        !gguf_get_strings(draft_file, "tokenizer.ggml.tokens", GGUF_REQUIRED, &theirs, err))
        return false;
    size_t common = MIN(ours.count, theirs.count), most = MAX(ours.count, theirs.count), same = 0;
    while (same < common && str_equal(ours.strings[same], theirs.strings[same]))
        same++;
    if (most - same <= MIN((size_t)MAX_VOCABULARY_GAP, most / 16))
        return true;
    return fail(err, "its vocabulary is not the model's: %zu and %zu tokens, differing from id %zu",
                theirs.count, ours.count, same);
}

/* A window changes only its guesses, so a draft that cannot roll goes without. */
static ModelModes draft_modes(const Gguf *file, ModelModes main_modes)
{
    ModelModes rolling = { .kv_type = main_modes.kv_type,
                           .rolling_window = main_modes.rolling_window,
                           .sink_tokens = main_modes.sink_tokens };
    ModelSpec spec;
    Error ignored;
    return spec_read(file, rolling, &spec, &ignored)
               ? rolling
               : (ModelModes){ .kv_type = main_modes.kv_type };
}

/* The same shape of cache, in the memory that is left. */
static InstanceOptions draft_options(const Gguf *file, InstanceOptions options,
                                     const InstanceInfo *main_info)
{
    ModelModes modes = options.modes;
    options.context = main_info->context;
    options.cache_tokens = main_info->cache_tokens;
    options.never_stream = true; /* it is of use only if it is quick */
    options.expert_cache = 0;
    options.own_bytes_per_token = 0;
    options.adapters = NULL;
    options.modes = draft_modes(file, modes);
    options.gpu.memory -= MIN(options.gpu.memory, gpu_plan_bytes(&main_info->gpu));
    options.memory = MAX(options.memory - instance_bytes(main_info), UINT64_C(1));
    /* Its factors change only guesses, so the long ones serve wherever the short ones cannot. */
    if (gguf_find_tensor(file, LONG_FACTORS) &&
        (modes.rope_scaling == ROPE_LONG ||
         !instance_plan(file, &options, &(InstanceInfo){ 0 }, &(Error){ 0 })))
        options.modes.rope_scaling = ROPE_LONG;
    return options;
}

static bool blame_draft(const char *path, Error *err)
{
    model_name_in_error(path, err);
    return fail(err, "--draft: %s", err->text);
}

bool draft_plan(const Args *args, const Gguf *main_file, InstanceOptions options,
                InstanceInfo *planned, Error *err)
{
    const char *path = args_text(args, &flag_draft);
    if (!path)
        return true;
    if (planned->pooling)
        return fail(err, "--draft: the model is an encoder, and has nothing to guess");
    Gguf *file = NULL;
    InstanceInfo info = { 0 };
    bool ok = gguf_open(path, &file, err) && gguf_check_runnable(file, err) &&
              check_vocabulary(main_file, file, err);
    if (ok)
        options = draft_options(file, options, planned);
    ok = ok && instance_plan(file, &options, &info, err) &&
         (!info.pooling || fail(err, "it is an encoder, and generates no text"));
    gguf_close(file);
    planned->too_large = info.too_large;
    planned->weight_bytes += info.weight_bytes;
    planned->cache_bytes += info.cache_bytes;
    planned->scratch_bytes += info.scratch_bytes;
    planned->gpu.draft_bytes = gpu_plan_bytes(&info.gpu);
    return ok || blame_draft(path, err);
}

bool draft_open(const Args *args, InstanceOptions options, TextModel *model, Error *err)
{
    const char *path = args_text(args, &flag_draft);
    if (!path)
        return true;
    const InstanceInfo *main_info = instance_info(model->instance);
    if (!gguf_open(path, &model->draft_file, err))
        return blame_draft(path, err);
    options = draft_options(model->draft_file, options, main_info);
    options.pool = instance_pool(model->instance);
    if (!instance_open(model->draft_file, &options, &model->draft, err))
        return blame_draft(path, err);
    if (instance_info(model->draft)->weight_bytes > main_info->weight_bytes / LARGEST_USEFUL_PART)
        print_err("warning: the draft is over a quarter of the model's size, so it will seldom "
                  "be worth running\n");
    return true;
}
