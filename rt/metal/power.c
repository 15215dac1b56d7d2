#include "rt/metal/power.h"

#include "rt/format.h"
#include "rt/metal/net/network.h"
#include "rt/metal/paging.h"
#include "rt/metal/processor.h"
#include "rt/metal/serial.h"
#include "rt/metal/x86.h"
#include "rt/str.h"

enum { DEBUG_EXIT_PORT = 0xF4, KEYBOARD_PORT = 0x64, KEYBOARD_RESET = 0xFE };

static const Acpi *tables;
static atomic_bool ending;

void power_adopt(const Acpi *acpi)
{
    tables = acpi;
}

void power_map_switches(void)
{
    if (tables->power[0].in_memory && tables->power[0].address)
        paging_map_device(tables->power[0].address, 1);
}

bool machine_is_ending(void)
{
    return atomic_load(&ending);
}

static void press(PowerSwitch power)
{
    if (!power.address)
        return;
    if (power.in_memory)
        *(volatile uint8_t *)power.address = (uint8_t)power.value;
    else if (power.is_byte)
        port_write_8((uint16_t)power.address, (uint8_t)power.value);
    else
        port_write_16((uint16_t)power.address, power.value);
}

/* QEMU's isa-debug-exit ends it with 2 * status + 1. Only turning off gives a plain 0. */
static _Noreturn void turn_off(int status)
{
    bool is_virtual = under_hypervisor(), has_switch = tables && tables->power[0].address;
    if (is_virtual && (status || !has_switch))
        port_write_8(DEBUG_EXIT_PORT, (uint8_t)MIN(status, INT8_MAX));
    for (size_t i = 0; has_switch && i < COUNT_OF(tables->power); i++)
        press(tables->power[i]);
    /* Monitors that have tables but no switch, as Firecracker does, end on a reset. */
    if (is_virtual && tables && tables->found && !has_switch)
        port_write_8(KEYBOARD_PORT, KEYBOARD_RESET);
    halt_for_good();
}

static _Noreturn void end(int status, const char *cause)
{
    /* From here on a page fault halts. A handler's stack is backed, and so is that of a thread that
     * holds memory_lock. */
    if (interrupts_off())
        back_next_stack_page();
    if (atomic_exchange(&ending, true))
        halt_for_good();
    processors_stop_others();
    char text[sizeof(Error) + 64];
    format_text(text, sizeof text, "%s%s%sexit status %d\n", cause ? "engine: " : "",
                cause ? cause : "", cause ? "\n" : "", status);
    serial_last_words(str_from_c(text));
    turn_off(status);
}

void os_exit(int status)
{
    if (interrupts_are_on()) /* a thread, and so free to wait */
        network_finish();
    end(status, NULL);
}

void machine_fail(int status, const char *format, ...)
{
    Error cause;
    va_list args;
    va_start(args, format);
    format_vtext(cause.text, sizeof cause.text, format, args);
    va_end(args);
    end(status, cause.text);
}
