/* The simulator's state, its report, and the calls that tests make. */
#include "rt/format.h"
#include "rt/linux/syscall.h"
#include "rt/str.h"
#include "rt/sync.h"
#include "tests/nvidia/driver/state.h"

enum { O_RDWR = 2, O_CREAT = 0100, PROT_READ_WRITE = 3, MAP_SHARED = 1 };
enum { REPORT_LINE = 40, REPORT_LINES = sizeof(SimulatorReport) / sizeof(uint64_t) };

Simulator simulator;
static Mutex lock;
static char *report_text;

void sim_breach(const char *format, ...)
{
    char cause[512];
    va_list args;
    va_start(args, format);
    format_vtext(cause, sizeof cause, format, args);
    va_end(args);
    print_err("simulator: breach: %s\n", cause);
    os_exit(SIMULATOR_BREACH);
}

void *simulator_allocate(size_t size)
{
    void *block = arena_array(&simulator.mem, 1, size);
    ASSERT(block);
    return block;
}

/* SplitMix64. */
uint64_t simulator_random(void)
{
    uint64_t x = simulator.random += UINT64_C(0x9E3779B97F4A7C15);
    x = (x ^ x >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    x = (x ^ x >> 27) * UINT64_C(0x94D049BB133111EB);
    return x ^ x >> 31;
}

/* Mapped, so that it stays current inside the sandbox and however the process ends. */
static char *map_report(const char *path)
{
    size_t size = REPORT_LINES * REPORT_LINE;
    long file =
        LINUX_CALL(SYS_OPENAT, LINUX_AT_CWD, path, O_RDWR | O_CREAT | LINUX_O_CLOEXEC, 0666);
    REQUIRE(file >= 0 && LINUX_CALL(SYS_FTRUNCATE, file, size) == 0, "cannot write %s", path);
    long text = LINUX_CALL(SYS_MMAP, 0, size, PROT_READ_WRITE, MAP_SHARED, file, 0);
    REQUIRE(text >= 0, "cannot map %s", path);
    LINUX_CALL(SYS_CLOSE, file);
    return (char *)text;
}

static void write_report(void)
{
    static const char *const names[REPORT_LINES] = {
        "calls",    "submissions",      "launches",    "copies",     "copied_bytes",
        "failures", "peak_video_bytes", "video_bytes", "host_bytes", "objects",
        "files",    "reservations",
    };
    uint64_t values[REPORT_LINES];
    memcpy(values, &simulator.report, sizeof values);
    for (size_t i = 0; i < REPORT_LINES; i++) {
        char line[REPORT_LINE + 1];
        format_text(line, sizeof line, "%-19s%20llu\n", names[i], LONG(values[i]));
        memcpy(report_text + i * REPORT_LINE, line, REPORT_LINE);
    }
}

static void configure(const char *text)
{
    if (!simulator.mem.base) {
        Error err;
        REQUIRE(arena_create(&simulator.mem, GIB, &err), "%s", err.text);
    }
    sim_settings_read(str_from_c(text), &simulator.settings);
    simulator.random = simulator.settings.seed;
    SimulatorReport *report = &simulator.report;
    report->calls = report->submissions = report->launches = report->failures = 0;
    report->copies = report->copied_bytes = 0;
    report->peak_video_bytes = report->video_bytes;
    report_text = simulator.settings.report[0] ? map_report(simulator.settings.report) : NULL;
    sim_memory_prepare_poison();
}

void simulator_enter(void)
{
    mutex_lock(&lock);
    if (!simulator.mem.base)
        configure(os_getenv("ENGINE_SIMULATOR"));
}

void simulator_leave(void)
{
    if (report_text)
        write_report();
    mutex_unlock(&lock);
}

void simulator_configure(const char *settings)
{
    mutex_lock(&lock);
    configure(settings);
    simulator_leave();
}

void simulator_tamper(SimulatorTamper *tamper)
{
    simulator_enter();
    simulator.tamper = tamper;
    simulator_leave();
}

SimulatorReport simulator_report(void)
{
    simulator_enter();
    SimulatorReport report = simulator.report;
    simulator_leave();
    return report;
}

bool simulator_is_empty(Error *err)
{
    SimulatorReport held = simulator_report();
    if (held.files | held.reservations | held.objects | held.video_bytes | held.host_bytes)
        return fail(err,
                    "leaked: %llu files, %llu reservations, %llu objects, %llu bytes of video "
                    "memory and %llu of host memory",
                    LONG(held.files), LONG(held.reservations), LONG(held.objects),
                    LONG(held.video_bytes), LONG(held.host_bytes));
    return true;
}
