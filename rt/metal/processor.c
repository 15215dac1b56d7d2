#include "rt/metal/processor.h"

#include "rt/format.h"
#include "rt/metal/interrupts.h"
#include "rt/metal/paging.h"
#include "rt/metal/threads.h"
#include "rt/metal/x86.h"
#include "rt/sync.h"

#define HANDLER_STACK_SIZE (16 * KIB)
#define MSR_GS_BASE        0xC0000101
/* Far more than hardware needs: the host of a virtual machine may be busy. */
#define START_TIMEOUT_NS (20 * NS_PER_SECOND)

enum { TASK_SELECTOR = 0x18, CR4_XSAVE = 1 << 18 };
enum { PARTS_SSE = 0x03, PARTS_AVX = 0x04, PARTS_AVX512 = 0xE0, PARTS_TILES = 0x60000 };

uint32_t saved_vector_parts;    /* for vectors.asm: XCR0, or 0 where there is only FXSAVE */
uint64_t processor_first_stack; /* for start.asm */

static Processor first;
static Processor *processors[MAX_PROCESSORS] = { &first };
static atomic_size_t running = 1;
static size_t cores = 1;
static Event started;

size_t processor_count(void)
{
    return atomic_load(&running);
}

Processor *processor_at(size_t index)
{
    return processors[index];
}

size_t os_default_threads(void)
{
    return cores;
}

bool os_allow_tiles(void)
{
    return (saved_vector_parts & PARTS_TILES) == PARTS_TILES;
}

/* The control words, with every exception masked. */
void vector_state_prepare(VectorState *state)
{
    memcpy(state->bytes, &(uint16_t){ 0x037F }, 2);
    memcpy(state->bytes + 24, &(uint32_t){ 0x1F80 }, 4);
}

static uint32_t choose_vector_parts(void)
{
    static const uint32_t groups[] = { PARTS_SSE, PARTS_AVX, PARTS_AVX512, PARTS_TILES };
    uint32_t offered = cpu_leaf(1).ecx & bit_XSAVE ? cpu_leaf(0xD).eax : 0, parts = 0;
    for (size_t i = 0; i < COUNT_OF(groups) && (offered & groups[i]) == groups[i]; i++)
        parts |= groups[i];
    return parts;
}

static void enable_vectors(void)
{
    if (!saved_vector_parts)
        return;
    uint64_t control;
    __asm__ volatile("mov %%cr4, %0" : "=r"(control));
    __asm__ volatile("mov %0, %%cr4" : : "r"(control | CR4_XSAVE));
    __asm__ volatile("xsetbv" : : "a"(saved_vector_parts), "d"(0), "c"(0));
    ASSERT(cpu_leaf(0xD).ebx <= sizeof(VectorState));
}

/* Its code and data segments are those of start.asm, so no register needs loading again. */
static void adopt(Processor *self)
{
    uint64_t task = (uintptr_t)&self->task;
    self->self = self;
    self->vectors = &self->idle_vectors;
    self->alarm = OS_FOREVER;
    self->task.size = sizeof self->task;
    self->descriptors[CODE_SELECTOR / 8] = 0x00AF9B000000FFFF;
    self->descriptors[DATA_SELECTOR / 8] = 0x00CF93000000FFFF;
    self->descriptors[TASK_SELECTOR / 8] = (sizeof self->task - 1) | (task & 0xFFFFFF) << 16 |
                                           UINT64_C(0x89) << 40 | (task >> 24 & 0xFF) << 56;
    self->descriptors[TASK_SELECTOR / 8 + 1] = task >> 32;
    TablePointer table = { sizeof self->descriptors - 1, self->descriptors };
    __asm__ volatile("lgdt %0; ltr %w1" : : "m"(table), "r"(TASK_SELECTOR) : "memory");
    msr_write(MSR_GS_BASE, (uintptr_t)self);
    interrupts_load_table();
    enable_vectors();
}

void processor_adopt_first(void)
{
    static alignas(16) uint8_t early_stack[HANDLER_STACK_SIZE];
    for (size_t i = 0; i < HANDLER_STACKS; i++)
        first.task.stack_tops[i] = (uintptr_t)early_stack + sizeof early_stack;
    saved_vector_parts = choose_vector_parts();
    adopt(&first);
}

static void give_stacks(Processor *processor)
{
    for (size_t i = 0; i < HANDLER_STACKS; i++)
        processor->task.stack_tops[i] =
            (uintptr_t)paging_reserve_filled(HANDLER_STACK_SIZE) + HANDLER_STACK_SIZE;
}

void processor_guard_first_stacks(void)
{
    give_stacks(&first);
}

_Noreturn void processor_main(void)
{
    adopt(processors[processor_count()]);
    apic_start();
    atomic_fetch_add(&running, 1);
    event_signal(&started);
    threads_enter();
}

/* INIT, 10 ms, then two start-up signals, of which a running processor ignores the second. */
static bool start_one(uint32_t apic_id, const uint8_t *page)
{
    Processor *processor = paging_reserve_filled(sizeof *processor);
    processor->index = processor_count();
    processor->apic_id = apic_id;
    give_stacks(processor);
    processors[processor->index] = processor;
    processor_first_stack = processor->task.stack_tops[STACK_INTERRUPTS];

    uint32_t start = SIGNAL_START | (uint32_t)((uintptr_t)page / PAGE_SIZE);
    interrupt_send(apic_id, SIGNAL_RESET);
    event_wait(&started, 10 * NS_PER_MS);
    interrupt_send(apic_id, start);
    if (event_wait(&started, NS_PER_MS))
        return true;
    interrupt_send(apic_id, start);
    if (event_wait(&started, START_TIMEOUT_NS))
        return true;
    interrupt_send(apic_id, SIGNAL_RESET);
    return false;
}

static bool shares_a_core(uint32_t apic_id, uint32_t thread_bits)
{
    for (size_t i = 0; i < processor_count(); i++)
        if (processors[i]->apic_id >> thread_bits == apic_id >> thread_bits)
            return true;
    return false;
}

void processors_start(const Acpi *acpi, Str trampoline)
{
    uint8_t *page = paging_low_page();
    if (page)
        memcpy(page, trampoline.ptr, trampoline.len);
    uint32_t thread_bits = cpu_leaf(0xB).eax & 31;
    bool tried[MAX_PROCESSORS] = { 0 };
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < acpi->processor_count; i++) {
            uint32_t id = acpi->apic_ids[i];
            if (tried[i] || shares_a_core(id, round ? 0 : thread_bits))
                continue;
            tried[i] = true;
            if (page && apic_can_address(id) && processor_count() < MAX_PROCESSORS &&
                start_one(id, page))
                cores += round == 0;
            else
                print_err("warning: the processor with APIC id %u did not start\n", id);
        }
    }
}

void processors_stop_others(void)
{
    for (size_t i = 0; i < processor_count(); i++)
        if (processors[i] != this_processor())
            interrupt_send(processors[i]->apic_id, SIGNAL_NMI);
}
