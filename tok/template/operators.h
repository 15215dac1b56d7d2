/* Arithmetic and comparison. */
#ifndef TOK_TEMPLATE_OPERATORS_H
#define TOK_TEMPLATE_OPERATORS_H

#include "tok/template/value.h"

typedef enum {
    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,
    OP_IN,
    OP_NOT_IN,
    OP_ADD,
    OP_SUBTRACT,
    OP_CONCAT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_FLOOR_DIVIDE,
    OP_MODULO,
    OP_POWER,
    OP_COUNT,
} Operator;

extern const char *const operator_spellings[OP_COUNT];

/* OP_EQUAL to OP_NOT_IN. */
bool operator_compare(Render *r, Operator op, Value a, Value b);
/* OP_ADD to OP_POWER. An integer result beyond 64 bits is an error, and so is a float result that
 * would have to be rounded. */
Value operator_apply(Render *r, Operator op, Value a, Value b);
/* Unary minus, or unary plus. */
Value operator_sign(Render *r, bool negate, Value value);

/* Sets *whole to bits * 2^scale, cut toward zero, and *exact to whether nothing was cut.
 * False if the magnitude is 2^63 or more. */
MUST_USE bool float_truncate(uint64_t bits, int scale, int64_t *whole, bool *exact);

#endif
