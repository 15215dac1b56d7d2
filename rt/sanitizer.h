/* Lets AddressSanitizer see inside arenas and system calls. In the product these do nothing. */
#ifndef RT_SANITIZER_H
#define RT_SANITIZER_H

#include "rt/base.h"

#if defined(__SANITIZE_ADDRESS__)
#define SANITIZED 1
#elif defined(__has_feature)
#define SANITIZED __has_feature(address_sanitizer)
#else
#define SANITIZED 0
#endif

#if SANITIZED
#include <sanitizer/asan_interface.h>
#define SANITIZER_POISON(start, size)   __asan_poison_memory_region(start, size)
#define SANITIZER_UNPOISON(start, size) __asan_unpoison_memory_region(start, size)
#define SANITIZER_CHECK(start, size)    ASSERT(!__asan_region_is_poisoned((void *)(start), size))
#else
#define SANITIZER_POISON(start, size)   ((void)(start), (void)(size))
#define SANITIZER_UNPOISON(start, size) ((void)(start), (void)(size))
#define SANITIZER_CHECK(start, size)    ((void)(start), (void)(size))
#endif

#endif
