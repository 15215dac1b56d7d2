/* The string instructions, which start slowly and then outrun any loop. */
#include "rt/long_moves.h"

void long_copy(void *restrict to, const void *restrict from, size_t len)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(len) : : "memory");
}

void long_fill(void *to, uint8_t byte, size_t len)
{
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(len) : "a"(byte) : "memory");
}
