/* Finds the answer in a reply. docs/eval.md has the rules; a change to them changes scores. */
#ifndef INT_EVAL_GRADING_H
#define INT_EVAL_GRADING_H

#include "rt/buffer.h"

typedef enum { ANSWER_TEXT, ANSWER_NUMBER, ANSWER_GRID } AnswerKind;

/* ANSWER_NUMBER for a key that is one number, or a worked solution that ends in "#### number". */
AnswerKind grading_kind_of(Str key);

/* Appends the answer that the text gives, in a form that is equal for equal answers; nothing if it
 * gives none. That is at most one byte longer than the text. */
void grading_canonical(AnswerKind kind, Str text, Buffer *out);

/* The index of the choice that the reply names, or `count` if it names none. */
size_t grading_choice(Str reply, const Str *choices, size_t count);

#endif
