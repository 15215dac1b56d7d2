/* Patterns for the markup round a tool call. Each byte stands for itself, except:
 *   a space   up to GAP_MAX spaces, tabs and line feeds, as many as there are
 *   #         1 to ID_MAX letters and digits, as many as there are
 *   (...)     what is inside, if it is there; these do not nest
 * So a match is short, and to try it again when more text has come costs a constant. */
#ifndef TOK_REPLY_PATTERN_H
#define TOK_REPLY_PATTERN_H

#include "rt/base.h"

enum { GAP_MAX = 20, ID_MAX = 32 };

typedef enum {
    FIT_NO,
    FIT_SO_FAR, /* the text ends too soon to tell */
    FIT_YES,
} Fit;

/* Each takes from the front of *in, but only for FIT_YES. */
Fit pattern_take(Str *in, const char *pattern);
Fit literal_take(Str *in, const char *literal);
/* Up to NAME_BYTES_MAX bytes that a name may hold. */
Fit name_take(Str *in, Str *name);

bool ascii_is_letter_or_digit(uint8_t c);

#endif
