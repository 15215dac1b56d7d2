/* The forward pass. Decoding, prefill and scoring are all this one call, with different rows. */
#ifndef INT_MODEL_FORWARD_H
#define INT_MODEL_FORWARD_H

#include "int/model/pass.h"

/* Runs 1 to pass->capacity rows, whose sequences already have pages for them. */
void forward(Pass *pass, const Row *rows, size_t count);

#endif
