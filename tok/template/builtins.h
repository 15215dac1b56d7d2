/* Filters, tests, methods and global functions: each is a row in a table. */
#ifndef TOK_TEMPLATE_BUILTINS_H
#define TOK_TEMPLATE_BUILTINS_H

#include "tok/template/value.h"

typedef struct {
    List positional;
    List named; /* a dict */
} Arguments;

enum { BUILTIN_MAX_PARAMETERS = 4 };

typedef struct {
    Render *r;
    Value self;                        /* what is filtered or tested, or whose method this is */
    Value arg[BUILTIN_MAX_PARAMETERS]; /* by parameter; VALUE_ABSENT if not given */
    const Arguments *all;
    int variant;
} BuiltinCall;

/* A table of these ends with a row that has no name. */
struct Builtin {
    const char *name;
    Value (*run)(const BuiltinCall *call);
    const char *parameters; /* names between spaces, optional ones ending in '?'; or "*" for any */
    int variant;            /* tells apart the rows that share a function */
    bool changes_self;
};

/* One row. */
#define BUILTIN(name, run, parameters, variant)                                                    \
    {                                                                                              \
        name, run, parameters, variant, false                                                      \
    }

extern const Builtin builtin_text_filters[], builtin_sequence_filters[], builtin_tests[],
    builtin_globals[], builtin_string_methods[], builtin_list_methods[], builtin_dict_methods[],
    builtin_loop_methods[];

/* Each returns NULL if there is no such name. */
const Builtin *builtin_find(const Builtin *table, Str name);
const Builtin *builtin_filter(Str name);
const Builtin *builtin_method(Value self, Str name);

Value builtin_call(Render *r, const Builtin *builtin, Value self, const Arguments *arguments);

/* These serve as both a filter and a method. */
Value builtin_strip(const BuiltinCall *call);
Value builtin_change_case(const BuiltinCall *call);

/* Adds to a dict the members that dict(...) would make of these arguments. */
void builtin_update_dict(Render *r, List *dict, const Arguments *arguments);
Value builtin_strftime_now(const BuiltinCall *call);

#endif
