/* The engine's operations against the vectors of docs/conformance.md, which the second
 * implementation computes. */
#include <stdio.h>

#include "gguf/writer.h"
#include "int/audit/digest.h"
#include "int/decode/sampler.h"
#include "int/model/conditioning.h"
#include "int/model/delta.h"
#include "int/model/linear.h"
#include "int/model/rope.h"
#include "int/model/routing.h"
#include "kernels/scalar/attention.h"
#include "kernels/sets.h"
#include "rt/fixed/exp2.h"
#include "rt/fixed/ieee.h"
#include "rt/fixed/logistic.h"
#include "rt/fixed/precise.h"
#include "rt/format.h"
#include "rt/str.h"
#include "tests/harness.h"
#include "tests/kernels/inputs.h"

enum { MAX_FIELD_LENGTH = 1 << 14 };

typedef struct {
    Str title, lines;
    const Kernels *kernels;
    size_t checked_outputs;
} Case;

typedef struct {
    int64_t *at;
    size_t count;
} Numbers;

static Str field(const Case *c, const char *direction, const char *name)
{
    for (Str rest = c->lines; rest.len;) {
        Str line = str_take_until(&rest, '\n');
        if (str_equal_c(str_take_until(&line, ' '), direction) &&
            str_equal_c(str_take_until(&line, ' '), name))
            return line;
    }
    test_fail(__FILE__, __LINE__, "%.*s: no field '%s %s'", STR_ARG(c->title), direction, name);
}

/* A number from 2^63 up keeps its bits. */
static Numbers parse_numbers(Str text)
{
    static int64_t parsed[MAX_FIELD_LENGTH];
    size_t count = 0;
    while (text.len) {
        Str word = str_take_until(&text, ' ');
        Str digits = str_take_until(&word, '*');
        bool negative = str_take_prefix(&digits, STR("-"));
        uint64_t size, repeats = 1;
        CHECK(str_parse_u64(digits, &size) && (!word.len || str_parse_u64(word, &repeats)));
        CHECK(repeats <= MAX_FIELD_LENGTH - count);
        for (; repeats; repeats--)
            parsed[count++] = (int64_t)(negative ? 0 - size : size);
    }
    Numbers numbers = { count ? test_alloc(count * sizeof *parsed) : NULL, count };
    copy_bytes(numbers.at, parsed, count * sizeof *parsed);
    return numbers;
}

static Numbers input(const Case *c, const char *name)
{
    return parse_numbers(field(c, "in", name));
}

static int64_t number(const Case *c, const char *name)
{
    Numbers numbers = input(c, name);
    CHECK_EQ(numbers.count, 1);
    return numbers.at[0];
}

/* NULL if there are none. */
static int32_t *as_int32(Numbers numbers)
{
    int32_t *out = numbers.count ? test_alloc(numbers.count * sizeof *out) : NULL;
    for (size_t i = 0; i < numbers.count; i++)
        out[i] = (int32_t)numbers.at[i];
    return out;
}

static uint8_t *parse_hex(Str text)
{
    uint8_t *bytes = test_alloc(text.len / 2);
    CHECK(str_parse_hex_bytes(text, bytes, text.len / 2));
    return bytes;
}

static void expect(Case *c, const char *name, const int64_t *actual, size_t count)
{
    Numbers expected = parse_numbers(field(c, "out", name));
    CHECK_MSG(count == expected.count, "%.*s: %zu of %s, not %zu", STR_ARG(c->title), count, name,
              expected.count);
    for (size_t i = 0; i < count; i++)
        CHECK_MSG(actual[i] == expected.at[i], "%.*s, with %s: %s[%zu] is %lld, not %lld",
                  STR_ARG(c->title), c->kernels->name, name, i, (long long)actual[i],
                  (long long)expected.at[i]);
    c->checked_outputs++;
}

static void expect_one(Case *c, const char *name, int64_t actual)
{
    expect(c, name, &actual, 1);
}

static void check_file(const char *name, void (*check)(Case *), const Kernels *kernels)
{
    char path[64];
    snprintf(path, sizeof path, "tests/second/vectors/%s.txt", name);
    for (Str rest = test_read_file(path); rest.len;) {
        Case c = { .title = str_take_until(&rest, '\n'), .lines = rest, .kernels = kernels };
        size_t outputs = 0;
        for (Str line; (line = str_take_until(&rest, '\n')).len;)
            outputs += str_starts_with(line, STR("out "));
        c.lines.len -= rest.len;
        check(&c);
        CHECK_MSG(c.checked_outputs == outputs, "%.*s: an output is not checked", STR_ARG(c.title));
    }
}

static void check_each_set(const char *name, void (*check)(Case *))
{
    check_file(name, check, &kernels_scalar);
    for (size_t i = 0; i < vector_set_count; i++) {
        if (cpu_has(vector_sets[i].feature))
            check_file(name, check, vector_sets[i].kernels);
    }
}

static Numbers fixed_from_f32(Numbers patterns, int fraction_bits)
{
    for (size_t i = 0; i < patterns.count; i++)
        patterns.at[i] =
            ieee_to_fixed(IEEE_F32, (uint32_t)patterns.at[i], fraction_bits, INT64_MAX);
    return patterns;
}

static Matrix packed_row(const Case *c)
{
    GgufType type = (GgufType)number(c, "type");
    Matrix matrix = matrix_plan(type, 1, (size_t)number(c, "columns"),
                                number(c, "table") ? WEIGHTS_WIDE : WEIGHTS_NARROW);
    matrix_attach(&matrix, test_alloc(matrix_bytes(&matrix)));
    CHECK_EQ(matrix_pack_rows(&matrix, type, 0, 1, parse_hex(field(c, "in", "row"))), 1);
    return matrix;
}

static void check_look_up(Case *c)
{
    Matrix matrix = packed_row(c);
    Value *y = test_alloc(matrix.columns * sizeof *y);
    matrix_read_row(&matrix, 0, y);
    expect_one(c, "h", matrix.row_shifts[0]);
    expect(c, "y", y, matrix.columns);
}

static void check_product(Case *c)
{
    Matrix matrix = packed_row(c);
    Operand operand = input_operand(1, matrix.columns);
    StripValues y;
    c->kernels->quantize(input(c, "x").at, &operand, 0);
    c->kernels->product(&matrix, 0, &operand, &y);
    Numbers bias = fixed_from_f32(input(c, "bias"), VALUE_FRACTION_BITS);
    if (bias.count)
        c->kernels->add(y.row, bias.at, 1);
    expect_one(c, "h", matrix.row_shifts[0]);
    expect_one(c, "low", operand.lowest_steps[0]);
    expect(c, "y", y.row, 1);
}

static Norm norm_with_gains(Numbers patterns)
{
    int above = 0;
    for (size_t i = 0; i < patterns.count; i++) {
        Dyadic gain = ieee_decode(IEEE_F32, (uint32_t)patterns.at[i]);
        above = MAX(above, bit_length(magnitude(gain.mantissa)) + gain.exponent);
    }
    return (Norm){ .width = patterns.count,
                   .gain = as_int32(fixed_from_f32(patterns, GAIN_BITS - above)),
                   .gain_fraction_bits = GAIN_BITS - above };
}

static void check_norm(Case *c)
{
    Norm norm = norm_with_gains(input(c, "gain"));
    norm.centred = number(c, "centred");
    norm.epsilon_q56 = (uint64_t)fixed_from_f32(input(c, "epsilon"), 56).at[0];
    norm.bias = fixed_from_f32(input(c, "bias"), VALUE_FRACTION_BITS).at;
    Numbers x = input(c, "x");
    c->kernels->norm(&norm, x.at, x.at);
    expect(c, "y", x.at, x.count);
}

static void check_exp(Case *c)
{
    Numbers t = input(c, "t");
    for (size_t i = 0; i < t.count; i++)
        t.at[i] = exp2_neg_q30((uint32_t)t.at[i]);
    expect(c, "y", t.at, t.count);
}

static Numbers activated(const Case *c, Activation activation)
{
    Numbers x = input(c, "x");
    c->kernels->activate(activation, x.at, x.count);
    return x;
}

static void check_activation(Case *c)
{
    size_t count = input(c, "x").count;
    expect(c, "silu", activated(c, ACTIVATION_SILU).at, count);
    expect(c, "gelu", activated(c, ACTIVATION_GELU).at, count);
    expect(c, "erf_gelu", activated(c, ACTIVATION_GELU_ERF).at, count);
    expect(c, "swish", activated(c, ACTIVATION_CLAMPED_SWISH).at, count);
}

static void check_gate(Case *c)
{
    Numbers x = activated(c, ACTIVATION_SILU);
    c->kernels->multiply(x.at, input(c, "up").at, x.count);
    expect(c, "y", x.at, x.count);
}

static void check_clamped_gate(Case *c)
{
    Numbers x = activated(c, ACTIVATION_CLAMPED_SWISH), up = input(c, "up");
    c->kernels->activate(ACTIVATION_SWIGLU_FACTOR, up.at, up.count);
    c->kernels->multiply(x.at, up.at, x.count);
    expect(c, "y", x.at, x.count);
}

static void check_scale(Case *c)
{
    Numbers x = input(c, "x");
    scale_values(c->kernels, x.at, x.count, number(c, "value"));
    expect(c, "y", x.at, x.count);
}

static void check_routing(Case *c)
{
    Numbers scores = input(c, "scores");
    ModelSpec spec = { .experts = scores.count,
                       .chosen_experts = (size_t)number(c, "used"),
                       .weights_among_chosen = number(c, "over_chosen") };
    Route routes[MAX_CHOSEN_EXPERTS];
    routes_choose(&spec, scores.at, routes);
    int64_t experts[MAX_CHOSEN_EXPERTS], weights[MAX_CHOSEN_EXPERTS];
    for (size_t i = 0; i < spec.chosen_experts; i++) {
        experts[i] = routes[i].expert;
        weights[i] = routes[i].weight;
    }
    expect(c, "experts", experts, spec.chosen_experts);
    expect(c, "weights", weights, spec.chosen_experts);
}

static void check_shared_weight(Case *c)
{
    Numbers z = input(c, "z");
    for (size_t i = 0; i < z.count; i++)
        z.at[i] = route_shared_weight(z.at[i]);
    expect(c, "weight", z.at, z.count);
}

static void check_logarithm(Case *c)
{
    Numbers x = input(c, "x"), t = input(c, "t");
    for (size_t i = 0; i < x.count; i++)
        x.at[i] = log2_q56((uint64_t)x.at[i]);
    for (size_t i = 0; i < t.count; i++)
        t.at[i] = (int64_t)exp2_neg_q62((uint64_t)t.at[i]);
    expect(c, "log56", x.at, x.count);
    expect(c, "exp62", t.at, t.count);
}

static Rope planned_rope(ModelSpec *spec, const uint32_t *factors)
{
    static const Architecture halves = { .positions = POSITIONS_ROTATE_HALVES };
    spec->architecture = &halves;
    Rope rope;
    Error err;
    CHECK_OK(rope_plan(spec, &spec->rope, factors, &rope, &err), err);
    return rope;
}

static void expect_turns(Case *c, const char *name, const PairTurns *turns, size_t head_size)
{
    int64_t in_turn[MAX_HEAD_SIZE];
    for (size_t i = 0; i < head_size; i++)
        in_turn[i] = i % 2 ? turns->sine[i / 2] : turns->cosine[i / 2];
    expect(c, name, in_turn, head_size);
}

static void check_rotation(Case *c)
{
    ModelSpec spec = { .head_size = (size_t)number(c, "d"), .rotated = 2 * (size_t)number(c, "n") };
    CHECK(log2_of_f32((uint32_t)number(c, "base"), 0, 40, &spec.rope.log2_base_q56));
    CHECK(log2_of_f32((uint32_t)number(c, "scale"), -1, 20, &spec.rope.log2_scale_q56));
    Rope rope = planned_rope(&spec, (const uint32_t *)as_int32(input(c, "factor")));
    RopeTurns turns;
    rope_turns(&rope, spec.head_size, (uint32_t)number(c, "position"), &turns);
    expect(c, "F", (const int64_t *)rope.frequency, spec.head_size / 2);
    expect_turns(c, "key", &turns.key, spec.head_size);
    expect_turns(c, "query", &turns.query, spec.head_size);
}

/* The ramp is worked out as the keys are read, so this writes a file of them. */
static Gguf *yarn_metadata(const Case *c)
{
    const char *architecture = number(c, "between") ? "gpt-oss" : "llama";
    const struct {
        const char *suffix;
        GgufValueType type;
        int64_t bits;
    } keys[] = {
        { "block_count", GGUF_VALUE_U32, 1 },
        { "feed_forward_length", GGUF_VALUE_U32, 1 },
        { "expert_count", GGUF_VALUE_U32, 1 },
        { "expert_used_count", GGUF_VALUE_U32, 1 },
        { "attention.head_count", GGUF_VALUE_U32, 1 },
        { "attention.layer_norm_rms_epsilon", GGUF_VALUE_F32, 0 },
        { "embedding_length", GGUF_VALUE_U32, number(c, "d") },
        { "context_length", GGUF_VALUE_U32, number(c, "L") },
        { "rope.dimension_count", GGUF_VALUE_U32, 2 * number(c, "n") },
        { "rope.freq_base", GGUF_VALUE_F32, number(c, "base") },
        { "rope.scaling.factor", GGUF_VALUE_F32, number(c, "scale") },
        { "rope.scaling.yarn_beta_fast", GGUF_VALUE_F32, input(c, "betas").at[0] },
        { "rope.scaling.yarn_beta_slow", GGUF_VALUE_F32, input(c, "betas").at[1] },
    };
    GgufWriter *writer;
    Error err;
    char key[64];
    CHECK_OK(gguf_writer_create(&writer, &err), err);
    gguf_put_string(writer, "general.architecture", str_from_c(architecture));
    format_text(key, sizeof key, "%s.rope.scaling.type", architecture);
    gguf_put_string(writer, key, STR("yarn"));
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        format_text(key, sizeof key, "%s.%s", architecture, keys[i].suffix);
        gguf_put_scalar(writer, key, keys[i].type, (uint64_t)keys[i].bits);
    }
    Buffer file = buffer_make(test_arena(), SIZE_MAX);
    Gguf *gguf;
    CHECK_OK(gguf_writer_start_buffer(writer, &file, &err) && gguf_writer_finish(writer, &err),
             err);
    gguf_writer_destroy(writer);
    CHECK_OK(gguf_open_memory(buffer_str(&file), &gguf, &err), err);
    return gguf;
}

static void check_yarn(Case *c)
{
    Gguf *gguf = yarn_metadata(c);
    ModelSpec spec;
    Error err;
    CHECK_OK(spec_read(gguf, (ModelModes){ 0 }, &spec, &err), err);
    gguf_close(gguf);
    Rope rope = planned_rope(&spec, NULL);
    int64_t scales[MAX_HEAD_SIZE / 2];
    for (size_t i = 0; i < spec.head_size / 2; i++)
        scales[i] = rope.query_scale_q30[i];
    expect(c, "F", (const int64_t *)rope.frequency, spec.head_size / 2);
    expect(c, "Z", scales, spec.head_size / 2);
    expect_one(c, "gain", spec.rope.gain);
}

/* In a layer with one KV head, of one pair. */
static void check_conditioning(Case *c)
{
    Architecture architecture = { .head_norms = number(c, "head_norms") };
    Model model = { .spec = { &architecture, .head_size = 2, .rotated = 2 },
                    .rope = { .order = { 0, 1 }, .frequency = { (uint64_t)number(c, "F") } } };
    Numbers key = input(c, "key"), query = input(c, "query");
    Layer layer = { .spec = { .heads = query.count / 2, .kv_heads = 1 }, .rope = &model.rope };
    if (architecture.head_norms) {
        layer.key_norm = norm_with_gains(key);
        layer.query_norm = norm_with_gains(query);
    } else {
        layer.key.bias = key.at;
        layer.query.bias = query.at;
    }
    Error err;
    condition_heads(&(Tensors){ .mem = test_arena(), .model = &model, .err = &err }, &layer);
    const Anchor *anchor = layer.conditioning->anchor;
    expect(c, "anchor", (int64_t[]){ anchor ? anchor->codes[0] : 0, anchor ? anchor->codes[1] : 0 },
           2);
    expect_one(c, "anchor_step", anchor ? anchor->step : 0);
    expect_one(c, "balance", layer.conditioning->query_balance[0]);
    CHECK_EQ(layer.conditioning->key_balance[0], -layer.conditioning->query_balance[0]);
}

static void check_key_head(Case *c)
{
    Numbers x = input(c, "x"), offset = input(c, "offset"), balance = input(c, "balance");
    ModelSpec spec = { .head_size = x.count, .rotated = 2 * (size_t)number(c, "apart") };
    Rope rope = planned_rope(&spec, NULL);
    Value ordered_offset[MAX_HEAD_SIZE];
    int8_t left_shift[MAX_HEAD_SIZE / 2];
    for (size_t i = 0; i < offset.count; i++)
        ordered_offset[i] = offset.at[rope.order[i]];
    for (size_t i = 0; i < balance.count / 2; i++)
        left_shift[i] = (int8_t)-balance.at[rope.order[i]];
    HeadTransform transform = { x.count,
                                rope.order,
                                as_int32(input(c, "cos")),
                                as_int32(input(c, "sin")),
                                offset.count ? ordered_offset : NULL,
                                balance.count ? left_shift : NULL };
    int16_t codes[MAX_HEAD_SIZE];
    expect_one(c, "step", c->kernels->encode_head(&transform, x.at, codes));
    for (size_t i = 0; i < x.count; i++)
        x.at[rope.order[i]] = codes[i];
    expect(c, "code", x.at, x.count);
}

static void check_value_head(Case *c)
{
    static const int16_t key[MAX_HEAD_SIZE];
    Numbers x = input(c, "x");
    KvTile *tile = test_alloc(kv_tile_bytes(x.count, KV_I16));
    c->kernels->store_head(tile, 0, x.count, KV_I16, key, 0, x.at);
    for (size_t i = 0; i < x.count; i++)
        x.at[i] = tile->codes[value_index(padded_head_size(x.count), 0, lane_of(i))];
    expect_one(c, "step", tile->value_steps[0]);
    expect(c, "code", x.at, x.count);
}

static void check_attention(Case *c)
{
    Numbers query = input(c, "query"), repeats = input(c, "repeats");
    Numbers keys = input(c, "keys"), key_steps = input(c, "key_steps");
    Numbers values = input(c, "values"), value_steps = input(c, "value_steps");
    size_t size = query.count, padded = padded_head_size(size), visible = 0;
    for (size_t j = 0; j < repeats.count; j++)
        visible += (size_t)repeats.at[j];

    Attention attention = input_attention(size, visible);
    for (size_t j = 0, position = 0; j < repeats.count; j++) {
        for (int64_t left = repeats.at[j]; left; left--, position++) {
            KvTile *tile = (void *)(attention.pages[position / TILE_KEYS] + attention.tile_offset);
            size_t slot = position % TILE_KEYS;
            tile->key_steps[slot] = (uint8_t)key_steps.at[j];
            tile->value_steps[slot] = (uint8_t)value_steps.at[j];
            for (size_t i = 0; i < padded; i++) {
                tile->codes[key_index(slot, i)] = (int16_t)(i < size ? keys.at[j * size + i] : 0);
                tile->codes[value_index(padded, slot, lane_of(i))] =
                    (int16_t)(i < size ? values.at[j * size + i] : 0);
            }
        }
    }
    int16_t codes[MAX_HEAD_SIZE] = { 0 };
    for (size_t i = 0; i < size; i++)
        codes[i] = (int16_t)query.at[i];
    Value *y = test_alloc(size * sizeof *y);
    size_t window = (size_t)number(c, "window");
    size_t first = window ? visible - MIN(visible, window) : 0, passed = first % TILE_KEYS;
    Numbers sink = input(c, "sink");
    if (sink.count)
        sink.at[0] = (int64_t)(((Int128)sink.at[0] * LOG2E_Q30 + (INT64_C(1) << 38)) >> 39);
    attention.pages += first / TILE_KEYS;
    attention.queries[attention.count++] = (Query){ codes,
                                                    (int32_t)number(c, "query_step"),
                                                    (uint32_t)(visible - first + passed),
                                                    y,
                                                    (uint32_t)passed,
                                                    .sink_q19 = sink.at };
    c->kernels->attend(&attention);
    expect(c, "y", y, size);
}

static void check_small_head(Case *c)
{
    Numbers key = input(c, "key"), value = input(c, "value"), query = input(c, "query");
    size_t size = key.count, padded = padded_head_size(size);
    KvType type = number(c, "bits") == 8 ? KV_I8 : KV_I4;
    int16_t key_codes[MAX_HEAD_SIZE] = { 0 }, codes[MAX_HEAD_SIZE] = { 0 };
    for (size_t i = 0; i < size; i++) {
        key_codes[i] = (int16_t)key.at[i];
        codes[i] = (int16_t)query.at[i];
    }
    Attention attention = input_attention_of(type, size, 2);
    KvTile *tile = (void *)(attention.pages[0] + attention.tile_offset);
    c->kernels->store_head(tile, 1, size, type, key_codes, 0, value.at);
    query_codes(&attention, &(Query){ .codes = codes }, 0, key_codes);
    int64_t out[3][MAX_HEAD_SIZE];
    for (size_t i = 0; i < padded; i++) {
        out[0][i] = kv_code(tile, padded, type, TILE_PART_KEYS, 1, i);
        out[1][i] = kv_code(tile, padded, type, TILE_PART_VALUES, 1, lane_of(i));
        out[2][i] = key_codes[i];
    }
    expect(c, "key_code", out[0], padded);
    expect_one(c, "key_step", tile->key_steps[1]);
    expect(c, "value_code", out[1], size);
    expect_one(c, "value_step", tile->value_steps[1]);
    expect(c, "query_code", out[2], padded);
}

/* Of one pair. */
static void check_anchor(Case *c)
{
    Numbers codes = input(c, "anchor");
    Anchor *anchor = test_alloc(sizeof *anchor + 2 * sizeof(int16_t));
    anchor->step = (int32_t)number(c, "anchor_step");
    for (size_t i = 0; i < 2; i++)
        anchor->codes[i] = (int16_t)codes.at[i];
    const int32_t *turn = as_int32(input(c, "turn"));
    Value offset[2];
    anchor_offsets(anchor, 2, turn, offset);
    expect(c, "offset", offset, 2);
    int32_t moments[2];
    HeadTransform identity = identity_transform(2);
    int step = anchor_query(anchor, &identity, input(c, "query").at, moments);
    expect(c, "moments", (int64_t[]){ moments[0], moments[1] }, 2);
    expect_one(c, "moment_step", step);
    Query query = { .moments = moments, .anchor_step = step - (int32_t)number(c, "query_step") };
    Softmax softmax = softmax_of(&query, (LargestSteps){ .key = (uint8_t)number(c, "key_step") });
    expect_one(c, "term",
               tile_score(&(Attention){ .head_size = 2, .tile_turns = turn }, &query, &softmax, 0));
}

static void check_decay(Case *c)
{
    Numbers rates = input(c, "z"), decays = input(c, "z");
    for (size_t i = 0; i < rates.count; i++) {
        rates.at[i] = logistic_q28(rates.at[i]);
        decays.at[i] = delta_decay(decays.at[i], number(c, "A"));
    }
    expect(c, "logistic", rates.at, rates.count);
    expect(c, "decay", decays.at, decays.count);
}

static void check_state(Case *c)
{
    Numbers q = input(c, "q"), k = input(c, "k"), v = input(c, "v");
    Numbers rate = input(c, "rate"), decay = input(c, "decay");
    size_t size = q.count / rate.count;
    DeltaBlock *block = test_alloc(delta_block_bytes(size));
    memset(block, 0, delta_block_bytes(size));
    Value *o = test_alloc(v.count * sizeof *o), *steps = test_alloc(rate.count * sizeof *steps);
    for (size_t t = 0; t < rate.count; t++) {
        DeltaToken token = { size, as_int32(q) + t * size, as_int32(k) + t * size,
                             (int32_t)decay.at[t], (int32_t)rate.at[t] };
        c->kernels->delta_step(block, &token, v.at + t * BLOCK_COLUMNS, o + t * BLOCK_COLUMNS);
        steps[t] = block->step;
    }
    expect(c, "o", o, v.count);
    expect(c, "e", steps, rate.count);
}

static void check_logit(Case *c)
{
    Numbers y = input(c, "y");
    for (size_t i = 0; i < y.count; i++)
        y.at[i] = rescale(y.at[i], VALUE_FRACTION_BITS - LOGIT_FRACTION_BITS, INT32_MAX);
    expect(c, "logit", y.at, y.count);
}

static void check_decimal(Case *c)
{
    LogitBias entry;
    Error err;
    CHECK_OK(logit_bias_parse("a bias", STR("0"), field(c, "in", "text"), &entry, &err), err);
    expect_one(c, "value", entry.bias);
}

static Sampler *plain_sampler(size_t vocab)
{
    Sampler *sampler = sampler_create(test_alloc(vocab), vocab, test_arena());
    CHECK(sampler);
    return sampler;
}

static SamplerRules rules_of(const Case *c)
{
    Numbers biases = input(c, "logit_bias"), banned = input(c, "banned");
    LogitBias *entries = test_alloc((biases.count / 2 + banned.count) * sizeof *entries);
    size_t count = 0;
    for (size_t i = 0; i < biases.count; i += 2)
        entries[count++] = (LogitBias){ (int32_t)biases.at[i], biases.at[i + 1] };
    for (size_t i = 0; i < banned.count; i++)
        entries[count++] = (LogitBias){ (int32_t)banned.at[i], BIAS_BAN };
    Sampling sampling = {
        .temperature = number(c, "temperature"),
        .top_k = number(c, "top_k"),
        .typical_p = number(c, "typical_p"),
        .top_p = number(c, "top_p"),
        .min_p = number(c, "min_p"),
        .xtc_probability = number(c, "xtc_probability"),
        .xtc_threshold = number(c, "xtc_threshold"),
        .repeat_penalty = number(c, "repeat_penalty"),
        .frequency_penalty = number(c, "frequency_penalty"),
        .presence_penalty = number(c, "presence_penalty"),
        .repeat_last_n = number(c, "repeat_last_n"),
        .seed = (uint64_t)number(c, "seed"),
    };
    return (SamplerRules){ sampling, entries, count, .choice = (uint32_t)number(c, "choice") };
}

static void check_draw(Case *c)
{
    Numbers logits = input(c, "logits"), history = input(c, "history");
    Sampler *sampler = plain_sampler(logits.count);
    SamplerRules rules = rules_of(c);
    int32_t *row = as_int32(logits), *before = as_int32(history);
    expect_one(c, "token", sampler_choose(sampler, &rules, row, before, history.count));

    Distribution last = sampler_distribution(sampler, &rules, row, before, history.count);
    int64_t *ids = test_alloc(last.count * sizeof *ids), edge = 0;
    int64_t *edges = test_alloc(last.count * sizeof *edges);
    for (size_t i = 0; i < last.count; i++) {
        ids[i] = last.items[i].id;
        edges[i] = edge += (int64_t)last.items[i].weight;
    }
    expect(c, "candidates", ids, last.count);
    expect(c, "edges", edges, last.count);
}

static void check_log_probability(Case *c)
{
    Numbers logits = input(c, "logits");
    Sampler *sampler = plain_sampler(logits.count);
    int32_t *row = as_int32(logits);
    for (size_t i = 0; i < logits.count; i++) {
        TokenScore score = { .id = (int32_t)i };
        sampler_score(sampler, row, &score, NULL, 0);
        logits.at[i] = score.logprob;
    }
    expect(c, "logprobs", logits.at, logits.count);
}

static void check_digest(Case *c)
{
    Numbers logits = input(c, "logits");
    uint8_t *chain = parse_hex(field(c, "in", "before"));
    digest_step(chain, as_int32(logits), logits.count, NULL);
    CHECK_BYTES(chain, parse_hex(field(c, "out", "after")), SHA256_BYTES);
    c->checked_outputs++;
}

TEST(vectors_of_weights_and_products)
{
    check_file("look_up", check_look_up, &kernels_scalar);
    check_each_set("product", check_product);
}

TEST(vectors_of_rows)
{
    check_each_set("norm", check_norm);
    check_file("exp", check_exp, &kernels_scalar);
    check_each_set("activation", check_activation);
    check_each_set("gate", check_gate);
    check_each_set("clamped_gate", check_clamped_gate);
    check_each_set("scale", check_scale);
    check_file("logit", check_logit, &kernels_scalar);
}

TEST(vectors_of_rotation_and_conditioning)
{
    check_file("logarithm", check_logarithm, &kernels_scalar);
    check_file("rotation", check_rotation, &kernels_scalar);
    check_file("yarn", check_yarn, &kernels_scalar);
    check_file("conditioning", check_conditioning, &kernels_scalar);
}

TEST(vectors_of_heads_and_attention)
{
    check_each_set("key_head", check_key_head);
    check_each_set("value_head", check_value_head);
    check_each_set("attention", check_attention);
    check_each_set("small_head", check_small_head);
    check_file("anchor", check_anchor, &kernels_scalar);
}

TEST(vectors_of_experts)
{
    check_file("routing", check_routing, &kernels_scalar);
    check_file("shared_weight", check_shared_weight, &kernels_scalar);
}

TEST(vectors_of_recurrent_layers)
{
    check_file("decay", check_decay, &kernels_scalar);
    check_each_set("state", check_state);
}

TEST(vectors_of_sampling)
{
    check_file("decimal", check_decimal, &kernels_scalar);
    check_file("draw", check_draw, &kernels_scalar);
    check_file("log_probability", check_log_probability, &kernels_scalar);
    check_file("digest", check_digest, &kernels_scalar);
}
