/* A hybrid's attention is multiplied by a gate, which comes from the query's product. */
#ifndef INT_MODEL_ATTENTION_GATE_H
#define INT_MODEL_ATTENTION_GATE_H

#include "int/model/pass.h"

/* In pass->inner each query is followed by its gate. This moves the gates behind the values. */
void attention_gate_set_aside(Pass *pass, const Layer *layer);

void attention_gate_apply(Pass *pass, const Layer *layer);

#endif
