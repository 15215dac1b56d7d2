/* The values of a template, which behave as Python's do. A function that fails records why in the
 * Render and returns an undefined value or an empty result. */
#ifndef TOK_TEMPLATE_VALUE_H
#define TOK_TEMPLATE_VALUE_H

#include "tok/template/text.h"

typedef enum {
    VALUE_ABSENT, /* an argument that was not given; templates never see it */
    VALUE_UNDEFINED,
    VALUE_NONE,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_BIG_INT, /* beyond 64 bits, kept as its digits */
    VALUE_FLOAT,   /* binary64 bits; never NaN */
    VALUE_STRING,
    VALUE_LIST,
    VALUE_TUPLE,
    VALUE_RANGE,
    VALUE_VIEW,     /* of a dict's keys, values or items: it has a length but no indices */
    VALUE_ITERATOR, /* from map, select and the like: always true, no length, read once */
    VALUE_DICT,
    VALUE_NAMESPACE,
    VALUE_LOOP,
    VALUE_MACRO,
    VALUE_BUILTIN,
} ValueKind;

typedef struct Value Value;
typedef struct Builtin Builtin;
typedef struct Loop Loop;
typedef struct Node Node;
typedef struct Scope Scope;

/* The items of a sequence. In a dict or a namespace, keys and values alternate. */
typedef struct {
    Value *items;
    size_t count, room;
} List;

struct Value {
    ValueKind kind;
    bool own;    /* an integer that the template made, whose digits are therefore its own text */
    bool markup; /* a string marked `safe`, which HTML-escapes whatever is added to it */
    union {
        Str missing;     /* the name that was undefined, if it had one */
        int64_t integer; /* also 0 or 1 of a boolean */
        uint64_t bits;
        Text text;
        List *list;
        Loop *loop;
        struct {
            const Node *node;
            Scope *scope;
        } macro;
        struct {
            const Builtin *entry;
            const Value *self; /* of a method */
        } builtin;
    };
};

#define FLOAT_SIGN     ((uint64_t)1 << 63)
#define FLOAT_INFINITY ((uint64_t)0x7FF << 52)

static inline Value value_undefined(Str name)
{
    return (Value){ .kind = VALUE_UNDEFINED, .missing = name };
}

static inline Value value_none(void)
{
    return (Value){ .kind = VALUE_NONE };
}

static inline Value value_bool(bool truth)
{
    return (Value){ .kind = VALUE_BOOL, .integer = truth };
}

static inline Value value_int(int64_t integer, bool own)
{
    return (Value){ .kind = VALUE_INT, .own = own, .integer = integer };
}

static inline Value value_float(uint64_t bits)
{
    return (Value){ .kind = VALUE_FLOAT, .bits = bits };
}

static inline Value value_string(Text text)
{
    return (Value){ .kind = VALUE_STRING, .text = text };
}

static inline Value value_unmarked(Str str)
{
    return value_string(text_unmarked(str));
}

/* A string that is markup if `source` was. */
static inline Value value_string_like(Value source, Text text)
{
    return (Value){ .kind = VALUE_STRING, .markup = source.markup, .text = text };
}

static inline bool value_is_int(Value value)
{
    return value.kind == VALUE_BOOL || value.kind == VALUE_INT;
}

static inline bool value_is_number(Value value)
{
    return value.kind >= VALUE_BOOL && value.kind <= VALUE_FLOAT;
}

static inline bool value_is_indexed(Value value)
{
    return value.kind >= VALUE_LIST && value.kind <= VALUE_RANGE;
}

/* For an optional argument: given, and not none. */
static inline bool value_is_given(Value value)
{
    return value.kind != VALUE_ABSENT && value.kind != VALUE_NONE;
}

/* What to return after a failure. value_fail records one too. */
#define VALUE_FAILED       value_undefined((Str){ 0 })
#define value_fail(r, ...) (render_fail(r, __VA_ARGS__), VALUE_FAILED)
/* Fails with "cannot ACTION a list", or with "'name' is undefined". */
Value value_refuse(Render *r, const char *action, Value value);
const char *value_kind_name(Value value);

/* value.c */
bool value_is_true(Value value);
/* A container of this kind that takes over the items. */
Value value_box(Render *r, ValueKind kind, List items);
/* The items that a loop over the value would see. The caller must not change them. */
List value_items(Render *r, Value value);
size_t value_length(Render *r, Value value);
/* The text or number of a value that must have that type. */
Text value_need_string(Render *r, Value value);
int64_t value_need_int(Render *r, Value value);
/* From the text of a JSON number. */
Value value_from_number(Render *r, Str text);
Value value_from_json(Render *r, const Json *json);

void list_push(Render *r, List *list, Value item);
void list_extend(Render *r, List *list, List more);
Value *dict_find(Render *r, const List *dict, Value key);
Value *dict_find_name(Render *r, const List *dict, Str name);
/* NULL unless the value, which may be NULL, is a dict with such a member. */
Value *value_member(Render *r, const Value *dict, const char *name);
void dict_set(Render *r, List *dict, Value key, Value value);
/* Removes a member that dict_find gave. */
void dict_remove(List *dict, Value *found);
/* The members as (key, value) tuples. */
List dict_pairs(Render *r, const List *dict);

/* compare.c */
bool value_equal(Render *r, Value a, Value b);
/* Negative, zero or positive; fails where Python's < would. */
int value_order(Render *r, Value a, Value b);
bool value_contains(Render *r, Value container, Value item);
bool value_is_hashable(Render *r, Value value);
/* Stable: items[i] is placed by keys[i]. */
List list_sorted(Render *r, List items, List keys, bool reverse);

/* access.c: a.name, a[key], and a[start:stop:step] with none for a part left out. */
Value value_attribute(Render *r, Value value, Str name);
Value value_item(Render *r, Value value, Value key);
Value value_slice(Render *r, Value value, const Value parts[3]);

/* print.c: Python's str and repr, and json.dumps. */
Text value_to_text(Render *r, Value value);
void value_append_repr(Render *r, TextBuilder *out, Value value);

typedef struct {
    bool ensure_ascii, sort_keys, indented;
    Text indent, after_item, after_key;
} JsonStyle;
void value_append_json(Render *r, TextBuilder *out, Value value, const JsonStyle *style);

/* interpolate.c: format % values, and format.format(...). */
Value value_percent_format(Render *r, Text format, Value values);
Value value_brace_format(Render *r, Text format, List positional, const List *named);

#endif
