/* Shows the result of each operation of the forward pass. */
#ifndef INT_MODEL_OBSERVER_H
#define INT_MODEL_OBSERVER_H

#include "int/model/pass.h"

/* In the order in which they run. An input is the operand of the product that follows it: normed,
 * where the model has a norm there, and quantized. */
typedef enum {
    OPERATION_EMBEDDING,
    OPERATION_QKV_INPUT, /* the first of a layer */
    OPERATION_QKV,
    OPERATION_ATTENTION,
    OPERATION_OUTPUT_INPUT,
    OPERATION_OUTPUT,
    OPERATION_HIDDEN_INPUT,
    OPERATION_ROUTER, /* only in a layer of experts */
    OPERATION_HIDDEN,
    OPERATION_DOWN_INPUT, /* only in one without */
    OPERATION_DOWN,       /* the last of a layer */
    OPERATION_LOGITS_INPUT,
    OPERATION_LOGITS,
    OPERATION_COUNT,
} Operation;

struct Observer {
    /* The result lies in the pass, for each of its rows. layer is NULL outside the layers. */
    void (*see)(void *context, const Pass *pass, Operation operation, const Layer *layer);
    void *context;
    bool whole_last_layer; /* for rows that want no logits too */
};

#endif
