/* What the parts of the schema converter share. The aim is soundness: every text of the grammar
 * satisfies the schema, though not every valid text is offered.
 *
 * Failure is sticky, so nothing here returns it. After one, every rule is NO_RULE. */
#ifndef TOK_GRAMMAR_CONVERTER_H
#define TOK_GRAMMAR_CONVERTER_H

#include "tok/grammar/rules.h"
#include "tok/grammar/schema.h"
#include "tok/grammar/terms.h"

typedef struct {
    const Json *root;         /* of references */
    const Json *only_objects; /* the clause that SchemaOptions.object adds to the whole value */
    const char *prefix;
    bool lenient;
    Buffer *gbnf;
    Arena mem, regex_mem;
    Table by_body, by_shape, by_chars, by_automaton; /* rule numbers */
    uint32_t rule_count;
    Buffer pending;
    Str property; /* the nearest one, for messages */
    uint64_t work;
    bool failed;
    Error *err;
} Converter;

/* ---- Writing rules (converter.c) ---- */

/* GBNF that can stand as one item: mostly a rule's name. */
typedef const char *Rule;
#define NO_RULE "[]"

/* Whether to go on. Work is counted in steps of some nanoseconds. */
bool converter_spend(Converter *c, size_t work);
/* Fails, as too large, unless the condition holds. Returns whether to go on. */
bool converter_has_room(Converter *c, bool condition);
/* Fails, unless lenient. The caller then goes on without the keyword. */
PRINTF_LIKE(3, 4) void decline(Converter *c, const char *name, const char *why, ...);

Buffer text_begin(Converter *c);
/* Before each alternative of a body. */
void text_or(Buffer *body);
Rule rule_numbered(Converter *c, uint32_t number);
/* Appends the definition of a numbered rule. An empty body matches nothing. */
void rule_define(Converter *c, Rule rule, const Buffer *body);
/* Gives the one rule that has this key in the table. True if the caller has yet to define it. */
bool rule_is_new(Converter *c, Table *numbers, Str key, Rule *out);
/* The one rule that has this body. */
Rule rule_of(Converter *c, const Buffer *body);
PRINTF_LIKE(2, 3) Rule rule_printf(Converter *c, const char *format, ...);
Rule rule_repeat(Converter *c, Rule item, uint32_t min, uint32_t max);
/* Appends a literal of the value as compact JSON. */
void text_add_value(Converter *c, Buffer *body, const Json *value);
Rule rule_space(Converter *c);

/* A keyword's value; NULL if it is absent or null, or declined for its type. */
const Json *keyword(Converter *c, const Json *schema, const char *name);
const Json *keyword_of_type(Converter *c, const Json *schema, const char *name, JsonType type);

/* ---- Shapes (shape.c) ---- */

typedef enum {
    CLAUSE_PLAIN,    /* a schema, less its $ref, allOf and choices */
    CLAUSE_REQUIRED, /* the name of a property */
    CLAUSE_NULLABLE, /* this and the rest are choices; each has the schema that holds the keyword */
    CLAUSE_ANY_OF,
    CLAUSE_ONE_OF,
} ClauseKind;

typedef struct {
    const Json *json;
    uintptr_t kind; /* a whole word, as clauses are hashed */
} Clause;

enum { CLAUSES_MAX = 32, SCHEMA_DEPTH_MAX = 32 };

/* All that one value must satisfy. {0} allows anything. */
typedef struct {
    Clause clauses[CLAUSES_MAX];
    size_t count;
    bool impossible;
} Shape;

enum {
    TYPE_NULL = 1,
    TYPE_BOOLEAN = 2,
    TYPE_INTEGER = 4,
    TYPE_FRACTION = 8,
    TYPE_STRING = 16,
    TYPE_ARRAY = 32,
    TYPE_OBJECT = 64,
    TYPE_NUMBER = TYPE_INTEGER | TYPE_FRACTION,
    TYPE_ANY = 127,
};

/* The types on which some keyword of the schema bears. */
unsigned types_spoken_of(Converter *c, const Json *schema);

/* schema may be NULL. `via` is the keyword that holds it. */
void shape_add(Converter *c, Shape *shape, const Json *schema, const char *via);
void shape_add_clause(Converter *c, Shape *shape, const Json *json, ClauseKind kind);
/* The i-th clause's schema if it is plain, else NULL. */
const Json *shape_schema(const Shape *shape, size_t i);

/* The first choice, or NULL; how many ways it has; and the shape with one of them taken. */
const Clause *shape_choice(const Shape *shape);
size_t choice_ways(const Clause *choice);
Shape shape_after(Converter *c, const Shape *shape, const Clause *choice, size_t way);

/* The rest look only at plain clauses. */
const Json *shape_keyword(Converter *c, const Shape *shape, const char *name); /* the first */
void shape_decline(Converter *c, const Shape *shape, const char *name); /* if it has the keyword */
unsigned shape_types(Converter *c, const Shape *shape);
/* If no type is stated, only those that its keywords speak of. */
unsigned shape_written_types(Converter *c, const Shape *shape);

typedef struct {
    uint32_t min, max; /* max may be REPEAT_FOREVER */
} Counts;
Counts shape_counts(Converter *c, const Shape *shape, const char *min_name, const char *max_name);

/* ---- Listed values (values.c) ---- */

typedef struct {
    const Json *items;
    size_t count;
} Values;

bool values_are_equal(Converter *c, const Json *a, const Json *b);
/* False if the shape has no enum or const. Otherwise lists those that satisfy all of it. */
bool shape_values(Converter *c, const Shape *shape, Values *out);
/* Never wrongly false; exact for a scalar and a shape without choices, formats aside. */
bool shape_admits(Converter *c, const Shape *shape, const Json *value);
/* True only if nothing that is written for one shape satisfies the other. */
bool shape_excludes(Converter *c, const Shape *written, const Shape *other, int depth);

/* ---- Each type. These shapes have no choices. ---- */

Rule rule_for_shape(Converter *c, const Shape *shape); /* schema.c; any shape */

Rule rule_for_number(Converter *c, const Shape *shape, bool whole);
bool number_is_whole(const Json *number);
bool numbers_are_equal(const Json *a, const Json *b);
bool shape_admits_number(Converter *c, const Shape *shape, const Json *number);
bool shapes_share_no_number(Converter *c, const Shape *a, const Shape *b);

/* Only one Terms is in use at a time. */
void patterns_begin(Converter *c, Terms *terms);
/* False, having declined the keyword, if the patterns proved too large. */
bool patterns_end(Converter *c, Terms *terms, const char *name);
/* False if it was declined. */
bool pattern_read(Converter *c, Terms *terms, Str pattern, const char *name, Term *out);
bool pattern_matches(Converter *c, Str pattern, const char *name, Str text);
/* A string of the shape for which `condition`, a look-ahead, holds too. It ends the patterns. */
Rule rule_for_string(Converter *c, const Shape *shape, Terms *terms, Term condition,
                     const char *name);
bool shape_admits_string(Converter *c, const Shape *shape, Str text);
/* NULL if the format is unknown; empty if it allows any string. */
const char *format_pattern(Str name);

/* Between brackets (listing.c): the members, less any optional ones, then some extras. The members
 * are in order, or the required ones are and the others follow. */
enum { ANY_ORDER_MAX = 8 };
typedef struct {
    Rule rule;
    bool required;
} Member;
typedef struct {
    Buffer members;
    Rule extra;
    uint32_t most_extras;
    uint32_t most_in_any_order; /* if there are more optional members, they keep their order */
    bool never_empty;
} Listing;
Rule rule_for_listing(Converter *c, const Listing *listing, const char brackets[2]);

Rule rule_for_array(Converter *c, const Shape *shape);
Rule rule_for_object(Converter *c, const Shape *shape);
/* As shape_excludes, for objects. */
bool object_excludes(Converter *c, const Shape *written, const Shape *other, int depth);

#endif
