/* How the machine ends. */
#ifndef RT_METAL_POWER_H
#define RT_METAL_POWER_H

#include "rt/metal/parse/acpi.h"

enum { STATUS_FAILED = 1, STATUS_USAGE = 2, STATUS_FAULT = 70, STATUS_INTERRUPTED = 130 };

/* Both are called once, before and after paging_start. The tables are borrowed. */
void power_adopt(const Acpi *acpi);
void power_map_switches(void);

/* Prints one line and exits. Like os_exit it takes no lock, so any code may call it. */
PRINTF_LIKE(2, 3) _Noreturn void machine_fail(int status, const char *format, ...);
/* True once a processor has begun to exit. */
bool machine_is_ending(void);

#endif
