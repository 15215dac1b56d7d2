#include "rt/metal/interrupts.h"

#include "rt/metal/paging.h"
#include "rt/metal/power.h"
#include "rt/metal/processor.h"
#include "rt/metal/threads.h"
#include "rt/metal/x86.h"

enum { NMI = 2, DOUBLE_FAULT = 8, PAGE_FAULT = 14, MACHINE_CHECK = 18, EXCEPTIONS = 32 };
enum { VECTORS = 256, STUB_SIZE = 16, INTERRUPT_GATE = 0x8E };
enum { FAULT_PRESENT = 1, FAULT_WRITE = 2, FAULT_FETCH = 16 };

typedef struct {
    uint16_t low, selector;
    uint8_t stack, type;
    uint16_t middle;
    uint32_t high, unused;
} Gate;

extern const uint8_t interrupt_stubs[];

static Gate gates[VECTORS];
static struct {
    InterruptHandler *run;
    void *context;
} handlers[VECTOR_SPURIOUS - VECTOR_FIRST_DEVICE];
static atomic_size_t handler_count;

void interrupts_prepare(void)
{
    for (size_t vector = 0; vector < VECTORS; vector++) {
        uintptr_t stub = (uintptr_t)interrupt_stubs + vector * STUB_SIZE;
        bool strikes_anywhere = vector == NMI || vector == DOUBLE_FAULT || vector == MACHINE_CHECK;
        int stack = strikes_anywhere      ? STACK_LAST_RESORT
                    : vector < EXCEPTIONS ? STACK_EXCEPTIONS
                                          : STACK_INTERRUPTS;
        gates[vector] = (Gate){ .low = (uint16_t)stub,
                                .middle = (uint16_t)(stub >> 16),
                                .selector = CODE_SELECTOR,
                                .stack = (uint8_t)(stack + 1),
                                .type = INTERRUPT_GATE };
    }
}

void interrupts_load_table(void)
{
    TablePointer table = { sizeof gates - 1, gates };
    __asm__ volatile("lidt %0" : : "m"(table) : "memory");
}

bool interrupt_allocate(InterruptHandler *handler, void *context, uint8_t *vector, Error *err)
{
    size_t index = atomic_fetch_add(&handler_count, 1);
    if (index >= COUNT_OF(handlers))
        return fail(err, "more than %zu devices need an interrupt", COUNT_OF(handlers));
    handlers[index].context = context;
    handlers[index].run = handler;
    *vector = (uint8_t)(VECTOR_FIRST_DEVICE + index);
    return true;
}

static const char *exception_name(uint64_t vector)
{
    static const char *const names[EXCEPTIONS] = {
        [0] = "division error",
        [NMI] = "non-maskable interrupt",
        [3] = "breakpoint",
        [6] = "invalid instruction",
        [DOUBLE_FAULT] = "double fault",
        [12] = "invalid stack address",
        [13] = "protection fault",
        [MACHINE_CHECK] = "machine check",
    };
    return names[vector] ? names[vector] : "unexpected exception";
}

static const char *page_fault_name(uint64_t address, uint64_t error)
{
    if (threads_is_stack_guard(address))
        return "stack overflow";
    if (error & FAULT_FETCH)
        return "jump to what is not code";
    if (!(error & FAULT_PRESENT))
        return error & FAULT_WRITE ? "write to unmapped memory" : "read of unmapped memory";
    bool is_code = address >= (uintptr_t)code_start && address < (uintptr_t)code_end;
    return is_code ? "write to code" : "write to a constant";
}

static void handle_exception(const Registers *r)
{
    unsigned long long address, at = r->rip;
    __asm__ volatile("mov %%cr2, %0" : "=r"(address));
    Processor *self = this_processor();
    if (r->vector != PAGE_FAULT)
        machine_fail(STATUS_FAULT, "fault on processor %zu: %s (vector %d, code 0x%x) at 0x%llx",
                     self->index, exception_name(r->vector), (int)r->vector, (unsigned)r->error,
                     at);
    /* Inside a handler, the way here has overwritten the thread's saved vector state. */
    bool was_handling = self->handling;
    self->handling = true;
    if (was_handling || r->error & (FAULT_PRESENT | FAULT_FETCH) || !paging_fill(address))
        machine_fail(STATUS_FAULT, "fault on processor %zu: %s (address 0x%llx) at 0x%llx",
                     self->index, page_fault_name(address, r->error), address, at);
    self->handling = false;
}

void interrupt_dispatch(Registers *registers)
{
    uint64_t vector = registers->vector, device = vector - VECTOR_FIRST_DEVICE;
    if (machine_is_ending())
        halt_for_good();
    if (vector < EXCEPTIONS) {
        handle_exception(registers);
        return;
    }
    Processor *self = this_processor();
    self->handling = true;
    atomic_store(&self->halted, false);
    paging_catch_up();
    if (device < COUNT_OF(handlers) && handlers[device].run)
        handlers[device].run(handlers[device].context);
    if (vector > VECTOR_SWITCH && vector != VECTOR_SPURIOUS)
        apic_end_interrupt();
    threads_choose(self, registers);
    atomic_store(&self->halted, !self->thread);
    self->handling = false;
}
