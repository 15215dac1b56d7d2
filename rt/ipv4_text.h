/* IPv4 addresses as people write them. */
#ifndef RT_IPV4_TEXT_H
#define RT_IPV4_TEXT_H

#include "rt/base.h"

enum { IPV4_BYTES = 4 };

/* Four decimal numbers between dots, into network order. */
MUST_USE bool ipv4_parse(Str text, uint8_t out[IPV4_BYTES]);

#endif
