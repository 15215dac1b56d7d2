/* Codes times the operand's two byte planes, by sdot. */
#ifndef KERNELS_NEON_BYTE_DOT_H
#define KERNELS_NEON_BYTE_DOT_H

#include "kernels/neon/lanes.h"

/* Both factors are signed. The plane's lanes are all equal, so naming one spares their `dup`. */
SPECIALIZED Lanes add_quad_dot(Lanes sum, Lanes codes, Lanes plane)
{
    __asm__("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(sum) : "w"(codes), "w"(plane[0]));
    return sum;
}

#define QUAD_DOT_CODE_BITS 7
#include "kernels/vector/quad_byte_dot.h"

#endif
