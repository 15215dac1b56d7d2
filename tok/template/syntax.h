/* The tree of a compiled template. Each kind names the fields it uses; [] marks a chain through
 * `next`, and ? one that may be NULL. */
#ifndef TOK_TEMPLATE_SYNTAX_H
#define TOK_TEMPLATE_SYNTAX_H

#include "tok/template/operators.h"

typedef enum {
    NODE_CONSTANT,  /* constant */
    NODE_NAME,      /* name */
    NODE_LIST,      /* items[] */
    NODE_TUPLE,     /* items[] */
    NODE_DICT,      /* items[], keys and values alternating */
    NODE_ATTRIBUTE, /* subject.name */
    NODE_ITEM,      /* subject[operand] */
    NODE_SLICE,     /* subject[items[]], always three */
    NODE_CALL,      /* subject(items[]) */
    NODE_FILTER,    /* subject | builtin(items[]); no subject means a block's text */
    NODE_TEST,      /* subject is builtin(items[]) */
    NODE_NOT,       /* subject */
    NODE_SIGN,      /* op subject */
    NODE_AND,       /* subject and operand */
    NODE_OR,        /* subject or operand */
    NODE_BINARY,    /* subject op operand */
    NODE_COMPARE,   /* subject, then items[] of NODE_BINARY that have op and operand */
    NODE_CHOICE,    /* subject if condition else otherwise? */

    NODE_PRINT,      /* subject */
    NODE_IF,         /* items[] of NODE_IF that have condition? and body[] */
    NODE_FOR,        /* for target in subject if condition?: body[], else otherwise[] */
    NODE_SET,        /* target = subject */
    NODE_BLOCK,      /* the text of body[], through the filter subject?, to target? or the output */
    NODE_MACRO,      /* name(items[] of NODE_NAME with a default operand?): body[] */
    NODE_CALL_BLOCK, /* the call subject, given the macro operand as `caller` */
    NODE_BREAK,
    NODE_CONTINUE,
} NodeKind;

struct Node {
    NodeKind kind;
    int line;
    Operator op;
    bool takes_varargs, takes_kwargs, takes_caller; /* a macro whose body names them */
    Str name;
    Str keyword; /* of a named argument */
    Value constant;
    const Builtin *builtin; /* NULL for an unknown name, which fails only if it is reached */
    Node *subject, *operand, *target, *condition, *otherwise, *items, *body, *next;
};

typedef struct {
    Node *body;
    bool names_tools;                                      /* as a variable */
    bool names_developer, names_tool, names_tool_response; /* as string literals */
} Program;

/* Fills *out unless it fails. */
void parse_template(Render *r, Str source, Program *out);

#endif
