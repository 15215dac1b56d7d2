/* Products of the batch with weight matrices, shared across the pool. */
#ifndef INT_MODEL_LINEAR_H
#define INT_MODEL_LINEAR_H

#include "int/model/pass.h"

/* Makes the first `columns` values of each row, through the norm unless that is NULL, the operand
 * of the products that follow. */
void linear_input(Pass *pass, RowValues input, size_t columns, const Norm *norm);

typedef enum {
    INTO_INNER,    /* stored in pass->inner, one product's results after another's */
    INTO_HIDDEN,   /* likewise, the first one's activation, times the second if there is one */
    INTO_RESIDUAL, /* added to pass->residual */
    INTO_LOGITS,   /* each row's own */
} Destination;

void linear_apply(Pass *pass, const Linear *const *linears, size_t count, Destination destination);

/* Adds the product to pass->residual, through the norm unless that is NULL. */
void linear_add(Pass *pass, const Linear *linear, const Norm *norm);

/* The gate's product with a constant. x starts a block of it. */
void scale_values(const Kernels *kernels, Value *x, size_t count, Value factor);

#endif
