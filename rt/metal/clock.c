#include "rt/metal/clock.h"

#include "rt/metal/environment.h"
#include "rt/metal/interrupts.h"
#include "rt/metal/x86.h"
#include "rt/platform.h"

__extension__ typedef unsigned __int128 Wide;

enum { ACPI_TIMER_HZ = 3579545, PIT_HZ = 1193182, PIT_COUNTER = 0x40, PIT_MODE = 0x43 };
enum { MOST_TRIES = 200 };

/* Some 10 to 30 ms: under the 55 ms in which the PIT wraps. */
#define TRIAL_CYCLES (UINT64_C(1) << 25)

static uint16_t acpi_timer_port;
static uint64_t first_cycle, ns_per_cycle_q32, ticks_per_ns_q32;
static int64_t first_wall_second;

/* Each counts upwards. */
typedef uint32_t Counter(void);

static uint32_t read_acpi_timer(void)
{
    return port_read_32(acpi_timer_port);
}

static uint32_t read_pit(void)
{
    port_write_8(PIT_MODE, 0); /* latches the count */
    uint32_t low = port_read_8(PIT_COUNTER);
    return -(low | (uint32_t)port_read_8(PIT_COUNTER) << 8);
}

static uint32_t read_apic_timer(void)
{
    return -apic_timer_left();
}

typedef struct {
    uint64_t cycle;
    uint32_t count;
} Reading;

/* The quickest of several, since a host or the firmware may take the processor away during one. */
static Reading take_reading(Counter *read)
{
    Reading best = { 0 };
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < 8; i++) {
        uint64_t before = read_cycles();
        uint32_t count = read();
        uint64_t taken = read_cycles() - before;
        if (taken < least) {
            least = taken;
            best = (Reading){ before + taken / 2, count };
        }
    }
    return best;
}

/* Counts per cycle, in Q32; 0 if the counter stands still. A trial that was held up for so long
 * that the counter wrapped is wrong, so two in a row must agree to a part in 512. */
static uint64_t measure_rate(Counter *read, uint32_t mask)
{
    uint64_t previous = 0;
    for (int i = 0; i < MOST_TRIES; i++) {
        Reading start = take_reading(read);
        while (read_cycles() - start.cycle < TRIAL_CYCLES)
            cpu_relax();
        Reading end = take_reading(read);
        uint64_t cycles = end.cycle - start.cycle;
        uint64_t rate = ((uint64_t)((end.count - start.count) & mask) << 32) / cycles;
        if (i && MAX(rate, previous) - MIN(rate, previous) <= rate / 512)
            return (rate + previous) / 2;
        previous = rate;
    }
    return 0;
}

/* 0 if nothing tells. Bound: hz < 2^22, so hz << 32 fits. */
static uint64_t find_cycles_per_second(void)
{
    uint64_t rate = acpi_timer_port ? measure_rate(read_acpi_timer, 0xFFFFFF) : 0;
    if (rate)
        return ((uint64_t)ACPI_TIMER_HZ << 32) / rate;
    port_write_8(PIT_MODE, 0x34); /* counter 0 counts down from 65,536, over and over */
    port_write_8(PIT_COUNTER, 0);
    port_write_8(PIT_COUNTER, 0);
    rate = measure_rate(read_pit, 0xFFFF);
    if (rate)
        return ((uint64_t)PIT_HZ << 32) / rate;

    CpuLeaf crystal = cpu_leaf(0x15), host = { 0 };
    if (under_hypervisor())
        __cpuid(0x40000000, host.eax, host.ebx, host.ecx, host.edx);
    if (host.eax >= 0x40000010) {
        __cpuid(0x40000010, host.eax, host.ebx, host.ecx, host.edx);
        return host.eax * UINT64_C(1000);
    }
    return crystal.eax ? (uint64_t)crystal.ecx * crystal.ebx / crystal.eax : 0;
}

/* ---- The battery's clock ---- */

enum { SECOND = 0, MINUTE = 2, HOUR = 4, DAY = 7, MONTH = 8, YEAR = 9, STATUS = 10, FORMAT = 11 };

static uint8_t read_cmos(uint8_t number)
{
    port_write_8(0x70, number);
    return port_read_8(0x71);
}

static int64_t decode(uint8_t value, uint8_t format)
{
    enum { IS_BINARY = 4 };
    return format & IS_BINARY ? value : value / 16 * 10 + value % 16;
}

/* Taken as UTC in the years 2000 to 2099, where every fourth is a leap year. 0 if there is none. */
static int64_t read_date_once(void)
{
    enum { HAS_24_HOURS = 2, AFTERNOON = 0x80, DAYS_TO_2000 = 10957 };
    static const int16_t days_before[] = { 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334 };
    uint8_t format = read_cmos(FORMAT), raw_hour = read_cmos(HOUR);
    int64_t year = decode(read_cmos(YEAR), format), month = decode(read_cmos(MONTH), format);
    int64_t hour = decode(raw_hour & (AFTERNOON - 1), format);
    if (month < 1 || month > 12)
        return 0;
    if (!(format & HAS_24_HOURS))
        hour = hour % 12 + (raw_hour & AFTERNOON ? 12 : 0);
    int64_t days = DAYS_TO_2000 + 365 * year + (year + (month > 2 ? 4 : 3)) / 4 +
                   days_before[month - 1] + decode(read_cmos(DAY), format) - 1;
    return ((days * 24 + hour) * 60 + decode(read_cmos(MINUTE), format)) * 60 +
           decode(read_cmos(SECOND), format);
}

static int64_t read_date(void)
{
    enum { UPDATING = 0x80 };
    for (int i = 0; i < MOST_TRIES; i++) {
        int64_t seconds = read_date_once();
        if (!(read_cmos(STATUS) & UPDATING) && seconds == read_date_once())
            return seconds;
    }
    return 0;
}

/* ---- Using it ---- */

bool clock_start(const Acpi *acpi, Error *err)
{
    acpi_timer_port = acpi->timer_port;
    uint64_t cycles_per_second = find_cycles_per_second();
    if (!cycles_per_second)
        return fail(err, "cannot measure time: there is no steady ACPI timer or PIT");
    ns_per_cycle_q32 = (NS_PER_SECOND << 32) / cycles_per_second;

    apic_timer_set(UINT32_MAX);
    ticks_per_ns_q32 = (measure_rate(read_apic_timer, UINT32_MAX) << 32) / ns_per_cycle_q32;
    apic_timer_set(0);
    if (!environment_start_time(&first_wall_second))
        first_wall_second = read_date();
    first_cycle = read_cycles();
    return ticks_per_ns_q32 || fail(err, "cannot measure time: the APIC timer is not steady");
}

/* Bound: ns < 2^32, and a tick of the divided timer is longer than a nanosecond. */
void clock_ring_after(uint64_t ns)
{
    apic_timer_set((uint32_t)(MIN(ns, 4 * NS_PER_SECOND) * ticks_per_ns_q32 >> 32) + 1);
}

/* Processors' counters may differ a little, so no answer is below an earlier one. */
uint64_t os_monotonic_ns(void)
{
    static _Atomic uint64_t latest;
    uint64_t cycle = read_cycles();
    uint64_t now =
        (uint64_t)((Wide)(MAX(cycle, first_cycle) - first_cycle) * ns_per_cycle_q32 >> 32);
    uint64_t seen = atomic_load(&latest);
    while (seen < now && !atomic_compare_exchange_weak(&latest, &seen, now))
        cpu_relax();
    return MAX(seen, now);
}

int64_t os_wall_seconds(void)
{
    return first_wall_second + (int64_t)(os_monotonic_ns() / NS_PER_SECOND);
}
