#include "boot/cmd/open_model.h"

#include "boot/cmd/draft_model.h"
#include "boot/cmd/generation_flags.h"
#include "boot/cmd/scheduler_flags.h"
#include "boot/cmd/text_file.h"
#include "int/decode/service.h"
#include "rt/format.h"
#include "rt/platform.h"
#include "rt/str.h"
#include "rt/version.h"

bool read_template_file(const Args *args, Arena *mem, Str *out, Error *err)
{
    const char *path = args_text(args, &flag_template_file);
    if (!path)
        return true;
    /* Not trimmed: Jinja drops one final newline itself. */
    Str source;
    if (!text_file_read(path, mem, &source, err))
        return false;
    source = text_without_mark(source);
    if (!str_trim(source).len)
        return fail(err, "%s is empty, not a chat template", path);
    /* tokenizer_config.json and chat_template.json would compile, and garble every prompt. */
    Json config;
    if (json_parse(source, mem, &config, err) && json_is(&config, JSON_OBJECT))
        return fail(err, "%s is JSON, not Jinja; save its \"chat_template\" text to a file", path);
    const ChatTemplate *tried;
    *out = source;
    return chat_template_compile(source, mem, &tried, err) || fail(err, "%s: %s", path, err->text);
}

static bool read_template_flags(const Args *args, Arena *mem, ModelIdentity *out, Error *err)
{
    if (!chat_date_parse(args_str(args, &flag_template_date), &out->date, err))
        return fail(err, "--chat-template-date: %s", err->text);
    return out->template.len || read_template_file(args, mem, &out->template, err);
}

static InstanceOptions instance_options(const Args *args, const ModelFlags *flags, const Gguf *gguf)
{
    const GgufTensor *embeddings = gguf_find_tensor(gguf, "token_embd.weight");
    uint64_t logit_bytes =
        embeddings ? flags->logit_rows * MIN(embeddings->dims[1], UINT32_MAX) * sizeof(int32_t) : 0;
    return (InstanceOptions){ .threads = flags->threads,
                              .context = flags->context,
                              .context_is_cap = flags->context_is_cap,
                              .batch = flags->batch,
                              .sequences = flags->sequences,
                              .kernels = flags->kernels,
                              .cache_tokens = flags->cache_tokens,
                              .poison = args_given(args, &flag_poison),
                              .own_bytes = service_bytes(gguf, flags->sequences, flags->threads) +
                                           logit_bytes,
                              .own_bytes_per_token = SERVICE_BYTES_PER_TOKEN,
                              .expert_cache = flags->expert_cache,
                              .adapters = &flags->adapters,
                              .modes = flags->modes,
                              .gpu = flags->gpu,
                              .memory = flags->memory ? flags->memory : os_memory_limit() };
}

static bool plan_alone(const ModelFlags *flags, const Gguf *gguf, const InstanceOptions *options,
                       InstanceInfo *out, Error *err)
{
    if (gguf_check_runnable(gguf, err) && instance_plan(gguf, options, out, err))
        return true;
    model_name_in_error(flags->path, err);
    return false;
}

/* Narrows *options to the main model's. Experts that stream would take all the memory there is, so
 * a model that has experts leaves the draft's share. */
static bool plan_pair(const Args *args, const ModelFlags *flags, const Gguf *gguf,
                      InstanceOptions *options, InstanceInfo *out, Error *err)
{
    InstanceOptions both = *options;
    bool fits = plan_alone(flags, gguf, options, out, err);
    if (!args_given(args, &flag_draft) || (!fits && !out->too_large))
        return fits;
    if (fits && !out->expert_bytes)
        return draft_plan(args, gguf, both, out, err);

    InstanceInfo draft = { .context = out->context, .cache_tokens = out->cache_tokens };
    InstanceOptions unlimited = both;
    unlimited.memory = UINT64_MAX;
    if (!draft_plan(args, gguf, unlimited, &draft, err)) {
        out->too_large = false;
        return false;
    }
    if (fits) {
        options->memory -= MIN(instance_bytes(&draft), options->memory - 1);
        fits = plan_alone(flags, gguf, options, out, err) ||
               fail(err, "beside the draft, %s", err->text);
        out->allowed_bytes = both.memory;
    }
    if (fits)
        return draft_plan(args, gguf, both, out, err);
    out->weight_bytes += draft.weight_bytes;
    out->cache_bytes += draft.cache_bytes;
    out->scratch_bytes += draft.scratch_bytes;
    return false;
}

/* A draft has a cache of the same length, so a default one is halved until both fit. */
static bool plan(const Args *args, const ModelFlags *flags, const Gguf *gguf,
                 InstanceOptions *options, InstanceInfo *out, Error *err)
{
    bool may_shrink = flags->cache_tokens == CACHE_BY_MEMORY && args_given(args, &flag_draft);
    for (size_t cache_tokens = flags->cache_tokens;;) {
        *options = instance_options(args, flags, gguf);
        options->cache_tokens = cache_tokens;
        if (plan_pair(args, flags, gguf, options, out, err))
            return true;
        size_t least = round_up(out->context, TILE_KEYS);
        if (!may_shrink || !out->too_large || out->cache_tokens <= least)
            return false;
        cache_tokens = MAX(out->cache_tokens / 2, least);
    }
}

bool plan_model(const Args *args, const ModelFlags *flags, InstanceInfo *out, Error *err)
{
    Gguf *gguf;
    *out = (InstanceInfo){ 0 };
    if (!gguf_open(flags->path, &gguf, err))
        return false;
    bool ok = plan(args, flags, gguf, &(InstanceOptions){ 0 }, out, err);
    gguf_close(gguf);
    return ok;
}

static bool check_kind(const Gguf *gguf, ModelKinds kinds, Error *err)
{
    if (!gguf_check_runnable(gguf, err))
        return false;
    if (pooling_of_file(gguf))
        return kinds != TAKES_GENERATORS ||
               fail(err, "this model is an encoder, and generates no text; use 'engine embed'");
    return kinds != TAKES_ENCODERS ||
           fail(err, "this model is no encoder: its file has no pooling_type; use 'engine run'");
}

/* The tokenizer comes first because it is quick, and the weights are not. */
static bool load(const InstanceOptions *options, Arena *mem, TextModel *out, Error *err)
{
    const Gguf *gguf = out->file;
    return text_model_load_text(out, mem, err) &&
           instance_open(gguf, options, &out->instance, err) && text_model_check_rows(out, err);
}

bool open_model(const Args *args, const ModelFlags *flags, Arena *mem, TextModel *out, Error *err)
{
    *out = (TextModel){ .identity = { .split_rule = flags->split_rule,
                                      .template = flags->template,
                                      .adapters = flags->adapters,
                                      .modes = flags->modes } };
    if (!read_template_flags(args, mem, &out->identity, err) ||
        !speculation_flags_read(args, out, err) || !gguf_open(flags->path, &out->file, err))
        return false;
    /* A wrong draft is refused before the slow part. */
    InstanceInfo planned = { 0 };
    InstanceOptions options = instance_options(args, flags, out->file);
    bool ok =
        !args_given(args, &flag_draft) || plan(args, flags, out->file, &options, &planned, err);
    if (ok && !(check_kind(out->file, flags->kinds, err) && load(&options, mem, out, err))) {
        model_name_in_error(flags->path, err);
        ok = false;
    }
    if (!ok || !draft_open(args, instance_options(args, flags, out->file), out, err)) {
        close_model(out);
        return false;
    }
    const InstanceInfo *info = instance_info(out->instance);
    print_err("engine %s, arithmetic %d: %s (%s), kernels %s, threads %zu, context %zu\n",
              ENGINE_VERSION, ARITHMETIC_VERSION, flags->path, info->architecture, info->kernels,
              info->threads, info->context);
    gpu_describe(info);
    for (size_t i = 0; i < flags->adapters.count; i++) {
        const Adapter *adapter = &flags->adapters.items[i];
        char hex[SHA256_HEX_SIZE];
        format_hex(hex, adapter->sha256, SHA256_BYTES);
        print_err("adapter %s: scale %s, sha256 %s\n", adapter->path,
                  adapter_scale_text(adapter->scale_q28).text, hex);
    }
    bool rolls = info->rolling_window && info->rolling_window < info->context;
    size_t seen = rolls ? info->rolling_window : info->context;
    if (rolls)
        print_err(
            "note: the model sees at most %zu tokens, the first %u and the latest; it forgets "
            "those between\n",
            seen, flags->modes.sink_tokens);
    size_t reach = MAX(info->trained_context, info->stretched_context);
    if (seen > reach)
        print_err("warning: the %s of %zu tokens is more than the %zu that the model %s; past that "
                  "its output gets worse\n",
                  rolls ? "window" : "context", seen, reach,
                  reach > info->trained_context ? "is stretched to" : "was trained for");
    if (info->short_of_memory)
        print_err("warning: memory is short, so the context is only %zu tokens; -c fixes it\n",
                  info->context);
    if (info->expert_cache_bytes)
        print_err("note: %s of the experts' %s MiB fit in memory; the rest stream from the file\n",
                  decimal_from_fixed((int64_t)info->expert_cache_bytes, 20, 1).text,
                  decimal_from_fixed((int64_t)info->expert_bytes, 20, 1).text);
    Str warning = tokenizer_warning(out->tokenizer);
    if (warning.len)
        print_err("warning: %.*s\n", STR_ARG(warning));
    return true;
}

void close_model(TextModel *model)
{
    instance_close(model->draft);
    gguf_close(model->draft_file);
    instance_close(model->instance);
    gguf_close(model->file);
    *model = (TextModel){ 0 };
}
