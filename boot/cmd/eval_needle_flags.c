/* The flags that lay out needles, for eval needle and eval kv. */
#include "boot/cmd/eval.h"
#include "boot/cmd/text_file.h"
#include "rt/str.h"
#include "rt/utf8.h"

const Flag flag_needle_lengths = {
    .names = "--lengths",
    .value_name = "N,N,...",
    .help = "tokens of prompt and answer together (default: from 1024, doubling, up to -c)",
};
const Flag flag_needle_depths = {
    .names = "--depths",
    .value_name = "N,N,...",
    .fallback = "0,25,50,75,100",
    .help = "percent of the text that comes before the needle",
};
const Flag flag_needle_trials = {
    .names = "--trials",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .min = 1,
    .max = NEEDLE_MAX_TRIALS,
    .fallback = "2",
    .help = "needles at each length and depth",
};
const Flag flag_needle_seed = {
    .names = "-s, --seed",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .max = UINT32_MAX,
    .fallback = "0",
    .help = "draws the needles and their texts",
};
const Flag flag_needle_cap = {
    .names = "-n, --n-predict, --predict",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .min = 1,
    .max = NEEDLE_MAX_LENGTH,
    .fallback = "16",
    .help = "the most tokens in a reply",
};

static bool read_steps(const Args *args, const Flag *flag, size_t least, size_t most, Steps *out,
                       Error *err)
{
    Str text = args_str(args, flag), rest = text;
    bool ok = !str_ends_with(text, STR(","));
    out->count = 0;
    do {
        uint64_t value;
        ok = ok && out->count < MAX_STEPS &&
             str_parse_u64(str_trim(str_take_until(&rest, ',')), &value) && value <= most &&
             value >= (out->count ? out->values[out->count - 1] + 1 : least);
        if (ok)
            out->values[out->count++] = (size_t)value;
    } while (ok && rest.len);
    return ok || fail(err,
                      "%s takes up to %d rising numbers from %zu to %zu, with commas "
                      "between, not '%.*s'",
                      flag->names, MAX_STEPS, least, most, STR_ARG(text));
}

/* Without carriage returns, so that a checkout's line endings do not change the prompts. */
static bool read_haystack(const char *path, Arena *mem, Str *out, Error *err)
{
    Str text;
    if (!text_file_read(path, mem, &text, err))
        return false;
    Buffer kept = buffer_make(mem, SIZE_MAX);
    for (text = text_without_mark(text); text.len;)
        buffer_append(&kept, str_take_until(&text, '\r'));
    *out = str_trim(buffer_str(&kept));
    if (kept.overflow)
        return fail(err, "no room for %s", path);
    if (!utf8_is_valid(*out))
        return fail(err, "%s is not UTF-8", path);
    return out->len || fail(err, "%s has no text", path);
}

static bool choose_context(const NeedlePlan *plan, ModelFlags *model, Error *err)
{
    size_t longest = plan->lengths.count ? plan->lengths.values[plan->lengths.count - 1] : 0;
    if (model->context && model->context < longest)
        return fail(err, "a length of %zu does not fit -c %zu", longest, model->context);
    model->context = MAX(model->context, longest);
    return true;
}

bool needle_flags_read(const Args *args, const char *haystack, Arena *mem, ModelFlags *model,
                       NeedlePlan *plan, Error *err)
{
    bool fresh = !plan->depths.count;
    if (fresh || args_given(args, &flag_needle_trials))
        plan->trials = (size_t)args_integer(args, &flag_needle_trials);
    if (fresh || args_given(args, &flag_needle_seed))
        plan->seed = (uint64_t)args_integer(args, &flag_needle_seed);
    if (fresh || args_given(args, &flag_needle_cap))
        plan->token_cap = (size_t)args_integer(args, &flag_needle_cap);
    plan->raw |= args_given(args, &flag_raw);
    if ((fresh || args_given(args, &flag_needle_depths)) &&
        !read_steps(args, &flag_needle_depths, 0, 100, &plan->depths, err))
        return false;
    if (args_given(args, &flag_needle_lengths) &&
        !read_steps(args, &flag_needle_lengths, 1, NEEDLE_MAX_LENGTH, &plan->lengths, err))
        return false;
    return eval_read_chat_flags(args, !plan->raw, mem, &plan->template_arguments, err) &&
           (!haystack || read_haystack(haystack, mem, &plan->haystack, err)) &&
           choose_context(plan, model, err);
}

void needle_flags_default_lengths(NeedlePlan *plan, const ModelFlags *model,
                                  const InstanceInfo *info)
{
    enum { FIRST_LENGTH = 1024 };
    size_t context = model->context ? model->context : MIN(info->context, info->trained_context);
    Steps *lengths = &plan->lengths;
    if (lengths->count)
        return;
    for (size_t length = FIRST_LENGTH; length < context; length *= 2)
        lengths->values[lengths->count++] = length;
    lengths->values[lengths->count++] = context;
}
