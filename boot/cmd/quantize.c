#include "boot/cmd/encode_job.h"
#include "boot/cmd/model_flags.h"
#include "gguf/requantize.h"

static const Flag input = { .names = "IN",
                            .required = true,
                            .help = "a GGUF model; of a split one, the first part" };
static const Flag output = { .names = "OUT", .required = true, .help = "the GGUF file to write" };
static const Flag type = { .names = "TYPE", .help = "the mix of tensor types" };
static const Flag named_type = { .names = "--type",
                                 .value_name = "TYPE",
                                 .help = "the same, as `convert` takes it" };
static const Flag requantize = { .names = "--allow-requantize",
                                 .kind = FLAG_SWITCH,
                                 .help = "accept an input that is already quantized" };
static const Flag *const flags[] = { &input,      &output,       &type, &named_type,
                                     &requantize, &flag_threads, NULL };

static bool quantize(const Args *args, const EncodeOptions *options, Arena *mem, Error *err)
{
    Gguf *gguf;
    if (!gguf_open(args_text(args, &input), &gguf, err))
        return false;
    bool ok = requantize_model(gguf, args_given(args, &requantize), options, mem, err);
    gguf_close(gguf);
    return ok;
}

static bool run(const Args *args, Arena *mem, Error *err)
{
    if (args_given(args, &type) == args_given(args, &named_type))
        return fail(err, "give one TYPE, after OUT or with --type; choose from " MIX_NAMES);
    const char *mix = args_text(args, args_given(args, &type) ? &type : &named_type);
    return encode_job_run(args, args_text(args, &output), mix, quantize, mem, err);
}

const Command command_quantize = {
    .name = "quantize",
    .summary = "write a GGUF model with other tensor types",
    .details = "Types: " MIX_NAMES "\n",
    .flags = flags,
    .run = run,
};
