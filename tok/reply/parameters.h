/* The parameters of a tool whose arguments are tagged, and the kinds of value that each takes. */
#ifndef TOK_REPLY_PARAMETERS_H
#define TOK_REPLY_PARAMETERS_H

#include "tok/reply/tools.h"

/* Fills in the tool's object and parameters. *work starts at 0 and is shared by a request's tools.
 * The message goes on from the tool's place in the list. */
MUST_USE bool parameters_read(Tool *tool, uint64_t *work, Arena *mem, Error *err);

/* What a part of the tool's schema refers to by $ref, or NULL. */
const Json *tool_reference(const Tool *tool, const Json *schema);

#endif
