#include "boot/cmd/mode_flags.h"

#include "rt/str.h"

const Flag mode_flags[MODE_COUNT] = {
    [MODE_OF(kv_type)] = {
        .names = "--kv-type",
        .value_name = "TYPE",
        .fallback = "i16",
        .choices = "i16|i8|i4",
        .help = "how keys and values are cached; the smaller types change the output",
    },
    [MODE_OF(rolling_window)] = {
        .names = "--rolling-window",
        .kind = FLAG_INTEGER,
        .value_name = "N",
        .max = MAX_POSITIONS,
        .help = "see only N tokens, the first and the latest, in fixed memory",
    },
    [MODE_OF(sink_tokens)] = {
        .names = "--sink-tokens",
        .kind = FLAG_INTEGER,
        .value_name = "N",
        .max = MAX_POSITIONS,
        .help = "the first tokens, which a rolling window keeps (default: 64)",
    },
    [MODE_OF(rope_scaling)] = {
        .names = "--rope-scaling",
        .value_name = "RULE",
        .choices = "none|linear|yarn|llama3|longrope",
        .help = "stretch positions by this rule, in place of the file's",
    },
    [MODE_OF(rope_orig_ctx)] = {
        .names = "--rope-orig-ctx, --yarn-orig-ctx",
        .kind = FLAG_INTEGER,
        .value_name = "N",
        .min = 1,
        .max = UINT32_MAX,
        .help = "the length that yarn or llama3 stretches (default: the file's)",
    },
    [MODE_OF(rope_freq_base)] = {
        .names = "--rope-freq-base",
        .kind = FLAG_DECIMAL,
        .value_name = "X",
        .help = "RoPE's base (default: the file's)",
    },
    [MODE_OF(rope_scale)] = {
        .names = "--rope-scale",
        .kind = FLAG_DECIMAL,
        .value_name = "X",
        .help = "how many times linear, yarn or llama3 stretches",
    },
    [MODE_OF(rope_attn_factor)] = {
        .names = "--rope-attn-factor",
        .kind = FLAG_DECIMAL,
        .value_name = "X",
        .help = "replaces yarn's or longrope's gain of queries and keys",
    },
    [MODE_OF(yarn_beta_fast)] = {
        .names = "--yarn-beta-fast",
        .kind = FLAG_DECIMAL,
        .value_name = "X",
        .help = "yarn leaves pairs that make more turns alone (default: 32)",
    },
    [MODE_OF(yarn_beta_slow)] = {
        .names = "--yarn-beta-slow",
        .kind = FLAG_DECIMAL,
        .value_name = "X",
        .help = "yarn fully stretches pairs that make fewer (default: 1)",
    },
    [MODE_OF(rope_low_freq_factor)] = {
        .names = "--rope-low-freq-factor",
        .kind = FLAG_DECIMAL,
        .value_name = "X",
        .help = "llama3 fully stretches pairs that make fewer turns (default: 1)",
    },
    [MODE_OF(rope_high_freq_factor)] = {
        .names = "--rope-high-freq-factor",
        .kind = FLAG_DECIMAL,
        .value_name = "X",
        .help = "llama3 leaves pairs that make more alone (default: 4)",
    },
};

bool mode_flags_read(const Args *args, ModelModes *out, Error *err)
{
    *out = (ModelModes){ 0 };
    for (size_t mode = 0; mode < MODE_COUNT; mode++) {
        const Flag *flag = &mode_flags[mode];
        if (args_given(args, flag) && !mode_set(out, mode, args_str(args, flag), err))
            return fail(err, "%s %s", flag->names, err->text);
    }
    bool has_sinks = args_given(args, &mode_flags[MODE_OF(sink_tokens)]);
    if (has_sinks && !out->rolling_window) /* even 0, which modes_check cannot see */
        return fail(err, "--sink-tokens needs --rolling-window");
    if (out->rolling_window && !has_sinks)
        out->sink_tokens = TILE_KEYS;
    return modes_check(out, err);
}
