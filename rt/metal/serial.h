/* The first serial port, at 115200 baud, as all three standard streams. */
#ifndef RT_METAL_SERIAL_H
#define RT_METAL_SERIAL_H

#include "rt/metal/parse/acpi.h"

enum { SERIAL_INTERRUPT = 4 };

/* Output works after the first, and input after the second. */
void serial_start(void);
void serial_listen(InterruptLine line);

/* Writes from the start of a line with no lock, and waits until all has left the port. */
void serial_last_words(Str text);

#endif
