/* The delta rule and its gates, against doubles. */
#include "int/model/delta.h"

#include <math.h>

#include "rt/fixed/logistic.h"
#include "tests/harness.h"
#include "tests/kernels/inputs.h"

enum { KEY_SIZE = 32 };

TEST(delta_gates_are_accurate)
{
    for (int i = 0; i < 3000; i++) {
        Value score = test_random_range(-(INT64_C(1) << 34), INT64_C(1) << 34) >> i % 9;
        int64_t forgetting = test_random_range(0, INT64_C(1) << 34) >> i % 20;
        double x = real_value(score);
        double decay = exp(-ldexp((double)forgetting, -32) * log1p(exp(x)));
        CHECK(fabs(real_value(delta_decay(score, forgetting)) - decay) <= 0x1p-28);
        CHECK(fabs(real_value(logistic_q28(score)) - 1 / (1 + exp(-x))) <= 0x1p-19);
    }
    CHECK_EQ(delta_decay(VALUE_LIMIT, INT64_C(1) << 52), 0);
    CHECK_EQ(delta_decay(VALUE_LIMIT, 0), DELTA_ONE);
    CHECK_EQ(delta_decay(-VALUE_LIMIT, INT64_C(1) << 52), DELTA_ONE);
}

/* Takes the token into the state, and returns the largest error of the outputs. */
static double follow(double state[KEY_SIZE][BLOCK_COLUMNS], const DeltaToken *token,
                     const Value *value, const Value *out)
{
    double decay = real_value(token->decay), worst = 0;
    for (size_t j = 0; j < BLOCK_COLUMNS; j++) {
        double error = real_value(value[j]), read = 0;
        for (size_t i = 0; i < KEY_SIZE; i++)
            error -= decay * state[i][j] * real_value(token->key[i]);
        for (size_t i = 0; i < KEY_SIZE; i++) {
            state[i][j] *= decay;
            state[i][j] += real_value(token->key[i]) * real_value(token->rate) * error;
            read += state[i][j] * real_value(token->query[i]);
        }
        worst = fmax(worst, fabs(read - real_value(out[j])));
    }
    return worst;
}

/* A head that forgets nothing, and writes faintly, is where errors could pile up. */
TEST(delta_rule_does_not_drift_whatever_the_size_of_its_values)
{
    for (int size_bits = 0; size_bits <= 20; size_bits += 10) {
        DeltaBlock *block = test_alloc(delta_block_bytes(KEY_SIZE));
        double state[KEY_SIZE][BLOCK_COLUMNS] = { 0 }, worst = 0;
        for (int position = 0; position < 3000; position++) {
            int32_t query[KEY_SIZE], key[KEY_SIZE];
            input_unit(query, KEY_SIZE);
            input_unit(key, KEY_SIZE);
            Value value[BLOCK_COLUMNS], out[BLOCK_COLUMNS], most = (Value)DELTA_ONE << size_bits;
            for (size_t j = 0; j < BLOCK_COLUMNS; j++)
                value[j] = test_random_range(-most, most);
            DeltaToken token = { KEY_SIZE, query, key, position == 200 ? 0 : DELTA_ONE - 9,
                                 position < 300 ? DELTA_ONE : DELTA_ONE / 64 };
            kernels_scalar.delta_step(block, &token, value, out);
            worst = fmax(worst, follow(state, &token, value, out));
        }
        CHECK(worst > 0 && worst < ldexp(1, size_bits - 19));
    }
}
