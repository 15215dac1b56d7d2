#ifndef TESTS_METAL_ACPI_CHECKSUMS_H
#define TESTS_METAL_ACPI_CHECKSUMS_H

#include "rt/base.h"

/* In every ACPI table that starts at a multiple of 16, so that a changed one is still parsed. */
void acpi_put_checksums_right(uint8_t *memory, size_t size);

#endif
