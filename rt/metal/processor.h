/* What each processor has of its own, and how the others are started. */
#ifndef RT_METAL_PROCESSOR_H
#define RT_METAL_PROCESSOR_H

#include <stdalign.h>
#include <stdatomic.h>

#include "rt/metal/parse/acpi.h"
#include "rt/platform.h"

enum { CODE_SELECTOR = 0x08, DATA_SELECTOR = 0x10 };
enum { STACK_INTERRUPTS, STACK_EXCEPTIONS, STACK_LAST_RESORT, HANDLER_STACKS };

typedef struct __attribute__((packed)) {
    uint16_t limit;
    const void *base;
} TablePointer;

typedef struct __attribute__((packed)) {
    uint8_t unused[36];
    uint64_t stack_tops[7];
    uint8_t more_unused[10];
    uint16_t size;
} TaskState;

/* Room for XSAVE with everything up to AMX's tiles, which end at byte 11,008. */
typedef struct {
    alignas(64) uint8_t bytes[11 * KIB];
} VectorState;

typedef struct Processor {
    struct Processor *self; /* gs:0 */
    VectorState *vectors;   /* gs:8, where vectors.asm keeps those of what is running */
    size_t index;
    uint32_t apic_id;
    bool handling; /* an interrupt or a page fault */
    atomic_bool halted;
    _Atomic uint64_t releases_seen;

    /* The scheduler's. */
    OsThread *thread; /* NULL while it idles */
    bool available;   /* it idles, and has not been called */
    uint64_t slice_end, alarm;

    uint64_t descriptors[5];
    alignas(128) TaskState task;
    VectorState idle_vectors;
} Processor;

/* A thread must have interrupts off, or it may be moved to another. */
static inline Processor *this_processor(void)
{
    Processor *self;
    __asm__ volatile("mov %%gs:0, %0" : "=r"(self));
    return self;
}

/* Those that run. The first thread of every core comes before any core's second. */
size_t processor_count(void);
Processor *processor_at(size_t index);

/* Faults are reported from the first call on. The second needs paging_start. */
void processor_adopt_first(void);
void processor_guard_first_stacks(void);

/* From a thread. `trampoline` is the real-mode code that leads to processor_main. One that does not
 * start is left out, with a warning. */
void processors_start(const Acpi *acpi, Str trampoline);
void processors_stop_others(void);

/* Makes zeroed state that of a new thread. */
void vector_state_prepare(VectorState *state);

#endif
