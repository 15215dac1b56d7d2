#include "int/eval/bench.h"

#include "boot/cmd/open_model.h"
#include "int/eval/profile_report.h"
#include "rt/cpu.h"
#include "rt/format.h"
#include "rt/platform.h"
#include "rt/sha256.h"
#include "rt/str.h"
#include "rt/version.h"

enum { RATE_DECIMALS = 2, MOST_TOKENS = 1 << 24, MOST_REPETITIONS = 10000, MOST_PARALLEL = 256 };

#define TOKENS_FLAG(its_names, its_fallback, its_help)                                             \
    {                                                                                              \
        .names = (its_names), .kind = FLAG_INTEGER, .value_name = "N", .max = MOST_TOKENS,         \
        .fallback = (its_fallback), .help = (its_help)                                             \
    }

static const Flag prefill = TOKENS_FLAG("-p, --n-prompt", "512", "tokens to prefill; 0 skips it");
static const Flag decode = TOKENS_FLAG("-n, --n-gen", "128", "tokens to decode; 0 skips it");
static const Flag depth = TOKENS_FLAG("-d, --n-depth", "0", "tokens already in the cache");
static const Flag repetitions = {
    .names = "-r, --repetitions",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .min = 1,
    .max = MOST_REPETITIONS,
    .fallback = "5",
    .help = "timed runs of each test",
};
static const Flag parallel = {
    .names = "-np, --parallel",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .min = 1,
    .max = MOST_PARALLEL,
    .fallback = "1",
    .help = "sequences that run together, each with -p, -n and -d tokens",
};
static const Flag profile = {
    .names = "--profile",
    .kind = FLAG_SWITCH,
    .help = "time each operation, beside the least that this machine could take",
};
static const Flag no_warmup = {
    .names = "--no-warmup",
    .kind = FLAG_SWITCH,
    .help = "skip the untimed run before each test",
};
static const Flag no_hash = {
    .names = "--no-hash",
    .kind = FLAG_SWITCH,
    .help = "skip the file's SHA-256",
};
static const Flag json = {
    .names = "--json",
    .kind = FLAG_SWITCH,
    .help = "print one JSON object",
};

static const Flag *const flags[] = {
    &flag_model, &flag_threads, &flag_batch, &flag_kernels, &prefill,   &decode,
    &depth,      &repetitions,  &parallel,   &profile,      &no_warmup, &no_hash,
    &json,       MEMORY_FLAGS,  GPU_FLAGS,   ADAPTER_FLAGS, MODE_FLAGS, NULL,
};

typedef struct {
    const ModelFlags *flags;
    const InstanceInfo *info;
    BenchPlan plan;
    BenchResult prefill, decode;
    Ceilings ceilings;
    char sha256[SHA256_HEX_SIZE]; /* empty if skipped */
    char cpu[CPU_BRAND_SIZE], load[16];
    uint64_t file_bytes, peak_memory;
} Report;

static void print_rate(const char *name, size_t tokens, const BenchResult *result)
{
    if (result->rates)
        print_out("%-8s %s +/- %s tokens/s, over %zu tokens\n", name,
                  decimal_from_fixed(result->statistics.mean, RATE_BITS, RATE_DECIMALS).text,
                  decimal_from_fixed(result->statistics.deviation, RATE_BITS, RATE_DECIMALS).text,
                  tokens);
}

static void print_text(const Report *report)
{
    const BenchPlan *plan = &report->plan;
    print_out("model    %s\n", report->flags->path);
    if (report->sha256[0])
        print_out("sha256   %s\n", report->sha256);
    print_out("cpu      %s, load average %s\n", report->cpu, report->load);
    if (report->info->gpu.name)
        print_out("gpu      %s, %zu of %zu layers\n", report->info->gpu.name,
                  report->info->gpu.layers, report->info->layers);
    print_out(
        "setup    kernels %s, threads %zu, batch %zu, depth %zu, parallel %zu, repetitions %zu\n",
        report->info->kernels, report->info->threads, report->info->batch, plan->depth,
        plan->sequences, plan->repetitions);
    print_out("memory   %llu MiB at its peak\n", (unsigned long long)(report->peak_memory / MIB));
    print_rate("prefill", plan->prefill * plan->sequences, &report->prefill);
    print_rate("decode", plan->decode * plan->sequences, &report->decode);
    if (!plan->profile)
        return;
    ceilings_print(&report->ceilings);
    if (plan->prefill)
        profile_print("prefill", &report->prefill.profile, plan->repetitions, &report->ceilings);
    if (plan->decode)
        profile_print("decode", &report->decode.profile, plan->repetitions, &report->ceilings);
}

static void write_rate(JsonWriter *w, const char *key, const BenchResult *result, int64_t rate)
{
    json_write_key(w, key);
    if (result->rates)
        json_write_fixed(w, rate, RATE_BITS, RATE_DECIMALS);
    else
        json_write_null(w);
}

static void write_samples(JsonWriter *w, const char *key, const BenchResult *result, size_t count)
{
    json_write_key(w, key);
    json_begin_array(w);
    for (size_t i = 0; result->rates && i < count; i++)
        json_write_fixed(w, result->rates[i], RATE_BITS, RATE_DECIMALS);
    json_end_array(w);
}

static void write_profile(JsonWriter *w, const char *key, const BenchResult *result,
                          const Report *report)
{
    json_write_key(w, key);
    if (result->rates)
        profile_write_json(w, &result->profile, report->plan.repetitions, &report->ceilings);
    else
        json_write_null(w);
}

static void write_json(JsonWriter *w, const Report *report)
{
    const BenchPlan *plan = &report->plan;
    const InstanceInfo *info = report->info;
    const char *const texts[][2] = {
        { "version", ENGINE_VERSION },
        { "model", report->flags->path },
        { "sha256", report->sha256[0] ? report->sha256 : NULL },
        { "cpu", report->cpu },
        { "kernels", info->kernels },
        { "gpu", info->gpu.name },
    };
    const struct {
        const char *key;
        uint64_t value;
    } counts[] = {
        { "threads", info->threads },
        { "gpu_layers", info->gpu.layers },
        { "gpu_weight_bytes", info->gpu.weight_bytes },
        { "batch", info->batch },
        { "n_prompt", plan->prefill },
        { "n_gen", plan->decode },
        { "depth", plan->depth },
        { "parallel", plan->sequences },
        { "repetitions", plan->repetitions },
        { "file_bytes", report->file_bytes },
        { "cache_bytes", info->cache_bytes },
        { "peak_memory_bytes", report->peak_memory },
    };
    json_begin_object(w);
    write_rate(w, "prefill_tps", &report->prefill, report->prefill.statistics.mean);
    write_rate(w, "prefill_stddev", &report->prefill, report->prefill.statistics.deviation);
    write_samples(w, "prefill_samples", &report->prefill, plan->repetitions);
    write_rate(w, "decode_tps", &report->decode, report->decode.statistics.mean);
    write_rate(w, "decode_stddev", &report->decode, report->decode.statistics.deviation);
    write_samples(w, "decode_samples", &report->decode, plan->repetitions);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        json_write_key(w, texts[i][0]);
        if (texts[i][1])
            json_write_cstr(w, texts[i][1]);
        else
            json_write_null(w);
    }
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        json_write_key(w, counts[i].key);
        json_write_u64(w, counts[i].value);
    }
    model_flags_put(w, report->flags);
    json_write_key(w, "load_average");
    json_write_raw(w, str_from_c(report->load));
    if (plan->profile) {
        json_write_key(w, "ceilings");
        ceilings_write_json(w, &report->ceilings);
        write_profile(w, "prefill_profile", &report->prefill, report);
        write_profile(w, "decode_profile", &report->decode, report);
    }
    json_end_object(w);
}

static bool print_json(const Report *report, Arena *mem, Error *err)
{
    Buffer text = buffer_make(mem, SIZE_MAX);
    write_json(&(JsonWriter){ .out = &text }, report);
    if (text.overflow)
        return fail(err, "no room for the report");
    print_out("%.*s\n", STR_ARG(buffer_str(&text)));
    return true;
}

static bool measure(const TextModel *model, Arena *mem, Report *report, Error *err)
{
    report->info = instance_info(model->instance);
    uint64_t untouched = report->info->cache_bytes + report->info->scratch_bytes;
    if (report->plan.profile && !ceilings_check_room(untouched, report->info->allowed_bytes, err))
        return false;
    /* The load from before the run says how busy the machine is with other work. */
    uint32_t load = os_load_average();
    format_text(report->load, sizeof report->load, "%u.%02u", load / 100, load % 100);
    if (!bench_measure(model->instance, &report->plan, mem, &report->prefill, &report->decode, err))
        return false;
    if (instance_gpu_failed(model->instance))
        return fail(err, "the GPU failed, so the figures would be partly the CPU's");
    report->peak_memory = os_peak_memory();
    report->file_bytes = gguf_total_size(model->file);
    cpu_brand(report->cpu);
    const Kernels *kernels;
    return !report->plan.profile ||
           (kernels_select(report->info->kernels, &kernels, err) &&
            ceilings_measure(kernels, instance_pool(model->instance), report->info->allowed_bytes,
                             &report->ceilings, err));
}

static bool hash_file(const TextModel *model, Report *report, Error *err)
{
    uint8_t digest[SHA256_BYTES];
    if (!gguf_sha256(model->file, NULL, digest, err))
        return false;
    format_hex(report->sha256, digest, sizeof digest);
    return true;
}

/* An encoder has only a prefill: of -np texts, each of -p tokens. */
static bool suit_model(const Args *args, const char *path, BenchPlan *plan, Error *err)
{
    Gguf *file;
    if (!gguf_open(path, &file, err))
        return false;
    bool encodes = pooling_of_file(file);
    gguf_close(file);
    if (encodes && !args_given(args, &decode))
        plan->decode = 0;
    return !encodes || (plan->prefill && !plan->decode && !plan->depth) ||
           fail(err, "an encoder has no decode and no cache: give -p, and neither -n nor -d");
}

static bool run(const Args *args, Arena *mem, Error *err)
{
    Report report = { .plan = { .prefill = (size_t)args_integer(args, &prefill),
                                .decode = (size_t)args_integer(args, &decode),
                                .depth = (size_t)args_integer(args, &depth),
                                .sequences = (size_t)args_integer(args, &parallel),
                                .repetitions = (size_t)args_integer(args, &repetitions),
                                .warm_up = !args_given(args, &no_warmup),
                                .profile = args_given(args, &profile) } };
    if (report.plan.prefill == 0 && report.plan.decode == 0)
        return fail(err, "-p and -n are both 0, so there is nothing to measure");
    ModelFlags model_flags;
    if (!model_flags_read(args, mem, &model_flags, err) ||
        !suit_model(args, model_flags.path, &report.plan, err))
        return false;
    if (report.plan.profile && model_flags.gpu.layers)
        return fail(err, "--profile times the CPU's operations, and cannot go with --gpu-layers");
    model_flags.kinds = TAKES_EITHER;
    model_flags.context = bench_context(&report.plan);
    model_flags.sequences = report.plan.sequences;
    report.flags = &model_flags;
    TextModel model;
    if (!open_model(args, &model_flags, mem, &model, err))
        return false;
    bool ok = measure(&model, mem, &report, err) &&
              (args_given(args, &no_hash) || hash_file(&model, &report, err));
    if (ok && args_given(args, &json))
        ok = print_json(&report, mem, err);
    else if (ok)
        print_text(&report);
    close_model(&model);
    return ok;
}

const Command command_bench = {
    .name = "bench",
    .summary = "measure prefill and decode speed",
    .details = "The method is llama-bench's: the forward pass alone, on random tokens, after a\n"
               "warm-up. Each figure is the mean and standard deviation of the runs.\n",
    .flags = flags,
    .run = run,
};
