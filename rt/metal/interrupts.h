/* Interrupts, from devices and between processors, and exceptions. */
#ifndef RT_METAL_INTERRUPTS_H
#define RT_METAL_INTERRUPTS_H

#include "rt/metal/parse/acpi.h"

enum {
    VECTOR_SWITCH = 48, /* raised by a thread, to let the scheduler run */
    VECTOR_WAKE,
    VECTOR_TIMER,
    VECTOR_FIRST_DEVICE = 64,
    VECTOR_SPURIOUS = 255,
};

/* As vectors.asm leaves them. */
typedef struct {
    uint64_t rdi, others[14], vector, error, rip, cs, flags, rsp, ss;
} Registers;

/* Fills the table of vectors that all processors share; interrupts_load_table makes one use it. */
void interrupts_prepare(void);
void interrupts_load_table(void);

/* Runs on the first processor with interrupts off, and may touch only memory that is backed. */
typedef void InterruptHandler(void *context);
MUST_USE bool interrupt_allocate(InterruptHandler *handler, void *context, uint8_t *vector,
                                 Error *err);

/* ---- The interrupt controllers ---- */

bool apic_is_present(void);
/* Masks every line, and starts the first processor's local APIC. The tables are borrowed. */
void interrupts_start(const Acpi *acpi);
/* Starts this processor's, and returns its id. */
uint32_t apic_start(void);
bool apic_can_address(uint32_t id);
void apic_end_interrupt(void);

MUST_USE bool interrupt_route(InterruptLine line, uint8_t vector, Error *err);
/* Where a PCI device writes a vector to raise it. */
uint32_t interrupt_message_address(void);

/* SIGNAL_START has the number of the page to start at added to it. */
enum { SIGNAL_WAKE = VECTOR_WAKE, SIGNAL_NMI = 0x400, SIGNAL_RESET = 0x500, SIGNAL_START = 0x600 };
void interrupt_send(uint32_t apic_id, uint32_t signal);

/* Counts down once, then raises VECTOR_TIMER. 0 stops it. */
void apic_timer_set(uint32_t ticks);
uint32_t apic_timer_left(void);

#endif
