/* Puts a file into the program. The compiler does not report it as a dependency, so the Makefile
 * must name it too, by `embeds`. */
#ifndef NET_API_EMBED_H
#define NET_API_EMBED_H

#include "rt/base.h"

/* Defines `static Str name(void)`. The path is from the root of the source tree. */
#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata." #name ", \"a\"\n" #name "_start: .incbin \"" path "\"\n" #name \
            "_end:\n.popsection");                                                                 \
    extern const uint8_t name##_start[], name##_end[];                                             \
    static Str name(void)                                                                          \
    {                                                                                              \
        return (Str){ name##_start, (uintptr_t)name##_end - (uintptr_t)name##_start };             \
    }

#endif
