/* Some templates demand an id on every tool call and result, and some clients keep none. Others
 * show no ids, so that only its place tells which call a result answers. */
#ifndef TOK_TEMPLATE_CALL_IDS_H
#define TOK_TEMPLATE_CALL_IDS_H

#include "tok/template/value.h"

/* Gives an `id` to each call that has none, and a `tool_call_id` to each such result. A longer
 * conversation gets the same ids for the turns that it shares, so their prompt stays cached.
 * The results that directly follow a message are put in the order of its calls. */
void match_calls_and_results(Render *r, const List *messages);

#endif
