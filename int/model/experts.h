/* A layer's mixture of experts. Rows are grouped by expert, so that an expert's weights are read
 * once in a pass; a row's result is still a sum in the order of its experts, whatever shares the
 * batch. */
#ifndef INT_MODEL_EXPERTS_H
#define INT_MODEL_EXPERTS_H

#include "int/model/pass.h"

/* In this order. The first takes the router's scores from pass->inner. */

void experts_route(Pass *pass, const Layer *layer);
/* Fills pass->dispatch.hidden, with each route's weight multiplied in. */
void experts_hidden(Pass *pass, const Layer *layer);
/* Adds to pass->residual. */
void experts_down(Pass *pass, const Layer *layer);

#endif
