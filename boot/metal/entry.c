/* Where start.asm leads: brings the machine up, then runs the command line as a thread. */
#include "boot/main.h"
#include "rt/format.h"
#include "rt/metal/clock.h"
#include "rt/metal/environment.h"
#include "rt/metal/files.h"
#include "rt/metal/interrupts.h"
#include "rt/metal/net/network.h"
#include "rt/metal/paging.h"
#include "rt/metal/power.h"
#include "rt/metal/processor.h"
#include "rt/metal/serial.h"
#include "rt/metal/threads.h"
#include "rt/metal/virtio_transport.h"
#include "rt/str.h"

extern const uint8_t trampoline_start[], trampoline_end[];

static BootInfo boot;
static Acpi acpi;
static CommandLine line;

static void run_command(void *unused)
{
    (void)unused;
    Error err;
    serial_listen(acpi.isa[SERIAL_INTERRUPT]);
    processors_start(&acpi,
                     str_make(trampoline_start, (size_t)(trampoline_end - trampoline_start)));
    if (!virtio_find_devices(&acpi, &line.settings, &err) ||
        !files_mount(&boot, &line.settings, &err))
        machine_fail(STATUS_FAILED, "%s", err.text);
    frames_note_limit();
    os_exit(engine_main(line.arguments.count, line.arguments.items));
}

_Noreturn void metal_main(uint32_t magic, uint32_t information)
{
    const PhysicalMemory reachable = { .size = 4 * GIB };
    Error err;
    serial_start();
    interrupts_prepare();
    processor_adopt_first();
    if (!apic_is_present())
        machine_fail(STATUS_FAILED, "this processor has no APIC, or firmware has turned it off");
    if (!boot_info_read(reachable, magic, information, &boot, &err))
        machine_fail(STATUS_FAILED, "%s", err.text);
    if (!acpi_read(reachable, boot.acpi_root, &acpi, &err))
        print_err("warning: using one processor, because %s\n", err.text);
    power_adopt(&acpi);
    if (!command_line_parse(str_from_c(boot.command_line), &line, &err) ||
        !environment_adopt(&line, &err) || !network_check_settings(&err))
        machine_fail(STATUS_USAGE, "%s", err.text);

    paging_start(&boot);
    power_map_switches();
    interrupts_start(&acpi);
    if (!clock_start(&acpi, &err))
        machine_fail(STATUS_FAILED, "%s", err.text);
    processor_guard_first_stacks();
    ASSERT(os_thread_start(run_command, NULL));
    threads_enter();
}
