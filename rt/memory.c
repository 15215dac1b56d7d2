/* The four functions that a freestanding compiler may call. Short lengths use two overlapping
 * moves, middling ones a loop of vectors, and long ones the architecture's own way. */
#include "rt/long_moves.h"

typedef uint64_t Bytes16 __attribute__((vector_size(16), may_alias, aligned(1)));
typedef uint64_t Bytes8 __attribute__((may_alias, aligned(1)));
typedef uint32_t Bytes4 __attribute__((may_alias, aligned(1)));

/* Reads before it writes, so the ranges may overlap. */
#define MOVE_BOTH_ENDS(Type, to, from, len)                                                        \
    do {                                                                                           \
        Type head = *(const Type *)(from), tail = *(const Type *)((from) + (len) - sizeof(Type));  \
        *(Type *)(to) = head;                                                                      \
        *(Type *)((to) + (len) - sizeof(Type)) = tail;                                             \
    } while (0)

static inline void move_up_to_32(uint8_t *to, const uint8_t *from, size_t len)
{
    if (len >= 16) {
        MOVE_BOTH_ENDS(Bytes16, to, from, len);
    } else if (len >= 8) {
        MOVE_BOTH_ENDS(Bytes8, to, from, len);
    } else if (len >= 4) {
        MOVE_BOTH_ENDS(Bytes4, to, from, len);
    } else if (len > 0) {
        uint8_t middle = from[len / 2];
        MOVE_BOTH_ENDS(uint8_t, to, from, len);
        to[len / 2] = middle;
    }
}

static inline void move_ascending(uint8_t *to, const uint8_t *from, size_t len)
{
    for (; len > 32; to += 32, from += 32, len -= 32)
        MOVE_BOTH_ENDS(Bytes16, to, from, 32);
    move_up_to_32(to, from, len);
}

static inline void move_descending(uint8_t *to, const uint8_t *from, size_t len)
{
    for (; len > 32; len -= 32)
        MOVE_BOTH_ENDS(Bytes16, to + len - 32, from + len - 32, 32);
    move_up_to_32(to, from, len);
}

/* The parentheses keep the macros of rt/base.h away from these names. */
void *(memcpy)(void *restrict to, const void *restrict from, size_t len)
{
    if (len < LONG_MOVE_MIN)
        move_ascending(to, from, len);
    else
        long_copy(to, from, len);
    return to;
}

void *(memmove)(void *to, const void *from, size_t len)
{
    if ((uintptr_t)to - (uintptr_t)from >= len)
        move_ascending(to, from, len);
    else
        move_descending(to, from, len);
    return to;
}

void *(memset)(void *to, int byte, size_t len)
{
    uint8_t *next = to;
    if (len >= LONG_MOVE_MIN) {
        long_fill(to, (uint8_t)byte, len);
        return to;
    }
    uint64_t word = (uint8_t)byte * UINT64_C(0x0101010101010101);
    if (len >= 16) {
        Bytes16 pattern = { word, word };
        for (size_t i = 0; i < len - 16; i += 16)
            *(Bytes16 *)(next + i) = pattern;
        *(Bytes16 *)(next + len - 16) = pattern;
    } else if (len >= 8) {
        *(Bytes8 *)next = *(Bytes8 *)(next + len - 8) = word;
    } else if (len >= 4) {
        *(Bytes4 *)next = *(Bytes4 *)(next + len - 4) = (uint32_t)word;
    } else if (len > 0) {
        next[0] = next[len / 2] = next[len - 1] = (uint8_t)byte;
    }
    return to;
}

int(memcmp)(const void *a, const void *b, size_t len)
{
    const uint8_t *left = a, *right = b;
    size_t i = 0;
    while (len - i >= 8 && *(const Bytes8 *)(left + i) == *(const Bytes8 *)(right + i))
        i += 8;
    for (; i < len; i++)
        if (left[i] != right[i])
            return left[i] - right[i];
    return 0;
}
