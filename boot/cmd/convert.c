#include "gguf/hf/convert.h"
#include "boot/cmd/encode_job.h"
#include "boot/cmd/model_flags.h"

static const Flag folder = { .names = "DIR",
                             .required = true,
                             .help =
                                 "a folder with config.json, safetensors weights and a tokenizer" };
static const Flag output = { .names = "OUT", .required = true, .help = "the GGUF file to write" };
static const Flag type = { .names = "--type, --outtype",
                           .value_name = "TYPE",
                           .fallback = "Q4_K_M",
                           .help = "the mix of tensor types" };
static const Flag name = { .names = "--model-name",
                           .value_name = "NAME",
                           .help = "stored as general.name" };
static const Flag *const flags[] = { &folder, &output, &type, &name, &flag_threads, NULL };

static bool convert(const Args *args, const EncodeOptions *options, Arena *mem, Error *err)
{
    return hf_convert(args_text(args, &folder), args_str(args, &name), options, mem, err);
}

static bool run(const Args *args, Arena *mem, Error *err)
{
    return encode_job_run(args, args_text(args, &output), args_text(args, &type), convert, mem,
                          err);
}

const Command command_convert = {
    .name = "convert",
    .summary = "turn a Hugging Face folder into a GGUF file",
    .details = "Models: llama, mistral, qwen2, qwen3, gpt2\nTypes: " MIX_NAMES "\n",
    .flags = flags,
    .run = run,
};
