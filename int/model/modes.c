#include "int/model/modes.h"

#include "rt/fixed/ieee.h"
#include "rt/format.h"
#include "rt/json_put.h"
#include "rt/str.h"

typedef enum { MODE_WORD, MODE_COUNTED, MODE_TILES, MODE_F32 } ModeKind;

typedef struct {
    const char *name;
    ModeKind kind;
    int64_t least, most;      /* of an F32, their logarithms */
    const char *const *words; /* by their value, from least to most */
} ModeField;

static const char *const kv_types[] = { [KV_I16] = "i16", [KV_I8] = "i8", [KV_I4] = "i4" };
static const char *const rope_rules[] = {
    [ROPE_NONE] = "none",     [ROPE_LINEAR] = "linear", [ROPE_YARN] = "yarn",
    [ROPE_LLAMA3] = "llama3", [ROPE_LONG] = "longrope",
};

#define FIELD(member, ...) [MODE_OF(member)] = { #member, __VA_ARGS__ }

static const ModeField fields[MODE_COUNT] = {
    FIELD(kv_type, MODE_WORD, KV_I16, KV_I4, kv_types),
    FIELD(rolling_window, MODE_TILES, TILE_KEYS, MAX_POSITIONS, NULL),
    FIELD(sink_tokens, MODE_TILES, 0, MAX_POSITIONS, NULL),
    FIELD(rope_scaling, MODE_WORD, ROPE_NONE, ROPE_LONG, rope_rules),
    FIELD(rope_orig_ctx, MODE_COUNTED, 1, UINT32_MAX, NULL),
    FIELD(rope_freq_base, MODE_F32, 0, 40, NULL),
    FIELD(rope_scale, MODE_F32, 0, 20, NULL),
    FIELD(rope_attn_factor, MODE_F32, -1, 1, NULL),
    FIELD(yarn_beta_fast, MODE_F32, 0, 20, NULL),
    FIELD(yarn_beta_slow, MODE_F32, 0, 20, NULL),
    FIELD(rope_low_freq_factor, MODE_F32, -4, 20, NULL),
    FIELD(rope_high_freq_factor, MODE_F32, -4, 20, NULL),
};

const char *mode_name(size_t mode)
{
    return fields[mode].name;
}

DecimalText mode_text(const ModelModes *modes, size_t mode)
{
    const ModeField *field = &fields[mode];
    DecimalText out = { 0 };
    uint32_t value;
    memcpy(&value, (const uint8_t *)modes + mode * sizeof value, sizeof value);
    if (!value)
        return out;
    if (field->kind != MODE_WORD)
        return field->kind == MODE_F32 ? decimal_from_f32(value) : decimal_from_fixed(value, 0, 0);
    out.len = format_text(out.text, sizeof out.text, "%s", field->words[value]);
    return out;
}

void modes_put(JsonWriter *w, const ModelModes *modes)
{
    for (size_t mode = 0; mode < MODE_COUNT; mode++) {
        DecimalText value = mode_text(modes, mode);
        if (value.len)
            put_text(w, mode_name(mode), value.text);
    }
}

static bool parse_word(const ModeField *field, Str text, uint32_t *out, Error *err)
{
    char all[64] = "";
    size_t used = 0;
    for (*out = (uint32_t)field->least; *out <= field->most; ++*out) {
        if (str_equal_c(text, field->words[*out]))
            return true;
        used += format_text(all + used, sizeof all - used, "%s%s", used ? ", " : "",
                            field->words[*out]);
    }
    return fail(err, "must be one of %s", all);
}

static bool parse_count(const ModeField *field, Str text, uint32_t *out, Error *err)
{
    int64_t count = 0;
    bool tiles = field->kind == MODE_TILES;
    if (decimal_to_i64(text, &count) != DECIMAL_OK || count < field->least || count > field->most ||
        (tiles && count % TILE_KEYS))
        return fail(err, "must be a %s from %lld to %lld", tiles ? "multiple of 64" : "number",
                    (long long)field->least, (long long)field->most);
    *out = (uint32_t)count;
    return true;
}

/* Positive patterns order as their values do, and a negative one is larger than any. */
static bool parse_f32(const ModeField *field, Str text, uint32_t *out, Error *err)
{
    uint32_t least = ieee_encode(IEEE_F32, 1, (int32_t)field->least);
    uint32_t most = ieee_encode(IEEE_F32, 1, (int32_t)field->most);
    return (decimal_to_f32(text, out) == DECIMAL_OK && *out >= least && *out <= most) ||
           fail(err, "must be from %s to %llu", decimal_from_f32(least).text, 1ull << field->most);
}

bool mode_set(ModelModes *modes, size_t mode, Str text, Error *err)
{
    const ModeField *field = &fields[mode];
    uint32_t value = 0;
    if (!(field->kind == MODE_WORD  ? parse_word
          : field->kind == MODE_F32 ? parse_f32
                                    : parse_count)(field, text, &value, err))
        return false;
    memcpy((uint8_t *)modes + mode * sizeof value, &value, sizeof value);
    return true;
}

static bool check_rope(const ModelModes *modes, Error *err)
{
    uint32_t rule = modes->rope_scaling;
    bool yarn = rule == ROPE_YARN, llama3 = rule == ROPE_LLAMA3;
    bool scales = rule == ROPE_LINEAR || yarn || llama3;
    const struct {
        uint32_t value;
        bool used;
        const char *flag, *rules;
    } parameters[] = {
        { modes->rope_scale, scales, "--rope-scale", "linear, yarn or llama3" },
        { modes->rope_orig_ctx, yarn || llama3, "--rope-orig-ctx", "yarn or llama3" },
        { modes->rope_attn_factor, yarn || rule == ROPE_LONG, "--rope-attn-factor",
          "yarn or longrope" },
        { modes->yarn_beta_fast, yarn, "--yarn-beta-fast", "yarn" },
        { modes->yarn_beta_slow, yarn, "--yarn-beta-slow", "yarn" },
        { modes->rope_low_freq_factor, llama3, "--rope-low-freq-factor", "llama3" },
        { modes->rope_high_freq_factor, llama3, "--rope-high-freq-factor", "llama3" },
    };
    for (size_t i = 0; i < COUNT_OF(parameters); i++)
        if (parameters[i].value && !parameters[i].used)
            return fail(err, "%s needs --rope-scaling %s", parameters[i].flag, parameters[i].rules);
    return !scales || modes->rope_scale ||
           fail(err, "--rope-scaling %s needs --rope-scale", rope_rules[rule]);
}

bool modes_check(const ModelModes *modes, Error *err)
{
    if (modes->sink_tokens && !modes->rolling_window)
        return fail(err, "--sink-tokens needs --rolling-window");
    if (modes->rolling_window && modes->rolling_window <= modes->sink_tokens)
        return fail(err, "--rolling-window must be more than the %u --sink-tokens",
                    modes->sink_tokens);
    return check_rope(modes, err);
}
