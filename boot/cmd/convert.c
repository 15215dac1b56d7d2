#include "gguf/hf/convert.h"
#include "boot/cmd/encode_job.h"
#include "boot/cmd/model_flags.h"
#include "gguf/hf/peft.h"
#include "int/model/instance.h"
#include "rt/format.h"

static const Flag folder = {
    .names = "DIR",
    .required = true,
    .help = "a folder with config.json, safetensors weights and a tokenizer; or a PEFT adapter's"
};
static const Flag output = { .names = "OUT", .required = true, .help = "the GGUF file to write" };
static const Flag type = { .names = "--type, --outtype",
                           .value_name = "TYPE",
                           .help =
                               "the mix of tensor types (default: Q4_K_M; for an adapter, F32)" };
static const Flag name = { .names = "--model-name",
                           .value_name = "NAME",
                           .help = "stored as general.name" };
static const Flag base = { .names = "--base",
                           .value_name = "MODEL",
                           .help = "the model that an adapter is for, as a GGUF file or a folder" };
static const Flag *const flags[] = { &folder, &output, &type, &name, &base, &flag_threads, NULL };

static bool convert(const Args *args, const EncodeOptions *options, Arena *mem, Error *err)
{
    return hf_convert(args_text(args, &folder), args_str(args, &name), options, mem, err);
}

static bool convert_adapter(const Args *args, const EncodeOptions *options, Arena *mem, Error *err)
{
    return peft_convert(&(Folder){ args_text(args, &folder), mem }, args_text(args, &base),
                        args_str(args, &name), options, err);
}

/* Not a failure: the file is a true copy, and another program may run it. */
static void warn_unless_runnable(const char *path)
{
    Gguf *file = NULL;
    Error why;
    InstanceOptions anywhere = { .threads = 1, .memory = UINT64_MAX };
    if (!gguf_open(path, &file, &why) ||
        !instance_plan(file, &anywhere, &(InstanceInfo){ 0 }, &why))
        print_err("warning: this engine cannot run it: %s\n", why.text);
    gguf_close(file);
}

static bool run(const Args *args, Arena *mem, Error *err)
{
    bool adapter = peft_is_adapter(&(Folder){ args_text(args, &folder), mem });
    if (!adapter && args_given(args, &base))
        return fail(err, "--base is for an adapter, and %s holds none", args_text(args, &folder));
    const char *mix = args_given(args, &type) ? args_text(args, &type) : adapter ? "F32" : "Q4_K_M";
    const char *path = args_text(args, &output);
    if (!encode_job_run(args, path, mix, adapter ? convert_adapter : convert, mem, err))
        return false;
    if (!adapter)
        warn_unless_runnable(path);
    return true;
}

const Command command_convert = {
    .name = "convert",
    .summary = "turn a Hugging Face folder into a GGUF file",
    .details = "Models: " HF_MODEL_TYPES "\nTypes: " MIX_NAMES "\n",
    .flags = flags,
    .run = run,
};
