#include "rt/sort.h"
#include "tok/template/operators.h"

static int order_integers(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

/* A float's bits ascend with its magnitude. */
static int64_t float_rank(uint64_t bits)
{
    int64_t magnitude = (int64_t)(bits & ~FLOAT_SIGN);
    return bits & FLOAT_SIGN ? -magnitude : magnitude;
}

static int order_float_and_int(uint64_t bits, int64_t integer)
{
    const uint64_t int64_min_bits = FLOAT_SIGN | (uint64_t)(1023 + 63) << 52;
    int sign = bits & FLOAT_SIGN ? -1 : 1;
    int64_t whole;
    bool exact;
    if (!float_truncate(bits, 0, &whole, &exact))
        return bits == int64_min_bits && integer == INT64_MIN ? 0 : sign;
    return whole != integer || exact ? order_integers(whole, integer) : sign;
}

static int order_big_int(Render *r, Str digits, Value other)
{
    int sign = digits.ptr[0] == '-' ? -1 : 1;
    int64_t whole;
    bool exact;
    if (other.kind == VALUE_FLOAT && !float_truncate(other.bits, 0, &whole, &exact))
        render_fail(r, "comparing a float and an integer beyond 64 bits is unsupported");
    if (other.kind != VALUE_BIG_INT || (other.text.str.ptr[0] == '-') != (sign < 0))
        return sign;
    if (digits.len != other.text.str.len || !render_spend_bytes(r, digits.len))
        return digits.len > other.text.str.len ? sign : -sign;
    return sign * order_integers(str_compare(digits, other.text.str), 0);
}

static int order_numbers(Render *r, Value a, Value b)
{
    if (a.kind == VALUE_BIG_INT)
        return order_big_int(r, a.text.str, b);
    if (b.kind == VALUE_BIG_INT)
        return -order_big_int(r, b.text.str, a);
    if (a.kind == VALUE_FLOAT && b.kind == VALUE_FLOAT)
        return order_integers(float_rank(a.bits), float_rank(b.bits));
    if (a.kind == VALUE_FLOAT)
        return order_float_and_int(a.bits, b.integer);
    if (b.kind == VALUE_FLOAT)
        return -order_float_and_int(b.bits, a.integer);
    return order_integers(a.integer, b.integer);
}

/* How many leading items are equal. */
static size_t common_prefix(Render *r, const List *a, const List *b)
{
    size_t same = 0;
    while (same < MIN(a->count, b->count) && value_equal(r, a->items[same], b->items[same]))
        same++;
    return same;
}

static bool dicts_equal(Render *r, const List *a, const List *b)
{
    for (size_t i = 0; i < a->count; i += 2) {
        const Value *other = dict_find(r, b, a->items[i]);
        if (!other || !value_equal(r, a->items[i + 1], *other))
            return false;
    }
    return true;
}

static bool same_kind_equal(Render *r, Value a, Value b)
{
    switch (a.kind) {
    case VALUE_STRING:
        return a.text.str.len == b.text.str.len && render_spend_bytes(r, a.text.str.len) &&
               str_equal(a.text.str, b.text.str);
    case VALUE_LIST:
    case VALUE_TUPLE:
    case VALUE_RANGE:
        return a.list->count == b.list->count && common_prefix(r, a.list, b.list) == a.list->count;
    case VALUE_DICT:
        return a.list->count == b.list->count && dicts_equal(r, a.list, b.list);
    case VALUE_ITERATOR:
    case VALUE_NAMESPACE:
        return a.list == b.list;
    case VALUE_UNDEFINED:
    case VALUE_NONE:
        return true;
    default:
        return render_fail(r, "comparing %s with another is unsupported", value_kind_name(a));
    }
}

bool value_equal(Render *r, Value a, Value b)
{
    if (!render_enter(r))
        return false;
    bool equal = value_is_number(a) && value_is_number(b)
                     ? order_numbers(r, a, b) == 0
                     : a.kind == b.kind && same_kind_equal(r, a, b);
    render_leave(r);
    return equal;
}

static int order_lists(Render *r, const List *a, const List *b)
{
    if (!render_enter(r))
        return 0;
    size_t same = common_prefix(r, a, b);
    int order = same < MIN(a->count, b->count)
                    ? value_order(r, a->items[same], b->items[same])
                    : order_integers((int64_t)a->count, (int64_t)b->count);
    render_leave(r);
    return order;
}

int value_order(Render *r, Value a, Value b)
{
    if (!render_spend(r, 1))
        return 0;
    if (value_is_number(a) && value_is_number(b))
        return order_numbers(r, a, b);
    if (a.kind == VALUE_STRING && b.kind == VALUE_STRING) {
        render_spend_bytes(r, MIN(a.text.str.len, b.text.str.len));
        return order_integers(str_compare(a.text.str, b.text.str), 0);
    }
    if (a.kind == b.kind && (a.kind == VALUE_LIST || a.kind == VALUE_TUPLE))
        return order_lists(r, a.list, b.list);
    if (a.kind == VALUE_UNDEFINED || b.kind == VALUE_UNDEFINED)
        value_refuse(r, "order", a.kind == VALUE_UNDEFINED ? a : b);
    render_fail(r, "cannot order %s and %s", value_kind_name(a), value_kind_name(b));
    return 0;
}

bool value_is_hashable(Render *r, Value value)
{
    if (value.kind != VALUE_TUPLE)
        return value.kind != VALUE_LIST && value.kind != VALUE_DICT && value.kind != VALUE_VIEW;
    if (!render_enter(r))
        return false;
    bool hashable = render_spend(r, value.list->count);
    for (size_t i = 0; i < value.list->count && hashable; i++)
        hashable = value_is_hashable(r, value.list->items[i]);
    render_leave(r);
    return hashable;
}

bool value_contains(Render *r, Value container, Value item)
{
    if (container.kind == VALUE_STRING)
        return text_find(r, container.text, value_need_string(r, item).str, 0) != STR_NOT_FOUND;
    if (container.kind == VALUE_DICT)
        return dict_find(r, container.list, item) != NULL;
    List items = value_items(r, container);
    for (size_t i = 0; i < items.count && r->status == CHAT_OK; i++)
        if (value_equal(r, items.items[i], item))
            return true;
    return false;
}

bool operator_compare(Render *r, Operator op, Value a, Value b)
{
    switch (op) {
    case OP_EQUAL:
    case OP_NOT_EQUAL:
        return value_equal(r, a, b) == (op == OP_EQUAL);
    case OP_LESS:
    case OP_GREATER_EQUAL:
        return (value_order(r, a, b) < 0) == (op == OP_LESS);
    case OP_GREATER:
    case OP_LESS_EQUAL:
        return (value_order(r, a, b) > 0) == (op == OP_GREATER);
    default:
        return value_contains(r, b, a) == (op == OP_IN);
    }
}

typedef struct {
    Render *r;
    const Value *keys;
    bool reverse;
} Sorting;

static int compare_places(const void *a, const void *b, void *context)
{
    const Sorting *sorting = context;
    int64_t i = *(const int64_t *)a, j = *(const int64_t *)b;
    int order = i == j ? 0 : value_order(sorting->r, sorting->keys[i], sorting->keys[j]);
    if (order == 0)
        return order_integers(i, j);
    return sorting->reverse ? -order : order;
}

List list_sorted(Render *r, List items, List keys, bool reverse)
{
    List sorted = { 0 };
    int64_t *places = render_alloc(r, items.count, sizeof *places);
    if (!places || !render_spend(r, items.count))
        return sorted;
    ASSERT(keys.count == items.count);
    for (size_t i = 0; i < items.count; i++)
        places[i] = (int64_t)i;
    sort(places, items.count, sizeof *places, compare_places, &(Sorting){ r, keys.items, reverse });
    for (size_t i = 0; i < items.count; i++)
        list_push(r, &sorted, items.items[places[i]]);
    return sorted;
}
