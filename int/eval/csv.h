/* Comma-separated values, as RFC 4180 has them, with any line endings. */
#ifndef INT_EVAL_CSV_H
#define INT_EVAL_CSV_H

#include "rt/json.h"

/* Takes one row from the front of *in, as an array of strings.
 * Input:   untrusted. A quoted field may hold commas, doubled quotes and line ends, which become
 * LF. Memory:  the array and its quoted fields live in mem; the other fields point into *in. */
MUST_USE bool csv_take_row(Str *in, Arena *mem, Json *row, Error *err);

#endif
