/* A function on [0, 1) as eight cubic pieces. Every step fits a 32-bit lane, and each row of
 * coefficients fits one AVX2 register. */
#ifndef RT_FIXED_CUBIC_H
#define RT_FIXED_CUBIC_H

#include "rt/base.h"

enum { CUBIC_PIECES = 8, CUBIC_INPUT_BITS = 19, CUBIC_PIECE_BITS = 16 };

/* About the middle of each piece. The coefficients were fitted with the floors below in place. */
typedef struct {
    int32_t constant_q30[CUBIC_PIECES];
    int32_t linear_q16[CUBIC_PIECES];
    int32_t square_q14[CUBIC_PIECES];
    int32_t cube_q14[CUBIC_PIECES];
} Cubic;

/* GPU code has no tables in memory, and defines this as a choice between constants. */
#ifndef OF_PIECE
#define OF_PIECE(coefficients, piece) (coefficients)[piece]
#endif

/* Q19 in, Q30 out. Bound: |offset| <= 2^15 and every factor is under 2^16. */
static inline int32_t cubic_q30(const Cubic *cubic, uint32_t x_q19)
{
    uint32_t piece = x_q19 >> CUBIC_PIECE_BITS;
    int32_t offset = (int32_t)(x_q19 & 0xffff) - 0x8000;
    int32_t curve =
        OF_PIECE(cubic->square_q14, piece) + (OF_PIECE(cubic->cube_q14, piece) * offset >> 19);
    int32_t slope = OF_PIECE(cubic->linear_q16, piece) + (curve * offset >> 17);
    return OF_PIECE(cubic->constant_q30, piece) + (slope * offset >> 5);
}

#endif
