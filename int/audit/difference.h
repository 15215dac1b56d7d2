/* Says where a receipt's JSON first parts from its replay's. */
#ifndef INT_AUDIT_DIFFERENCE_H
#define INT_AUDIT_DIFFERENCE_H

#include "rt/json.h"

/* Members are visited in the order of `replayed`, and either value may be NULL. */
MUST_USE bool json_check_same(const char *name, const Json *claimed, const Json *replayed,
                              Error *why);

#endif
