/* A score's error is in proportion to the norms of its query and key, and some models give a few
 * channels huge biases or gains. Two changes that softmax cannot see keep those norms small:
 *  - the key's bias is taken off again after rotation: see kernels/scalar/anchor.h. Where no pair
 *    turns, that shifts all of a query's scores alike, and nothing need be added back;
 *  - each pair of channels moves a power of two from the key to the query, or back, to even out
 *    their expected sizes.
 * Both come from the weights alone, never from the tokens. */
#ifndef INT_MODEL_CONDITIONING_H
#define INT_MODEL_CONDITIONING_H

#include "int/model/tensors.h"

/* Fills layer->conditioning from the layer's biases and head norms, and the model's RoPE. */
void condition_heads(Tensors *t, Layer *layer);

#endif
