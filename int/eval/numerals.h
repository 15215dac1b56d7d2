/* Numbers as models write them, in plain text and in LaTeX. */
#ifndef INT_EVAL_NUMERALS_H
#define INT_EVAL_NUMERALS_H

#include "rt/buffer.h"

/* The first or the last number, or an empty text. A fraction is one number. */
Str numeral_find(Str text, bool last);

/* Whether all of the text is one number, and no fraction. */
bool numeral_is_decimal(Str text);

/* Appends a decimal in its shortest form, and a fraction as it is written. */
void numeral_write(Str number, Buffer *out);

#endif
