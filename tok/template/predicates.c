/* Jinja's tests: what may follow `is`. */
#include "tok/template/builtins.h"
#include "tok/template/operators.h"

#define KIND(name) (1 << VALUE_##name)

/* Jinja's undefined value has a length, items and a call operator, so it passes three of these. */
enum {
    INTEGERS = KIND(INT) | KIND(BIG_INT),
    SEQUENCES =
        KIND(UNDEFINED) | KIND(STRING) | KIND(LIST) | KIND(TUPLE) | KIND(RANGE) | KIND(DICT),
    ITERABLES = SEQUENCES | KIND(VIEW) | KIND(ITERATOR) | KIND(LOOP),
    CALLABLES = KIND(UNDEFINED) | KIND(MACRO) | KIND(BUILTIN) | KIND(LOOP),
};

static Value is_kind(const BuiltinCall *call)
{
    return value_bool(call->variant & 1 << call->self.kind);
}

static Value is_boolean(const BuiltinCall *call)
{
    return value_bool(call->self.kind == VALUE_BOOL && call->self.integer == call->variant);
}

static Value is_related(const BuiltinCall *call)
{
    return value_bool(operator_compare(call->r, (Operator)call->variant, call->self, call->arg[0]));
}

static Value has_remainder(const BuiltinCall *call)
{
    Value divisor = call->arg[0].kind ? call->arg[0] : value_int(2, true);
    Value remainder = operator_apply(call->r, OP_MODULO, call->self, divisor);
    return value_bool(value_equal(call->r, remainder, value_int(call->variant, true)));
}

static Value is_same(const BuiltinCall *call)
{
    Value other = call->arg[0];
    if (other.kind != VALUE_NONE && other.kind != VALUE_BOOL)
        return value_fail(call->r, "sameas is unsupported except with none, true and false");
    return value_bool(call->self.kind == other.kind && value_equal(call->r, call->self, other));
}

const Builtin builtin_tests[] = {
    BUILTIN("defined", is_kind, "", ~KIND(UNDEFINED)),
    BUILTIN("undefined", is_kind, "", KIND(UNDEFINED)),
    BUILTIN("none", is_kind, "", KIND(NONE)),
    BUILTIN("boolean", is_kind, "", KIND(BOOL)),
    BUILTIN("integer", is_kind, "", INTEGERS),
    BUILTIN("float", is_kind, "", KIND(FLOAT)),
    BUILTIN("number", is_kind, "", INTEGERS | KIND(BOOL) | KIND(FLOAT)),
    BUILTIN("string", is_kind, "", KIND(STRING)),
    BUILTIN("mapping", is_kind, "", KIND(DICT)),
    BUILTIN("sequence", is_kind, "", SEQUENCES),
    BUILTIN("iterable", is_kind, "", ITERABLES),
    BUILTIN("callable", is_kind, "", CALLABLES),
    BUILTIN("true", is_boolean, "", 1),
    BUILTIN("false", is_boolean, "", 0),
    BUILTIN("sameas", is_same, "other", 0),
    BUILTIN("odd", has_remainder, "", 1),
    BUILTIN("even", has_remainder, "", 0),
    BUILTIN("divisibleby", has_remainder, "num", 0),
    BUILTIN("in", is_related, "seq", OP_IN),
    BUILTIN("==", is_related, "other", OP_EQUAL),
    BUILTIN("eq", is_related, "other", OP_EQUAL),
    BUILTIN("equalto", is_related, "other", OP_EQUAL),
    BUILTIN("!=", is_related, "other", OP_NOT_EQUAL),
    BUILTIN("ne", is_related, "other", OP_NOT_EQUAL),
    BUILTIN("<", is_related, "other", OP_LESS),
    BUILTIN("lt", is_related, "other", OP_LESS),
    BUILTIN("lessthan", is_related, "other", OP_LESS),
    BUILTIN("<=", is_related, "other", OP_LESS_EQUAL),
    BUILTIN("le", is_related, "other", OP_LESS_EQUAL),
    BUILTIN(">", is_related, "other", OP_GREATER),
    BUILTIN("gt", is_related, "other", OP_GREATER),
    BUILTIN("greaterthan", is_related, "other", OP_GREATER),
    BUILTIN(">=", is_related, "other", OP_GREATER_EQUAL),
    BUILTIN("ge", is_related, "other", OP_GREATER_EQUAL),
    { 0 },
};
