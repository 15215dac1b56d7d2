#include "boot/cmd/mode_flags.h"

#include "rt/str.h"

const Flag mode_flags[MODE_COUNT] = {
    [MODE_OF(kv_type)] = { "--kv-type", FLAG_TEXT, "TYPE",
                           "how keys and values are cached; the smaller types change the output",
                           .fallback = "i16", .choices = "i16|i8|i4" },
    [MODE_OF(rolling_window)] = { "--rolling-window", FLAG_INTEGER, "N",
                                  "see only N tokens, the first and the latest, in fixed memory",
                                  .max = MAX_POSITIONS },
    [MODE_OF(sink_tokens)] = { "--sink-tokens", FLAG_INTEGER, "N",
                               "the first tokens, which a rolling window keeps (default: 64)",
                               .max = MAX_POSITIONS },
    [MODE_OF(rope_scaling)] = { "--rope-scaling", FLAG_TEXT, "RULE",
                                "stretch positions by this rule, in place of the file's",
                                .choices = "none|linear|yarn|llama3|longrope" },
    [MODE_OF(rope_orig_ctx)] = { "--rope-orig-ctx, --yarn-orig-ctx", FLAG_INTEGER, "N",
                                 "the length that yarn or llama3 stretches (default: the file's)",
                                 .min = 1, .max = UINT32_MAX },
    [MODE_OF(rope_freq_base)] = { "--rope-freq-base", FLAG_DECIMAL, "X",
                                  "RoPE's base (default: the file's)" },
    [MODE_OF(rope_scale)] = { "--rope-scale", FLAG_DECIMAL, "X",
                              "how many times linear, yarn or llama3 stretches" },
    [MODE_OF(rope_attn_factor)] = { "--rope-attn-factor", FLAG_DECIMAL, "X",
                                    "replaces yarn's or longrope's gain of queries and keys" },
    [MODE_OF(yarn_beta_fast)] = { "--yarn-beta-fast", FLAG_DECIMAL, "X",
                                  "yarn leaves pairs that make more turns alone (default: 32)" },
    [MODE_OF(yarn_beta_slow)] = { "--yarn-beta-slow", FLAG_DECIMAL, "X",
                                  "yarn fully stretches pairs that make fewer (default: 1)" },
    [MODE_OF(rope_low_freq_factor)] = { "--rope-low-freq-factor", FLAG_DECIMAL, "X",
                                        "llama3 fully stretches pairs that make fewer turns "
                                        "(default: 1)" },
    [MODE_OF(rope_high_freq_factor)] = { "--rope-high-freq-factor", FLAG_DECIMAL, "X",
                                         "llama3 leaves pairs that make more alone (default: 4)" },
};

bool mode_flags_read(const Args *args, ModelModes *out, Error *err)
{
    *out = (ModelModes){ 0 };
    for (size_t mode = 0; mode < MODE_COUNT; mode++) {
        const Flag *flag = &mode_flags[mode];
        if (args_given(args, flag) && !mode_set(out, mode, args_str(args, flag), err))
            return fail(err, "%s %s", flag->names, err->text);
    }
    if (out->rolling_window && !args_given(args, &mode_flags[MODE_OF(sink_tokens)]))
        out->sink_tokens = TILE_KEYS;
    return modes_check(out, err);
}
