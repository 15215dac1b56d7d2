/* Chooses a token's experts from its router's scores. docs/arithmetic.md defines it. */
#ifndef INT_MODEL_ROUTING_H
#define INT_MODEL_ROUTING_H

#include "int/model/spec.h"

typedef struct {
    uint32_t expert;
    Value weight; /* from 0 to 1 */
} Route;

/* Writes spec->chosen_experts routes, in the order of their experts. Of equal scores, the lower
 * expert is chosen. */
void routes_choose(const ModelSpec *spec, const Value *scores, Route *routes);

/* The weight of a shared expert: the logistic function of its score. */
Value route_shared_weight(Value score);

#endif
