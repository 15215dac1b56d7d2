/* A number with bounds or a step is written digit by digit. */
#include "rt/fixed/precise.h"
#include "tok/grammar/converter.h"

enum { WHOLE_PLACES = 19, FRACTION_PLACES = 18, PLACES = WHOLE_PLACES + FRACTION_PLACES };
enum { MODULUS_MAX = 100, DOUBLE_DIGITS = 15, EXPONENT_MAX = 1 << 30, WRITTEN_EXPONENT_MAX = 99 };

/* In units of 10^-18, so that PLACES digits fit. */
typedef Int128 Scaled;
#define SCALED_ONE   UINT64_C(1000000000000000000)
#define SCALED_LIMIT ((Scaled)SCALED_ONE * SCALED_ONE * 10)

/* Rounded down and up; a magnitude beyond the limit lies between it and twice that. */
typedef struct {
    Scaled floor, ceiling;
} Number;

static Scaled power_of_ten(int64_t exponent)
{
    Scaled power = 1;
    while (exponent-- > 0)
        power *= 10;
    return power;
}

static Number number_of(const Json *json)
{
    Str text = json_text(json);
    bool negative = str_take_prefix(&text, STR("-"));
    size_t end = MIN(MIN(str_find_byte(text, 'e'), str_find_byte(text, 'E')), text.len);
    int64_t exponent = 0;
    for (size_t i = end; i < text.len; i++)
        if (ascii_is_digit(text.ptr[i]))
            exponent = MIN(exponent * 10 + (text.ptr[i] - '0'), EXPONENT_MAX);
    if (str_find_byte(text, '-') != STR_NOT_FOUND)
        exponent = -exponent;
    int64_t place = (int64_t)MIN(str_find_byte(text, '.'), end) + exponent + FRACTION_PLACES;
    Scaled size = 0;
    bool inexact = false, huge = false;
    for (size_t i = 0; i < end; i++) {
        if (text.ptr[i] == '.' || (--place, text.ptr[i] == '0'))
            continue;
        inexact |= place < 0;
        huge |= place >= PLACES;
        if (place >= 0 && place < PLACES)
            size += (text.ptr[i] - '0') * power_of_ten(place);
    }
    Number n = huge ? (Number){ SCALED_LIMIT, 2 * SCALED_LIMIT } : (Number){ size, size + inexact };
    return negative ? (Number){ -n.ceiling, -n.floor } : n;
}

/* size is from 0 to SCALED_LIMIT - 1. The digits are values, with the highest place first. */
static void spell(Scaled size, uint8_t digits[PLACES])
{
    uint64_t whole = divide_wide((Uint128)size, SCALED_ONE);
    uint64_t rest = (uint64_t)(size - (Scaled)whole * SCALED_ONE);
    for (size_t place = PLACES; place-- > 0; rest /= 10) {
        if (place == WHOLE_PLACES - 1)
            rest = whole;
        digits[place] = (uint8_t)(rest % 10);
    }
}

/* The multiples of modulus, counted in units of the place `last`. */
typedef struct {
    uint32_t modulus;
    int last;
} Step;

static const Step whole_step = { 1, WHOLE_PLACES - 1 }, finest_step = { 1, PLACES - 1 };

static bool is_multiple(Number n, Step step)
{
    if (n.floor != n.ceiling)
        return false;
    uint8_t digits[PLACES];
    spell(n.floor < 0 ? -n.floor : n.floor, digits);
    uint32_t rest = 0;
    for (int place = 0; place < PLACES; place++)
        rest =
            place <= step.last ? (rest * 10 + digits[place]) % step.modulus : rest | digits[place];
    return rest == 0;
}

bool number_is_whole(const Json *number)
{
    Number n = number_of(number);
    return n.ceiling - n.floor > 1 || is_multiple(n, whole_step);
}

bool numbers_are_equal(const Json *a, const Json *b)
{
    Number x = number_of(a), y = number_of(b);
    if (x.floor != x.ceiling)
        return str_equal(json_text(a), json_text(b));
    return x.floor == y.floor && x.ceiling == y.ceiling;
}

/* ---- The keywords ---- */

/* What is lost in rounding a bound. */
typedef struct {
    bool exclusive;
    bool past_zero; /* it rules out the smallest numbers on its side of zero too */
} BoundNotes;

typedef struct {
    Scaled low, high; /* both included */
    BoundNotes low_notes, high_notes;
    Step step;
    bool has_step;
} Range;

static bool read_number(Converter *c, const Json *schema, const char *name, Number *out)
{
    const Json *value = keyword_of_type(c, schema, name, JSON_NUMBER);
    if (!value || !converter_spend(c, 64 + json_text(value).len))
        return false;
    *out = number_of(value);
    return true;
}

/* Raises *low by a lower bound; an upper one is negated first. Draft 4 has `exclusive` as a flag.
 */
static void read_bound(Converter *c, const Json *schema, const char *const names[2], int sign,
                       Scaled *low, BoundNotes *notes)
{
    const Json *flag = keyword(c, schema, names[1]);
    bool is_flag = json_is(flag, JSON_BOOL);
    for (size_t i = 0; i < (is_flag ? 1U : 2U); i++) {
        Number n;
        if (!read_number(c, schema, names[i], &n))
            continue;
        n = sign > 0 ? n : (Number){ -n.ceiling, -n.floor };
        bool exclusive = is_flag ? flag->boolean : i == 1;
        Scaled least = exclusive ? n.floor + 1 : n.ceiling;
        if (least >= SCALED_LIMIT)
            decline(c, names[i], "needs numbers of more than %d digits", WHOLE_PLACES);
        else if (least > *low)
            *low = least;
        notes->exclusive |= exclusive;
        notes->past_zero |= n.ceiling > 0;
    }
}

static void read_step(Converter *c, const Json *schema, Range *range)
{
    Number n;
    if (!read_number(c, schema, "multipleOf", &n))
        return;
    uint8_t digits[PLACES] = { 0 };
    if (n.floor > 0 && n.floor == n.ceiling)
        spell(n.floor, digits);
    Step step = { 0, PLACES - 1 };
    while (step.last > 0 && digits[step.last] == 0)
        step.last--;
    for (int place = 0; place <= step.last && step.modulus <= MODULUS_MAX; place++)
        step.modulus = step.modulus * 10 + digits[place];
    if (step.modulus == 0 || step.modulus > MODULUS_MAX) {
        decline(c, "multipleOf",
                "can be enforced only if positive, with two significant digits at most");
    } else if (range->has_step &&
               (step.modulus != range->step.modulus || step.last != range->step.last)) {
        decline(c, "multipleOf", "cannot be enforced twice on one value");
    } else {
        range->step = step;
        range->has_step = true;
    }
}

/* OpenAPI's int32 and the like. */
static void read_width(Converter *c, const Json *schema, Range *range)
{
    Str format = json_text(keyword(c, schema, "format"));
    bool is_signed = !str_take_prefix(&format, STR("u"));
    uint64_t bits = 0;
    if (!str_take_prefix(&format, STR("int")) || !str_parse_u64(format, &bits) || bits < 8 ||
        bits > 64)
        return;
    Scaled end = (Scaled)SCALED_ONE << (bits - is_signed);
    range->low = MAX(range->low, is_signed ? -end : 0);
    range->high = MIN(range->high, end - SCALED_ONE);
}

static Range range_of(Converter *c, const Shape *shape)
{
    static const char *const lower[] = { "minimum", "exclusiveMinimum" };
    static const char *const upper[] = { "maximum", "exclusiveMaximum" };
    Range range = { .low = -2 * SCALED_LIMIT, .step = finest_step };
    Scaled negated_high = -2 * SCALED_LIMIT;
    for (size_t i = 0; i < shape->count; i++) {
        const Json *schema = shape_schema(shape, i);
        read_bound(c, schema, lower, 1, &range.low, &range.low_notes);
        read_bound(c, schema, upper, -1, &negated_high, &range.high_notes);
        read_step(c, schema, &range);
    }
    range.high = -negated_high;
    return range;
}

bool shape_admits_number(Converter *c, const Shape *shape, const Json *number)
{
    Range range = range_of(c, shape);
    Number n = number_of(number);
    return n.floor >= range.low && n.ceiling <= range.high &&
           (!range.has_step || is_multiple(n, range.step));
}

bool shapes_share_no_number(Converter *c, const Shape *a, const Shape *b)
{
    Range x = range_of(c, a), y = range_of(c, b);
    return x.high < y.low || y.high < x.low;
}

/* ---- Digits ---- */

typedef struct {
    Converter *c;
    Step step;
    uint8_t low[PLACES], high[PLACES];
    Rule free[PLACES + 1][MODULUS_MAX]; /* by place and remainder, once both bounds are cleared */
} Speller;

typedef struct {
    int place;
    uint32_t rest;
    bool at_low, at_high; /* the digits so far are the bound's */
    bool started;         /* one has been written */
} Progress;

static bool all_are(const uint8_t *digits, int from, int to, uint8_t digit)
{
    while (from < to && digits[from] == digit)
        from++;
    return from >= to;
}

static bool may_stop(const Speller *s, Progress at)
{
    for (int place = at.place; place <= s->step.last; place++)
        at.rest = at.rest * 10 % s->step.modulus;
    return at.place >= WHOLE_PLACES && !at.at_low && at.rest == 0;
}

static Rule rule_from(Speller *s, Progress at);

static Rule rule_after_digit(Speller *s, Progress at, uint8_t digit)
{
    bool counts = at.place <= s->step.last;
    if ((at.at_low && digit < s->low[at.place]) || (at.at_high && digit > s->high[at.place]) ||
        (!counts && (digit || at.place >= WHOLE_PLACES)))
        return NO_RULE;
    return rule_from(s, (Progress){ at.place + 1,
                                    counts ? (at.rest * 10 + digit) % s->step.modulus : at.rest,
                                    at.at_low && digit == s->low[at.place],
                                    at.at_high && digit == s->high[at.place],
                                    at.started || digit || at.place == WHOLE_PLACES - 1 });
}

static Rule rule_from(Speller *s, Progress at)
{
    at.at_low &= !all_are(s->low, at.place, PLACES, 0);
    at.at_high &= !all_are(s->high, at.place, s->step.last + 1, 9);
    Rule *known = at.started && !at.at_low && !at.at_high ? &s->free[at.place][at.rest] : NULL;
    if (known && *known)
        return *known;
    Buffer body = text_begin(s->c);
    if (may_stop(s, at))
        buffer_append_c(&body, "\"\"");
    Rule next[10];
    for (uint8_t digit = 0; digit < 10; digit++)
        next[digit] = at.place < PLACES ? rule_after_digit(s, at, digit) : NO_RULE;
    for (int first = 0, last = 0; first < 10; first = ++last) {
        bool leading_zero = first == 0 && !at.started && at.place < WHOLE_PLACES - 1;
        while (!leading_zero && last < 9 && str_equal_c(str_from_c(next[first]), next[last + 1]))
            last++;
        if (str_equal_c(STR(NO_RULE), next[first]))
            continue;
        text_or(&body);
        if (!leading_zero)
            buffer_printf(&body, "%s[%d-%d] ", at.place == WHOLE_PLACES ? "\".\" " : "", first,
                          last);
        buffer_append_c(&body, next[first]);
    }
    Rule rule = rule_of(s->c, &body);
    return known ? *known = rule : rule;
}

static Rule rule_for_sizes(Speller *s, Scaled low, Scaled high)
{
    high = MIN(high, SCALED_LIMIT - 1);
    if (low > high)
        return NO_RULE;
    spell(low, s->low);
    spell(high, s->high);
    return rule_from(s, (Progress){ .at_low = true, .at_high = true });
}

/* ---- Exponents ---- */

static Rule rule_up_to(Converter *c, int most)
{
    if (most < 10)
        return rule_printf(c, "\"0\"? [0-%d]", most);
    return rule_printf(c, "[0-%d]? [0-9] | \"%d\" [0-%d]", most / 10 - 1, most / 10, most % 10);
}

/* mantissa * 10^exponent, where the mantissa has one digit before its point. */
typedef struct {
    Scaled mantissa;
    int exponent;
} Scientific;

/* size is from 1 to SCALED_LIMIT - 1. Rounds down, which changes nothing below ten. */
static Scientific scientific(Scaled size)
{
    int exponent = 0;
    for (; size < SCALED_ONE; exponent--)
        size *= 10;
    uint64_t unit = 1;
    for (; size >= (Scaled)unit * SCALED_ONE * 10; exponent++)
        unit *= 10;
    return (Scientific){ divide_wide((Uint128)size, unit), exponent };
}

/* Without this, 6.02e23 would be cut to 6.02. Only a mantissa that is itself in the range takes an
 * exponent, or else a model that starts on too large a number would be led to shrink it with one.
 */
static Rule rule_with_exponent(Speller *s, Scaled low, Scaled high, BoundNotes low_notes)
{
    Scaled from = MAX(low, (Scaled)SCALED_ONE), end = MIN(high, (Scaled)SCALED_ONE * 10 - 1);
    if (from > end)
        return NO_RULE;
    Scientific least = { SCALED_ONE, -WRITTEN_EXPONENT_MAX }, most = { end, WRITTEN_EXPONENT_MAX };
    if (low_notes.past_zero)
        least = scientific(low);
    if (high < 2 * SCALED_LIMIT)
        most = scientific(MIN(high, SCALED_LIMIT - 1));
    Buffer body = text_begin(s->c);
    while (from <= end) {
        bool under = from<least.mantissa, over = from> most.mantissa;
        Scaled to = MIN(under ? least.mantissa - 1 : end, over ? end : MIN(most.mantissa, end));
        Rule mantissa = rule_for_sizes(s, from, to);
        Rule down = rule_up_to(s->c, -least.exponent - under);
        text_or(&body);
        buffer_printf(&body, "%s [eE] (\"-\" %s | \"+\"? %s)", mantissa, down,
                      rule_up_to(s->c, most.exponent - over));
        from = to + 1;
    }
    return rule_of(s->c, &body);
}

/* ---- The number ---- */

/* Readers round to binary64, so a fraction must differ from an excluded bound within 15 digits. */
static Scaled margin(Scaled bound)
{
    Scaled size = bound < 0 ? -bound : bound;
    Scaled unit = 1;
    for (Scaled reach = power_of_ten(DOUBLE_DIGITS); reach <= size && reach < SCALED_LIMIT;
         reach *= 10)
        unit *= 10;
    return unit - 1;
}

/* The least whole multiple of a step: 0.25 gives 1, and 1.5 gives 3. */
static Step made_whole(Step step)
{
    for (; step.last > whole_step.last; step.last--) {
        step.modulus /= step.modulus % 2 ? 1 : 2;
        step.modulus /= step.modulus % 5 ? 1 : 5;
    }
    return step;
}

Rule rule_for_number(Converter *c, const Shape *shape, bool whole)
{
    Range range = range_of(c, shape);
    for (size_t i = 0; i < shape->count; i++)
        read_width(c, shape_schema(shape, i), &range);
    if (!range.has_step && range.low == -2 * SCALED_LIMIT && range.high == 2 * SCALED_LIMIT)
        return rule_printf(c, "\"-\"? (\"0\" | [1-9] [0-9]{0,18})%s",
                           whole ? "" : " (\".\" [0-9]{1,20})? ([eE] [-+]? [0-9]{1,2})?");
    Speller *s = ARENA_NEW(&c->mem, Speller);
    if (!converter_has_room(c, s) || !s)
        return NO_RULE;
    s->c = c;
    s->step = whole ? made_whole(range.step) : range.step;
    range.low += !whole && range.low_notes.exclusive ? margin(range.low) : 0;
    range.high -= !whole && range.high_notes.exclusive ? margin(range.high) : 0;
    Buffer body = text_begin(c);
    for (int negative = 0; negative < 2; negative++) {
        Scaled low = negative ? MAX(-range.high, 1) : MAX(range.low, 0);
        Scaled high = negative ? -range.low : range.high;
        Rule plain = rule_for_sizes(s, low, high);
        BoundNotes notes = negative ? range.high_notes : range.low_notes;
        text_or(&body);
        buffer_printf(&body, "%s(%s | %s)", negative ? "\"-\" " : "", plain,
                      whole || range.has_step ? NO_RULE : rule_with_exponent(s, low, high, notes));
    }
    return rule_of(c, &body);
}
