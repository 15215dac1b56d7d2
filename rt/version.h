#ifndef RT_VERSION_H
#define RT_VERSION_H

#define ENGINE_VERSION "0.1.0"

/* Changes whenever any request could give different bits. */
enum { ARITHMETIC_VERSION = 1 };

#endif
