/* The scalar kernels against the mathematics, in floating point, and their invariants as seen in
 * their outputs. tests/kernels/planted_test.sh shows that these fail on small faults. */
#include <math.h>

#include "gguf/quantize.h"
#include "tests/harness.h"
#include "tests/kernels/inputs.h"

static const Kernels *const scalar = &kernels_scalar;

static Norm unit_norm(size_t width, bool centred, uint64_t epsilon_q56)
{
    int32_t *gain = test_alloc(width * sizeof *gain);
    for (size_t i = 0; i < width; i++)
        gain[i] = 1 << 20;
    return (Norm){ width, centred, epsilon_q56, gain, 20, NULL };
}

static long double mean_of(const Value *x, size_t count)
{
    long double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += x[i];
    return ldexpl(sum / count, -VALUE_FRACTION_BITS);
}

static long double mean_square(const Value *x, size_t count, long double centre)
{
    long double sum = 0;
    for (size_t i = 0; i < count; i++) {
        long double distance = ldexpl(x[i], -VALUE_FRACTION_BITS) - centre;
        sum += distance * distance;
    }
    return sum / count;
}

TEST(definition_norms_emit_a_variance_of_one_within_the_bound)
{
    for (size_t round = 0; round < 40 * (size_t)VALUE_KINDS; round++) {
        size_t width = round < VALUE_KINDS ? MAX_COLUMNS : (size_t)test_random_range(2, 3000);
        Value *x = input_values((ValueKind)(round % VALUE_KINDS), width),
              *y = test_alloc(width * sizeof *y);
        bool centred = round % 2;
        uint64_t epsilon = round / VALUE_KINDS % 2 ? 0 : (uint64_t)ldexp(1e-5, 56);
        Norm norm = unit_norm(width, centred, epsilon);
        scalar->norm(&norm, x, y);

        long double mean = ldexpl(floorl(ldexpl(mean_of(x, width), 28) + 0.5L), -28);
        long double variance = mean_square(x, width, centred ? mean : 0);
        long double expected = variance > 0 ? variance / (variance + ldexpl(epsilon, -56)) : 0;
        long double emitted = mean_square(y, width, 0);
        CHECK_MSG(fabsl(emitted - expected) <= 0x1p-21, "width %zu: %.9Lf, not %.9Lf", width,
                  emitted, expected);
        if (centred && variance > 1e-4)
            CHECK(fabsl(mean_of(y, width)) <= 0x1p-21);
    }
}

TEST(definition_norm_applies_its_gain_and_bias)
{
    /* 1, 3, 1, 3 has mean 2 and variance 1. */
    Value one = INT64_C(1) << VALUE_FRACTION_BITS, x[] = { one, 3 * one, one, 3 * one };
    Norm norm = { 4, true, 0, (int32_t[]){ 1024, 512, -3072, 0 }, 10, (Value[]){ 0, 1, 2, 3 } };
    scalar->norm(&norm, x, x);
    CHECK_BYTES(x, ((Value[]){ -one, one / 2 + 1, 3 * one + 2, 3 }), sizeof x);
}

TEST(definition_multiply_keeps_29_bits_of_each_block)
{
    for (size_t round = 0; round < 200; round++) {
        Value *x = input_values(VALUES_ANY_SIZE, 300), *y = input_values(VALUES_ANY_SIZE, 300),
              product[300];
        memcpy(product, x, sizeof product);
        scalar->multiply(product, y, 300);
        for (size_t i = 0; i < 300; i++) {
            size_t first = i / 32 * 32, count = MIN(300 - first, (size_t)32);
            int bits = widest_bits(x + first, count) + widest_bits(y + first, count);
            double tolerance = ldexp(1, bits - 56 - 29) + 0x1p-29;
            double exact = fmax(fmin(real_value(x[i]) * real_value(y[i]), 0x1p26), -0x1p26);
            CHECK(fabs(real_value(product[i]) - exact) <= tolerance);
        }
    }
}

TEST(definition_operands_keep_their_limits_at_the_least_step)
{
    for (size_t round = 0; round < 30 * (size_t)VALUE_KINDS; round++) {
        size_t columns = (size_t)test_random_range(1, 1200);
        Value *x = input_values((ValueKind)(round % VALUE_KINDS), columns);
        x[0] += round % 2 && x[0] != VALUE_LIMIT; /* just past a limit, in some */
        Operand operand = input_operand(1, columns);
        scalar->quantize(x, &operand, 0);
        for (size_t g = 0; g < column_groups(columns); g++) {
            const OperandGroup *group = &operand.groups[g];
            int step = operand.lowest_steps[0] + group->shift;
            long double largest = 0, sum = 0;
            for (size_t i = 0; i < blocks_in_group(columns, g) * BLOCK_COLUMNS; i++) {
                size_t column = g * GROUP_COLUMNS + i;
                long double exact = column < columns ? ldexpl(x[column], -step) : 0;
                CHECK_EQ(group->code[i], floorl(exact + 0.5L));
                largest = fmaxl(largest, fabsl(exact));
                sum += fabsl(exact);
            }
            CHECK(largest <= 28671 && sum <= 524032 && group->shift >= 0 && group->shift <= 8);
            CHECK(group->shift == 0 || 2 * largest > 28671 || 2 * sum > 524032);
        }
    }
}

static float *file_row(WeightFormat format, const InputMatrix *input, size_t row)
{
    size_t columns = input->matrix.columns;
    void *weights = test_alloc(columns * sizeof(float));
    CHECK(dequantize_row(format.type, input->file_rows + row * gguf_row_bytes(format.type, columns),
                         columns, weights));
    return weights;
}

TEST(definition_packing_keeps_quantized_weights_and_rounds_floats_finely)
{
    for (size_t f = 0; f < weight_format_count; f++) {
        WeightFormat format = weight_formats[f];
        InputMatrix input = input_matrix(format, WEIGHTS_ORDINARY, 20, 300);
        Value row[512];
        /* Ordinary floats are at most 2^-10, so their step is 2^-22 or, when wide, 2^-24. */
        double step = gguf_type_info(format.type)->code_bits ? 0
                      : format.width == WEIGHTS_WIDE         ? 0x1p-24
                                                             : 0x1p-22;
        for (size_t r = 0; r < input.matrix.rows; r++) {
            const float *weights = file_row(format, &input, r);
            matrix_read_row(&input.matrix, r, row);
            for (size_t i = 0; i < input.matrix.columns; i++)
                CHECK_MSG(fabs(real_value(row[i]) - weights[i]) <=
                              step / 2 + 0x1p-29 + 0x1p-24 * fabsf(weights[i]),
                          "%s: %g for %g", gguf_type_info(format.type)->name, real_value(row[i]),
                          weights[i]);
        }
    }
}

TEST(definition_products_are_within_their_rounding_of_the_true_ones)
{
    for (size_t f = 0; f < weight_format_count; f++) {
        for (WeightKind kind = 0; kind < WEIGHT_KINDS; kind++) {
            InputMatrix input = input_matrix(weight_formats[f], kind, PANEL_ROWS, 700);
            size_t columns = input.matrix.columns;
            Value *x =
                input_values(kind == WEIGHTS_EXTREME ? VALUES_FLAT : VALUES_ORDINARY, columns);
            const StripValues *out = run_product(scalar, &input.matrix, &x, 1);
            for (size_t r = 0; r < PANEL_ROWS; r++) {
                const float *weights = file_row(weight_formats[f], &input, r);
                double exact = 0, largest = 0, squares = 0;
                for (size_t i = 0; i < columns; i++) {
                    exact += weights[i] * real_value(x[i]);
                    largest = fmax(largest, fabsf(weights[i]));
                    squares += real_value(x[i]) * real_value(x[i]);
                }
                double tolerance = 0x1p-10 * largest * sqrt(squares) + 0x1p-29;
                double actual = real_value(out->row[r]);
                CHECK_MSG(fabs(actual - exact) <= tolerance ||
                              (fabs(actual) == 0x1p26 && exact / actual > 1),
                          "format %zu, kind %d: %g, not %g", f, kind, actual, exact);
            }
        }
    }
}

TEST(definition_heads_are_rotated_and_fill_their_norm_limit)
{
    for (size_t round = 0; round < 300; round++) {
        size_t size = round % 50 ? 2 * (size_t)test_random_range(1, 64) : MAX_HEAD_SIZE,
               pairs = size / 2;
        const Value *x = input_values((ValueKind)(round % VALUE_KINDS), size);
        HeadTransform turn = input_transform(size);
        int16_t codes[MAX_HEAD_SIZE];
        int step = scalar->encode_head(&turn, x, codes);
        double squares = 0;
        for (size_t i = 0; i < pairs; i++) {
            double a = ldexp((double)x[turn.order[i]], -step - 30),
                   b = ldexp((double)x[turn.order[pairs + i]], -step - 30);
            double slack = 0.501 + ldexp(0.5, -step);
            CHECK(fabs(codes[i] - (a * turn.cosine_q30[i] - b * turn.sine_q30[i])) <= slack);
            CHECK(fabs(codes[pairs + i] - (a * turn.sine_q30[i] + b * turn.cosine_q30[i])) <=
                  slack);
            squares += pow(codes[i], 2) + pow(codes[pairs + i], 2);
        }
        CHECK(sqrt(squares) <= 32612 && (step == 0 || sqrt(squares) > 16288));
    }
}

/* Whatever the scores, weights that sum to one give back a value that all the keys share. One key
 * too many or too few in the denominator, or a weight that is off by one, shows at once. */
TEST(definition_attention_divides_by_the_true_sum)
{
    Value value[] = { 1 << 28, -(1 << 27), 12345 << 14, 0 }, zero[4] = { 0 };
    for (size_t visible = 1; visible <= 300; visible += visible < 70 ? 1 : 23) {
        Attention attention = input_attention(4, visible + 1);
        for (size_t p = 0; p <= visible; p++)
            store_position(&attention, p, input_values(VALUES_ORDINARY, 4),
                           p < visible ? value : zero);
        add_query(&attention, zero, visible);
        add_query(&attention, input_values(VALUES_ORDINARY, 4), visible);
        scalar->attend(&attention);
        for (size_t i = 0; i < 4; i++) {
            /* Equal weights are powers of two, so only the division rounds. */
            CHECK(magnitude(attention.queries[0].out[i] - value[i]) <= 1);
            CHECK(magnitude(attention.queries[1].out[i] - value[i]) <= magnitude(value[i]) >> 12);
        }
    }
}

static void check_attention(size_t size, size_t positions, int sink_bits)
{
    Attention attention = input_attention(size, positions);
    Value *query = input_values(VALUES_ORDINARY, size);
    double *sums = test_alloc(size * sizeof *sums), total = 0;
    for (size_t p = 0; p < positions; p++) {
        Value *key = input_values(VALUES_ORDINARY, size),
              *value = input_values(VALUES_ORDINARY, size);
        double score = 0;
        for (size_t i = 0; i < size; i++) {
            key[i] = p == 0 ? query[i] * sink_bits * 3 / (int64_t)size : key[i] / 2;
            value[i] = (value[i] / 2 + (1 << 27)) >> (p == 0 ? 6 : p % 3);
            score += real_value(key[i]) * real_value(query[i]);
        }
        store_position(&attention, p, key, value);
        total += exp2(score);
        for (size_t i = 0; i < size; i++)
            sums[i] += exp2(score) * real_value(value[i]);
    }
    add_query(&attention, query, positions);
    scalar->attend(&attention);
    for (size_t i = 0; i < size; i++)
        CHECK_MSG(fabs(real_value(attention.queries[0].out[i]) * total / sums[i] - 1) <= 4e-4,
                  "%zu keys: %g, not %g", positions, real_value(attention.queries[0].out[i]),
                  sums[i] / total);
}

TEST(definition_attention_is_softmax)
{
    check_attention(64, 50, 0);
    check_attention(128, 500, 8);
    /* Each key weighs about 2^-16 of the sink, and together they make the answer. */
    check_attention(8, 40000, 16);
}

/* Keys of one score, whose value the sink scales by n / (n + 2^(sink - score)). */
TEST(definition_a_sink_takes_its_share_of_attention)
{
    for (size_t round = 0; round < 2000; round++) {
        size_t keys = (size_t)test_random_range(1, 70);
        int64_t score = test_random_range(-40, 40), sink = test_random_range(-(1 << 25), 1 << 25);
        Value value[] = { INT64_C(1) << (round % 2 ? 28 : 53), 0 };
        Attention attention = input_attention(2, keys);
        for (size_t p = 0; p < keys; p++)
            store_position(&attention, p, (Value[]){ score * (1 << 28), 0 }, value);
        add_query(&attention, (Value[]){ 1 << 28, 0 }, keys);
        attention.queries[0].sink_q19 = &sink;
        scalar->attend(&attention);
        double share = 1 / (1 + exp2(ldexp((double)sink, -19) - (double)score) / (double)keys);
        double exact = share * (double)value[0], actual = (double)attention.queries[0].out[0];
        CHECK_MSG(fabs(actual - exact) <= 0x1p-19 * exact + 0.5, "%g, not %g", actual, exact);
    }
}
