/* What the machine's ACPI tables say of its processors, interrupts, timer, power switch and virtio
 * devices. AML is searched for two fixed patterns, and never run. */
#ifndef RT_METAL_PARSE_ACPI_H
#define RT_METAL_PARSE_ACPI_H

#include "rt/metal/parse/command_line.h"
#include "rt/metal/parse/spans.h"

enum { MAX_PROCESSORS = 1024, MAX_IO_APICS = 16, MAX_MMIO_DEVICES = 64, ISA_INTERRUPTS = 16 };

typedef struct {
    uint32_t address, first_interrupt;
} IoApic;

typedef struct {
    uint32_t number;
    bool active_low, level;
} InterruptLine;

/* Writing `value` there turns the machine off. */
typedef struct {
    uint64_t address; /* 0 if there is none */
    uint16_t value;
    bool in_memory, is_byte; /* else a port; else 16 bits */
} PowerSwitch;

typedef struct {
    bool found;
    uint32_t apic_ids[MAX_PROCESSORS]; /* all different */
    size_t processor_count;
    IoApic io_apics[MAX_IO_APICS];
    size_t io_apic_count;
    InterruptLine isa[ISA_INTERRUPTS];
    uint16_t timer_port; /* 0 if there is none */
    PowerSwitch power[2];
    MmioPlace virtio[MAX_MMIO_DEVICES];
    size_t virtio_count;
} Acpi;

/* A root of 0 is looked for where a BIOS leaves it. With no tables, which is no failure, or with
 * damaged ones, *out describes a plain PC. */
MUST_USE bool acpi_read(PhysicalMemory memory, uint64_t root, Acpi *out, Error *err);

#endif
