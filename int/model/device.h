/* Where a layer runs. The forward pass is written once, against this table of operations on the
 * whole batch. The CPU carries each out at once; the GPU queues it. */
#ifndef INT_MODEL_DEVICE_H
#define INT_MODEL_DEVICE_H

#include "int/model/linear.h"
#include "int/model/observer.h"

struct Device {
    /* As in int/model/linear.h. The input is pass->residual or pass->inner. */
    void (*input)(Pass *pass, RowValues input, size_t columns, const Norm *norm);
    void (*apply)(Pass *pass, const Linear *const *linears, size_t count, Destination destination);
    void (*add)(Pass *pass, const Linear *linear, const Norm *norm);
    /* Of pass->residual, in place. */
    void (*norm)(Pass *pass, const Norm *norm);
    /* As in int/model/attention.h, with attention's gate if the model has one. */
    void (*store)(Pass *pass, const Layer *layer);
    void (*attend)(Pass *pass, const Layer *layer);
    /* Moves up the values of the rows that want logits, over the others'. Leaves pass->rows. */
    void (*keep_scored)(Pass *pass, size_t inner_columns);
    /* Gives the observer the result of the operation that came last. */
    void (*show)(Pass *pass, Operation operation, const Layer *layer);
};

extern const Device device_cpu;

#endif
