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

enum {
    TAKES_STRING = 1 << 0,
    TAKES_NUMERAL = 1 << 1, /* a string that starts as a number does */
    TAKES_NULL = 1 << 2,
    TAKES_TRUE = 1 << 3,
    TAKES_FALSE = 1 << 4,
    TAKES_NUMBER = 1 << 5,
    TAKES_ARRAY = 1 << 6,
    TAKES_OBJECT = 1 << 7,
    TAKES_OTHER = 1 << 8, /* a listed array or object, or a type that JSON Schema lacks */
};

/* The words that stand for null, true and false. Templates print them as Python does, and models
 * follow. */
typedef struct {
    const char *word, *json;
    unsigned kind;
} TaggedWord;
extern const TaggedWord tagged_words[6];

/* A value that could be either a string or a number is a string. */
static inline bool takes_numbers(unsigned takes)
{
    return (takes & TAKES_NUMBER) && !(takes & TAKES_NUMERAL);
}

/* Tagged arguments have no quotes, so only the schema tells the number 1 from the string "1". */
typedef struct {
    Str name;
    const Json *schema;
    unsigned takes; /* the kinds that its schema names, or TAKES_STRING if it names none */
    bool required;
} Parameter;

typedef struct {
    Str name;
    bool strict;
    const Json *schema;          /* may be NULL */
    const Parameter *parameters; /* only if tagged: the object's `properties`, then its branches' */
    size_t parameter_count;
    const Json *object; /* only if tagged: the schema, or what it refers to */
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

/* Names hold nothing that any format would escape, or take for their end. */
bool is_name_byte(uint8_t byte);
/* The message goes on from "a name that". */
MUST_USE bool tool_name_check(Str name, Error *err);

#endif
