/* A request's tools, checked. */
#ifndef TOK_REPLY_TOOLS_H
#define TOK_REPLY_TOOLS_H

#include "rt/json.h"

enum {
    TOOLS_MAX = 512,
    NAME_BYTES_MAX = 128,    /* of a tool, or of a tagged parameter */
    PARAMETERS_MAX = 1024,   /* of one tool, if they are tagged */
    PARAMETER_DEPTH_MAX = 8, /* references and choices that are followed to learn its kinds */
};

enum { TAKES_STRING = 1, TAKES_NULL = 2, TAKES_BOOLEAN = 4, TAKES_OTHER = 8 };

/* Tagged arguments have no quotes, so only the schema tells the number 1 from the string "1". */
typedef struct {
    Str name;
    unsigned takes; /* the kinds that its schema names, or TAKES_STRING if it names none */
    bool required;
} Parameter;

typedef struct {
    Str name;
    bool strict;
    const Json *schema;          /* may be NULL */
    const Parameter *parameters; /* only if tagged: one for each of the schema's `properties` */
    size_t parameter_count;
} Tool;

typedef struct {
    const Tool *items;
    size_t count;
} Tools;

/* Input:   untrusted: an array in OpenAI's chat shape.
 * Memory:  the tools point into the list.
 * Failure: the message names the item and its fault. */
MUST_USE bool tools_read(const Json *list, bool tagged, Arena *mem, Tools *out, Error *err);

/* Arena bytes for tools_copy. */
size_t tools_size(Tools tools);
/* Makes *tools independent of the list, by dropping the schemas and copying the rest. */
MUST_USE bool tools_copy(Tools *tools, Arena *mem);

/* NULL if there is none of that name. */
const Tool *tools_find(Tools tools, Str name);
/* As Parameter.takes. One that the tool does not declare is a string. */
unsigned tool_parameter_takes(const Tool *tool, Str parameter);

/* What a part of the tool's schema refers to by $ref, or NULL. */
const Json *tool_reference(const Tool *tool, const Json *schema);

/* Names hold nothing that any format would escape, or take for their end. */
bool is_name_byte(uint8_t byte);

#endif
