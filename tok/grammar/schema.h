/* JSON Schema to GBNF. docs/structured-output.md lists the keywords. */
#ifndef TOK_GRAMMAR_SCHEMA_H
#define TOK_GRAMMAR_SCHEMA_H

#include "rt/json.h"

typedef struct {
    /* Skip each keyword that is malformed or cannot be enforced, instead of refusing it. */
    bool lenient;
    /* The value must be an object, whatever else the schema allows. */
    bool object;
    /* What "#" means in a $ref, if the schema is a part of another. */
    const Json *document;
    /* A count that starts at 0, for schemas that are to share one limit on time; or NULL. */
    uint64_t *work;
} SchemaOptions;

/* Appends rules, each on its own line, by which `rule` matches one JSON value that satisfies the
 * schema, with no white space around it. A NULL schema allows any value, so `json_object` is NULL
 * with options.object. The other rules' names begin with `rule` and "--", so any number of schemas
 * fit one grammar, each with its own $defs.
 * Input:   untrusted. rule is letters, digits and single dashes. gbnf is at the start of a line.
 * Memory:  working space is reserved and returned here.
 * Failure: gbnf has its old length, and the message names the keyword. A full buffer is a failure.
 *          If nothing satisfies the schema, `rule` matches nothing, and grammar_compile refuses a
 *          grammar whose root needs it. */
MUST_USE bool schema_write_rules(Buffer *gbnf, const char *rule, const Json *schema,
                                 SchemaOptions options, Error *err);

#endif
