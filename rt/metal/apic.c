/* The local APICs and the I/O APICs. Every device interrupts the first processor. */
#include "rt/metal/interrupts.h"
#include "rt/metal/paging.h"
#include "rt/metal/processor.h"
#include "rt/metal/x86.h"

enum { MSR_APIC_BASE = 0x1B, BASE_X2APIC = 1 << 10, BASE_ENABLED = 1 << 11, MSR_X2APIC = 0x800 };
enum {
    ID = 0x02,
    PRIORITY = 0x08,
    END_OF_INTERRUPT = 0x0B,
    SPURIOUS = 0x0F,
    COMMAND = 0x30,
    DESTINATION = 0x31,
    TIMER = 0x32,
    OLD_CONTROLLER_LINE = 0x35,
    TIMER_START = 0x38,
    TIMER_NOW = 0x39,
    TIMER_DIVISOR = 0x3E,
};
enum { ENABLED = 1 << 8, SENDING = 1 << 12, ASSERTED = 1 << 14, MASKED = 1 << 16, BY_16 = 3 };
enum { IO_VERSION = 1, IO_ROUTES = 0x10, ROUTE_ACTIVE_LOW = 1 << 13, ROUTE_LEVEL = 1 << 15 };

static const Acpi *tables;
static volatile uint32_t *local; /* NULL if firmware has chosen x2APIC, which is reached by MSRs */

static uint32_t local_read(uint32_t number)
{
    return local ? local[4 * number] : (uint32_t)msr_read(MSR_X2APIC + number);
}

static void local_write(uint32_t number, uint32_t value)
{
    if (local)
        local[4 * number] = value;
    else
        msr_write(MSR_X2APIC + number, value);
}

bool apic_is_present(void)
{
    enum { HAS_APIC = 1 << 9 };
    return cpu_leaf(1).edx & HAS_APIC;
}

uint32_t apic_start(void)
{
    msr_write(MSR_APIC_BASE, msr_read(MSR_APIC_BASE) | BASE_ENABLED);
    if (!local)
        msr_write(MSR_APIC_BASE, msr_read(MSR_APIC_BASE) | BASE_X2APIC);
    local_write(SPURIOUS, ENABLED | VECTOR_SPURIOUS);
    local_write(PRIORITY, 0);
    local_write(OLD_CONTROLLER_LINE, MASKED);
    local_write(TIMER_DIVISOR, BY_16);
    local_write(TIMER_START, 0);
    local_write(TIMER, VECTOR_TIMER);
    return local_read(ID) >> (local ? 24 : 0);
}

bool apic_can_address(uint32_t id)
{
    return id < (local ? UINT8_MAX : UINT32_MAX);
}

void apic_end_interrupt(void)
{
    local_write(END_OF_INTERRUPT, 0);
}

void apic_timer_set(uint32_t ticks)
{
    local_write(TIMER_START, ticks);
}

uint32_t apic_timer_left(void)
{
    return local_read(TIMER_NOW);
}

void interrupt_send(uint32_t apic_id, uint32_t signal)
{
    if (!local) {
        __asm__ volatile("mfence; lfence" : : : "memory"); /* this MSR does not wait for stores */
        msr_write(MSR_X2APIC + COMMAND, (uint64_t)apic_id << 32 | ASSERTED | signal);
        return;
    }
    bool were_on = interrupts_off();
    while (local_read(COMMAND) & SENDING)
        cpu_relax();
    local_write(DESTINATION, apic_id << 24);
    local_write(COMMAND, ASSERTED | signal);
    if (were_on)
        interrupts_on();
}

/* Selects a register, and returns the window on it. */
static volatile uint32_t *io_register(const IoApic *apic, uint32_t number)
{
    volatile uint32_t *base = (volatile uint32_t *)(uintptr_t)apic->address;
    base[0] = number;
    return base + 4;
}

static uint32_t line_count(const IoApic *apic)
{
    if (!paging_map_device(apic->address, 32))
        return 0;
    uint32_t version = *io_register(apic, IO_VERSION);
    return version == UINT32_MAX ? 0 : (version >> 16 & 0xFF) + 1;
}

void interrupts_start(const Acpi *acpi)
{
    tables = acpi;
    port_write_8(0x21, 0xFF); /* the masks of the two 8259s */
    port_write_8(0xA1, 0xFF);
    for (const IoApic *apic = acpi->io_apics; apic < acpi->io_apics + acpi->io_apic_count; apic++)
        for (uint32_t line = line_count(apic); line-- > 0;)
            *io_register(apic, IO_ROUTES + 2 * line) = MASKED;
    uint64_t base = msr_read(MSR_APIC_BASE);
    if (!(base & BASE_X2APIC))
        local = paging_map_device(base & -PAGE_SIZE, PAGE_SIZE);
    processor_at(0)->apic_id = apic_start();
}

bool interrupt_route(InterruptLine line, uint8_t vector, Error *err)
{
    static SpinLock lock;
    bool routed = false;
    spin_lock(&lock);
    for (size_t i = 0; i < tables->io_apic_count && !routed; i++) {
        const IoApic *apic = &tables->io_apics[i];
        uint32_t pin = line.number - apic->first_interrupt;
        if (pin >= line_count(apic) || !(*io_register(apic, IO_ROUTES + 2 * pin) & MASKED))
            continue;
        *io_register(apic, IO_ROUTES + 2 * pin + 1) = processor_at(0)->apic_id << 24;
        *io_register(apic, IO_ROUTES + 2 * pin) =
            vector | (line.active_low ? ROUTE_ACTIVE_LOW : 0U) | (line.level ? ROUTE_LEVEL : 0U);
        routed = true;
    }
    spin_unlock(&lock);
    return routed || fail(err, "interrupt %u is taken, or no I/O APIC has it", line.number);
}

uint32_t interrupt_message_address(void)
{
    return 0xFEE00000 | processor_at(0)->apic_id << 12;
}
