/* Gated DeltaNet, a recurrent layer in place of attention. Prefill and decode follow one rule,
 * token by token. Guesses run on a copy of the state, and their inputs go to the sequence's
 * journal; those that are kept are applied by the next pass. */
#ifndef INT_MODEL_DELTA_H
#define INT_MODEL_DELTA_H

#include "int/model/pass.h"

/* pass->inner holds the results of the gate, the channels, the rate and the decay, in that order.
 * The layer's result replaces the gate's. */
void delta_apply(Pass *pass, const Layer *layer);

/* e^-(forgetting * softplus(score)) in Q28, within 2^-28 while forgetting is under 4. */
int32_t delta_decay(Value score, int64_t forgetting_q32);

#endif
