/* Questions with their keys, from the shapes that test sets are published in. docs/eval.md lists
 * them. All input is untrusted; items point into it and into mem. */
#ifndef INT_EVAL_ITEMS_H
#define INT_EVAL_ITEMS_H

#include "int/eval/grading.h"
#include "rt/json.h"
#include "rt/sha256.h"

enum { MAX_CHOICES = 26, MAX_ITEMS = 1 << 22 };

typedef struct {
    const char *path;
    size_t line;  /* from 1 */
    Str question; /* not empty */
    Str category; /* may be empty */
    /* Of a multiple-choice item. */
    const Str *choices; /* none is empty */
    size_t choice_count, right;
    /* Of any other. */
    AnswerKind kind;
    Str key;       /* as grading_canonical gives it */
    Str solution;  /* what a worked example shows */
    bool followup; /* a further test of the same puzzle as the item before */
} Item;

/* Start with {mem, with_choices}. */
typedef struct {
    Arena *mem;
    bool with_choices;
    Item *items;
    size_t count, room;
} ItemList;

/* ---- items.c ---- */

/* Adds the items of a file's text, which has no byte order mark. The path's ending tells CSV and
 * one ARC-AGI puzzle from JSON Lines. Messages name the path and the line. */
MUST_USE bool items_parse(ItemList *list, const char *path, Str text, Error *err);

/* Of what the items say, however their file was laid out. */
void items_sha256(const Item *items, size_t count, uint8_t digest[SHA256_BYTES]);

/* Puts the item's path and line before the message, and returns false. */
bool item_blame(const Item *item, Error *err);

/* ---- item_shapes.c ---- */

/* Adds what one object holds. `place` has the path and the line. */
MUST_USE bool items_add_object(ItemList *list, const Json *object, Item place, Error *err);

#endif
