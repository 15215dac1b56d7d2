/* Random and extreme inputs for the kernels, in blocks of exact size. */
#ifndef TESTS_KERNELS_INPUTS_H
#define TESTS_KERNELS_INPUTS_H

#include "kernels/kernels.h"
#include "kernels/pack.h"

typedef enum {
    VALUES_ORDINARY,  /* one size throughout, near 1 */
    VALUES_ANY_SIZE,  /* one size throughout, from a single bit to the limit */
    VALUES_OUTLIERS,  /* ordinary, with a few up to 2^16 times larger */
    VALUES_SCATTERED, /* a size of its own for each */
    VALUES_FLAT,      /* all alike, with a group's sum at its limit */
    VALUES_PEAKS,     /* zeros, and as many at the operand's limit as a group's sum allows */
    VALUES_LOW_BYTES, /* codes whose low byte is -128 */
    VALUES_SATURATED, /* +-VALUE_LIMIT */
    VALUES_ZERO,
    VALUE_KINDS
} ValueKind;

Value *input_values(ValueKind kind, size_t count);
double real_value(Value value);
/* A vector of length 1 in Q28: random, flat, or along one channel. */
void input_unit(int32_t *unit, size_t size);

typedef struct {
    GgufType type;
    WeightWidth width;
} WeightFormat;

extern const WeightFormat weight_formats[];
extern const size_t weight_format_count;

typedef enum {
    WEIGHTS_ORDINARY, /* random codes, and scales of like size */
    WEIGHTS_ANY_SIZE, /* any finite scale */
    WEIGHTS_EXTREME,  /* each row has one extreme code, sub-scale and scale throughout */
    WEIGHT_KINDS
} WeightKind;

typedef struct {
    Matrix matrix;
    const uint8_t *file_rows;
} InputMatrix;

/* The columns are rounded up to whole blocks of the type. */
InputMatrix input_matrix(WeightFormat format, WeightKind kind, size_t rows, size_t columns);

/* Quantizes with the given set, and multiplies: one StripValues per strip and token, in that order.
 */
StripValues *run_product(const Kernels *kernels, const Matrix *matrix, Value *const *tokens,
                         size_t count);

/* With poison wherever the operation has to write. */
Operand input_operand(size_t tokens, size_t columns);

/* A transform that turns each pair by a random angle. */
HeadTransform input_transform(size_t size);
/* One that changes nothing. */
HeadTransform identity_transform(size_t size);

/* An empty cache of random bytes, and scratch for it. */
Attention input_attention(size_t head_size, size_t positions);
Attention input_attention_of(KvType type, size_t head_size, size_t positions);
/* A random angle for each pair of each tile. */
const int32_t *input_tile_turns(size_t head_size, size_t tiles);
void store_position(const Attention *attention, size_t position, const Value *key,
                    const Value *value);
void add_query(Attention *attention, const Value *query, size_t visible);
/* Gives the query that was just added its moments with an anchor. */
void anchor_last_query(Attention *attention, const Value *query, const Value *bias);

#endif
