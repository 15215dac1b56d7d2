/* From a product's exact sums to their destination. */
#ifndef KERNELS_NVIDIA_DEVICE_DELIVER_H
#define KERNELS_NVIDIA_DEVICE_DELIVER_H

#include "kernels/nvidia/device/reduce.h"
#include "kernels/nvidia/device/weights.h"

_Static_assert((int)STRIP_ROWS == (int)WARP, "a warp holds a strip, a row in each lane");

/* A whole warp calls this, for one token of strip block_y(). */
DEVICE void deliver(const ProductParameters *p, uint32_t token, int64_t sum)
{
    uint32_t row = block_y() * STRIP_ROWS + lane_index();
    bool inside = row < p->rows; /* the sum of any other is 0 */
    int shift = AT(const int32_t, p->row_shifts)[row] - operand_group(p, token, 0)->lowest_step;
    Value y = rescale(sum, shift, VALUE_LIMIT);
    if (p->bias && inside)
        y = saturate(y + AT(const Value, p->bias)[row], VALUE_LIMIT);
    if (p->earlier.values && inside)
        y = saturate(y + row_at(p->earlier, token)[row], VALUE_LIMIT);
    if (p->scaled)
        y = multiply_in_warp(y, p->scale);
    UNROLLED
    for (int i = 0; i < ACTIVATION_COUNT; i++)
        if (p->activation_bit >> i & 1 && inside)
            y = activate_value((Activation)i, y);

    GLOBAL Value *out = row_at(p->out, token) + row;
    if (p->delivery == DELIVER_MULTIPLY)
        y = multiply_in_warp(inside ? *out : 0, y);
    if (!inside)
        return;
    if (p->delivery == DELIVER_LOGITS)
        AT(int32_t, p->out.values)
    [token * p->out.stride + row] = value_as_logit(y);
    else *out = p->delivery == DELIVER_ADD ? saturate(*out + y, VALUE_LIMIT) : y;
}

#endif
