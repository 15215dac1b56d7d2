/* Checks JSON without memory, as the generation loop must. */
#ifndef TOK_REPLY_WELL_FORMED_H
#define TOK_REPLY_WELL_FORMED_H

#include "rt/base.h"

/* Whether json_parse would take the text, which is UTF-8, as the value of an object's member. */
bool is_well_formed(Str text);

#endif
