/* rt/fixed/cubic.h and rt/fixed/exp2.h, a lane at a time. */
#ifndef KERNELS_VECTOR_EXP2_H
#define KERNELS_VECTOR_EXP2_H

#include "kernels/vector/lanes.h"
#include "rt/fixed/exp2.h"

/* Reads only the low 19 bits. */
SPECIALIZED Lanes cubic_lanes(const Cubic *cubic, Lanes x_q19)
{
    Lanes piece = x_q19 >> CUBIC_PIECE_BITS & (CUBIC_PIECES - 1);
    Lanes low = x_q19 & 0xffff, offset_word = low ^ 0x8000, none = { 0 };
    Lanes curve =
        look_up(cubic->square_q14, piece) +
        shift_signed(add_pair_dot(none, look_up(cubic->cube_q14, piece), offset_word), 19);
    Lanes slope = look_up(cubic->linear_q16, piece) +
                  shift_signed(add_pair_dot(none, curve, offset_word), 17);
    return look_up(cubic->constant_q30, piece) + shift_signed(slope * (low - 0x8000), 5);
}

SPECIALIZED Lanes exp2_neg_lanes(Lanes x_q19)
{
    Lanes x = min_unsigned(x_q19, splat(EXP2_ZERO_FROM));
    return cubic_lanes(&exp2_cubic, x) >> (x >> EXP2_INPUT_BITS);
}

#endif
