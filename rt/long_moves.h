/* Each architecture's memcpy and memset for LONG_MOVE_MIN bytes or more. */
#ifndef RT_LONG_MOVES_H
#define RT_LONG_MOVES_H

#include "rt/base.h"

enum { LONG_MOVE_MIN = 1024 };

void long_copy(void *restrict to, const void *restrict from, size_t len);
void long_fill(void *to, uint8_t byte, size_t len);

#endif
