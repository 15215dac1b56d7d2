/* Time is counted in the processor's cycles, whose rate is measured at start-up. */
#ifndef RT_METAL_CLOCK_H
#define RT_METAL_CLOCK_H

#include "rt/metal/parse/acpi.h"

/* After interrupts_start, with interrupts off. */
MUST_USE bool clock_start(const Acpi *acpi, Error *err);
/* Raises VECTOR_TIMER on this processor after about that long, or earlier. */
void clock_ring_after(uint64_t ns);

#endif
