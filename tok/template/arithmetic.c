#include "rt/decimal.h"
#include "tok/template/operators.h"

const char *const operator_spellings[OP_COUNT] = {
    [OP_EQUAL] = "==",  [OP_NOT_EQUAL] = "!=",     [OP_LESS] = "<",   [OP_LESS_EQUAL] = "<=",
    [OP_GREATER] = ">", [OP_GREATER_EQUAL] = ">=", [OP_IN] = "in",    [OP_NOT_IN] = "not in",
    [OP_ADD] = "+",     [OP_SUBTRACT] = "-",       [OP_CONCAT] = "~", [OP_MULTIPLY] = "*",
    [OP_DIVIDE] = "/",  [OP_FLOOR_DIVIDE] = "//",  [OP_MODULO] = "%", [OP_POWER] = "**",
};

/* Floats are computed in Q30.16. Below 2^46, a value fits binary64 exactly, and shifting it left
 * by 16 for a division stays within int64_t. */
enum { FRACTION_BITS = 16 };
#define FIXED_ONE   ((int64_t)1 << FRACTION_BITS)
#define FIXED_LIMIT ((int64_t)1 << 46)

bool float_truncate(uint64_t bits, int scale, int64_t *whole, bool *exact)
{
    int biased = (int)(bits >> 52 & 0x7FF);
    uint64_t mantissa = (bits & (((uint64_t)1 << 52) - 1)) | (uint64_t)(biased != 0) << 52;
    int shift = biased - 1075 + scale;
    if (shift > 10)
        return false;
    int cut = MIN(MAX(-shift, 0), 63);
    *exact = mantissa >> cut << cut == mantissa;
    *whole = (int64_t)(mantissa >> cut << MAX(shift, 0));
    if (bits & FLOAT_SIGN)
        *whole = -*whole;
    return true;
}

static bool to_fixed(Value value, int64_t *fixed)
{
    bool exact = true;
    if (value.kind == VALUE_FLOAT ? !float_truncate(value.bits, FRACTION_BITS, fixed, &exact)
                                  : __builtin_mul_overflow(value.integer, FIXED_ONE, fixed))
        return false;
    return exact && *fixed > -FIXED_LIMIT && *fixed < FIXED_LIMIT;
}

static bool has_minus_sign(Value value)
{
    return value.kind == VALUE_FLOAT ? (value.bits & FLOAT_SIGN) != 0 : value.integer < 0;
}

static bool fixed_result(Operator op, int64_t a, int64_t b, int64_t *result)
{
    switch (op) {
    case OP_ADD:
        *result = a + b;
        return true;
    case OP_SUBTRACT:
        *result = a - b;
        return true;
    case OP_MULTIPLY:
        if (__builtin_mul_overflow(a, b, result) || *result % FIXED_ONE != 0)
            return false;
        *result /= FIXED_ONE;
        return true;
    case OP_DIVIDE:
        if (b == 0 || a * FIXED_ONE % b != 0)
            return false;
        *result = a * FIXED_ONE / b;
        return true;
    default:
        return false;
    }
}

static Value float_arithmetic(Render *r, Operator op, Value a, Value b)
{
    int64_t x, y, result;
    if (!to_fixed(a, &x) || !to_fixed(b, &y) || !fixed_result(op, x, y, &result) ||
        result <= -FIXED_LIMIT || result >= FIXED_LIMIT)
        return value_fail(r, "'%s' on these numbers needs floating point, which is unsupported",
                          operator_spellings[op]);
    if (result == 0) {
        bool left = has_minus_sign(a), right = has_minus_sign(b);
        bool negative = left != right;
        if (op == OP_ADD || op == OP_SUBTRACT)
            negative = left && right == (op == OP_ADD);
        return value_float(negative ? FLOAT_SIGN : 0);
    }
    DecimalText exact = decimal_from_fixed(result, FRACTION_BITS, FRACTION_BITS);
    return value_from_number(r, decimal_str(&exact));
}

static bool power_overflows(int64_t base, int64_t exponent, int64_t *result)
{
    for (*result = 1; exponent; exponent /= 2) {
        if (exponent % 2 && __builtin_mul_overflow(*result, base, result))
            return true;
        if (exponent > 1 && __builtin_mul_overflow(base, base, &base))
            return true;
    }
    return false;
}

/* Python's division rounds down, so the remainder has the divisor's sign. b is not 0. */
static bool division_overflows(Operator op, int64_t a, int64_t b, int64_t *result)
{
    if (b == -1)
        return __builtin_sub_overflow(0, op == OP_MODULO ? 0 : a, result);
    bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
    *result = op == OP_MODULO ? a % b + (rounded_up ? b : 0) : a / b - rounded_up;
    return false;
}

static bool integer_overflows(Operator op, int64_t a, int64_t b, int64_t *result)
{
    switch (op) {
    case OP_ADD:
        return __builtin_add_overflow(a, b, result);
    case OP_SUBTRACT:
        return __builtin_sub_overflow(a, b, result);
    case OP_MULTIPLY:
        return __builtin_mul_overflow(a, b, result);
    case OP_POWER:
        return power_overflows(a, b, result);
    default:
        return division_overflows(op, a, b, result);
    }
}

static Value arithmetic(Render *r, Operator op, Value a, Value b)
{
    if (op >= OP_DIVIDE && op <= OP_MODULO && !value_is_true(b))
        return value_fail(r, "division by zero");
    bool big = a.kind == VALUE_BIG_INT || b.kind == VALUE_BIG_INT;
    if (!big && (a.kind == VALUE_FLOAT || b.kind == VALUE_FLOAT || op == OP_DIVIDE ||
                 (op == OP_POWER && b.integer < 0)))
        return float_arithmetic(r, op, a, b);
    int64_t result;
    if (big || integer_overflows(op, a.integer, b.integer, &result))
        return value_fail(r, "'%s' beyond 64 bits is unsupported", operator_spellings[op]);
    return value_int(result, a.own && b.own);
}

static bool is_repeatable(Value value)
{
    return value.kind == VALUE_STRING || value.kind == VALUE_LIST || value.kind == VALUE_TUPLE;
}

static Value repeat(Render *r, Value value, int64_t times)
{
    if (!value_is_true(value))
        times = 0;
    TextBuilder text = text_builder(r);
    List items = { 0 };
    for (; times > 0 && r->status == CHAT_OK; times--) {
        if (value.kind == VALUE_STRING)
            text_append(r, &text, value.text);
        else
            list_extend(r, &items, *value.list);
    }
    if (value.kind == VALUE_STRING)
        return value_string_like(value, text_built(&text));
    return value_box(r, value.kind, items);
}

static Value add_sequences(Render *r, Value a, Value b)
{
    if (a.kind == VALUE_STRING) {
        Text left = b.markup && !a.markup ? text_escape_html(r, a.text) : a.text;
        Text right = a.markup && !b.markup ? text_escape_html(r, b.text) : b.text;
        return value_string_like(a.markup ? a : b, text_concat(r, left, right));
    }
    List items = { 0 };
    list_extend(r, &items, *a.list);
    list_extend(r, &items, *b.list);
    return value_box(r, a.kind, items);
}

Value operator_apply(Render *r, Operator op, Value a, Value b)
{
    if (op == OP_CONCAT) {
        Text left = value_to_text(r, a);
        return value_string(text_concat(r, left, value_to_text(r, b)));
    }
    if (value_is_number(a) && value_is_number(b))
        return arithmetic(r, op, a, b);
    if (op == OP_ADD && a.kind == b.kind && is_repeatable(a))
        return add_sequences(r, a, b);
    if (op == OP_MULTIPLY && is_repeatable(a) && value_is_int(b))
        return repeat(r, a, b.integer);
    if (op == OP_MULTIPLY && value_is_int(a) && is_repeatable(b))
        return repeat(r, b, a.integer);
    if (op == OP_MODULO && a.kind == VALUE_STRING)
        return value_percent_format(r, a.text, b);
    if (a.kind == VALUE_UNDEFINED || b.kind == VALUE_UNDEFINED)
        return value_refuse(r, "calculate with", a.kind == VALUE_UNDEFINED ? a : b);
    return value_fail(r, "cannot apply '%s' to %s and %s", operator_spellings[op],
                      value_kind_name(a), value_kind_name(b));
}

Value operator_sign(Render *r, bool negate, Value value)
{
    if (value.kind == VALUE_FLOAT)
        return value_float(value.bits ^ (negate ? FLOAT_SIGN : 0));
    if (!value_is_number(value))
        return value_refuse(r, "put a sign on", value);
    return arithmetic(r, negate ? OP_SUBTRACT : OP_ADD, value_int(0, true), value);
}
