#include "rt/linux/limits.h"

#include "rt/buffer.h"
#include "rt/linux/syscall.h"
#include "rt/platform.h"
#include "rt/str.h"

#define SCRATCH_SIZE (64 * MIB) /* a busy container host has thousands of mounts */

/* The file at the formatted path, trimmed; empty if it cannot be read. */
PRINTF_LIKE(2, 3) static Str read_text(Arena *mem, const char *format, ...)
{
    Buffer path = buffer_make(mem, SIZE_MAX);
    va_list args;
    va_start(args, format);
    buffer_vprintf(&path, format, args);
    va_end(args);
    buffer_append_byte(&path, 0);

    Str text;
    Error ignored;
    if (path.overflow || !os_read_file((const char *)path.ptr, SIZE_MAX, mem, &text, &ignored))
        return STR("");
    return str_trim(text);
}

/* "max", "-1" and a missing file all mean no limit. */
static uint64_t parse_limit(Str text)
{
    uint64_t limit;
    return str_parse_u64(text, &limit) ? limit : UINT64_MAX;
}

/* Reads one cgroup's limit from its folder, by the file names of v2 or else of v1. */
typedef uint64_t LimitReader(Arena *mem, Str folder);

static uint64_t read_cpu_limit(Arena *mem, Str folder)
{
    Str period_text = read_text(mem, "%.*s/cpu.max", STR_ARG(folder));
    Str quota_text = str_take_until(&period_text, ' ');
    if (quota_text.len == 0) {
        quota_text = read_text(mem, "%.*s/cpu.cfs_quota_us", STR_ARG(folder));
        period_text = read_text(mem, "%.*s/cpu.cfs_period_us", STR_ARG(folder));
    }
    uint64_t quota, period;
    if (!str_parse_u64(quota_text, &quota) || !str_parse_u64(period_text, &period) || period == 0)
        return UINT64_MAX;
    return MAX(quota / period, 1);
}

static uint64_t read_memory_limit(Arena *mem, Str folder)
{
    uint64_t v2 = parse_limit(read_text(mem, "%.*s/memory.max", STR_ARG(folder)));
    uint64_t v1 = parse_limit(read_text(mem, "%.*s/memory.limit_in_bytes", STR_ARG(folder)));
    return MIN(v1, v2);
}

static bool list_has(Str list, Str item)
{
    while (list.len > 0)
        if (str_equal(str_take_until(&list, ','), item))
            return true;
    return false;
}

/* Our path in a hierarchy, from lines of "id:controllers:path". v2's has no controllers. */
static Str find_own_cgroup(Str lines, bool v2, Str controller)
{
    while (lines.len > 0) {
        Str line = str_take_until(&lines, '\n');
        str_take_until(&line, ':');
        Str controllers = str_take_until(&line, ':');
        if (v2 ? controllers.len == 0 : list_has(controllers, controller))
            return line;
    }
    return STR("");
}

/* Field n, from 0, of a line separated by spaces. */
static Str field(Str line, size_t n)
{
    while (n--)
        str_take_until(&line, ' ');
    return str_take_until(&line, ' ');
}

/* mountinfo writes a space or a backslash, which systemd's names have, as three octal digits. */
static Str unescape(Arena *mem, Str path)
{
    Buffer plain = buffer_make(mem, SIZE_MAX);
    for (size_t i = 0; i < path.len; i++) {
        const uint8_t *c = path.ptr + i;
        bool escaped = c[0] == '\\' && path.len - i > 3;
        buffer_append_byte(
            &plain, escaped ? (uint8_t)((c[1] & 7) << 6 | (c[2] & 7) << 3 | (c[3] & 7)) : c[0]);
        i += escaped ? 3 : 0;
    }
    return buffer_str(&plain);
}

/* The least limit from our cgroup up to the top of one mount, which shows the hierarchy from
 * `shown` down. If our cgroup is outside that, the top is all there is to go by. */
static uint64_t least_in_mount(Arena *mem, const char *root, Str mount_point, Str shown, Str own,
                               LimitReader *read_limit)
{
    if (!str_equal_c(shown, "/") && !str_take_prefix(&own, shown))
        own = STR("");
    if (!str_starts_with(own, STR("/")) || str_starts_with(own, STR("/..")))
        own = STR("");
    Buffer path = buffer_make(mem, SIZE_MAX);
    buffer_printf(&path, "%s%.*s%.*s", root, STR_ARG(mount_point), STR_ARG(own));
    if (path.overflow)
        return UINT64_MAX;

    uint64_t least = UINT64_MAX;
    for (Str folder = buffer_str(&path);; folder.len = str_find_last_byte(folder, '/')) {
        uint64_t limit = read_limit(mem, folder);
        least = MIN(least, limit);
        if (folder.len == path.len - own.len)
            return least;
    }
}

static uint64_t least_cgroup_limit(const char *root, Str controller, LimitReader *read_limit)
{
    Arena mem;
    Error ignored;
    if (!arena_create(&mem, SCRATCH_SIZE, &ignored))
        return UINT64_MAX;
    Str memberships = read_text(&mem, "%s/proc/self/cgroup", root);
    Str mounts = read_text(&mem, "%s/proc/self/mountinfo", root);
    if (mounts.len == 0) /* no /proc: try the usual places */
        mounts = STR("0 0 0 / /sys/fs/cgroup - cgroup2 none rw\n"
                     "0 0 0 / /sys/fs/cgroup/cpu - cgroup none cpu\n"
                     "0 0 0 / /sys/fs/cgroup/memory - cgroup none memory");

    /* A line is "id parent device root mount-point ... - type source options". */
    uint64_t least = UINT64_MAX;
    while (mounts.len > 0) {
        Str line = str_take_until(&mounts, '\n');
        size_t dash = str_find(line, STR(" - cgroup"));
        if (dash == STR_NOT_FOUND)
            continue;
        Str tail = str_skip(line, dash + STR(" - ").len);
        bool v2 = str_equal_c(field(tail, 0), "cgroup2");
        if (!v2 && !list_has(field(tail, 2), controller))
            continue;
        Str shown = unescape(&mem, field(line, 3)), mount_point = unescape(&mem, field(line, 4));
        Str own = find_own_cgroup(memberships, v2, controller);
        uint64_t limit = least_in_mount(&mem, root, mount_point, shown, own, read_limit);
        least = MIN(least, limit);
    }
    arena_destroy(&mem);
    return least;
}

uint64_t linux_cgroup_cpus(const char *root)
{
    return least_cgroup_limit(root, STR("cpu"), read_cpu_limit);
}

uint64_t linux_cgroup_memory(const char *root)
{
    return least_cgroup_limit(root, STR("memory"), read_memory_limit);
}

static bool set_has(const LinuxCpuSet *set, size_t cpu)
{
    return set->words[cpu / 64] >> cpu % 64 & 1;
}

/* A core is known by its first CPU, which begins a list such as "0,8" or "0-1". */
static size_t find_core(Arena *mem, const char *root, size_t cpu)
{
    Str siblings =
        read_text(mem, "%s/sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list", root, cpu);
    Str range = str_take_until(&siblings, ',');
    uint64_t first = parse_limit(str_take_until(&range, '-'));
    arena_rewind(mem, 0);
    return first < LINUX_MAX_CPUS ? first : cpu;
}

size_t linux_count_cores(const char *root, const LinuxCpuSet *cpus)
{
    Arena mem;
    Error ignored;
    bool can_read = arena_create(&mem, MIB, &ignored);
    LinuxCpuSet cores = { 0 };
    size_t count = 0;
    for (size_t cpu = 0; cpu < LINUX_MAX_CPUS; cpu++) {
        if (!set_has(cpus, cpu))
            continue;
        size_t core = can_read ? find_core(&mem, root, cpu) : cpu;
        count += !set_has(&cores, core);
        cores.words[core / 64] |= UINT64_C(1) << core % 64;
    }
    arena_destroy(&mem);
    return count;
}

/* If affinity cannot be asked for, /sys still tells which CPUs are online: "0-3,8-11". */
static void read_online_cpus(LinuxCpuSet *cpus)
{
    Arena mem;
    Error ignored;
    if (!arena_create(&mem, MIB, &ignored))
        return;
    for (Str list = read_text(&mem, "/sys/devices/system/cpu/online"); list.len > 0;) {
        Str range = str_take_until(&list, ',');
        uint64_t first = parse_limit(str_take_until(&range, '-'));
        uint64_t last = range.len ? parse_limit(range) : first;
        for (uint64_t cpu = first; cpu <= last && cpu < LINUX_MAX_CPUS; cpu++)
            cpus->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
    }
    arena_destroy(&mem);
}

size_t os_default_threads(void)
{
    LinuxCpuSet cpus = { 0 };
    if (LINUX_CALL(SYS_SCHED_GETAFFINITY, 0, sizeof cpus, &cpus) < 0)
        read_online_cpus(&cpus);
    uint64_t cores = linux_count_cores("", &cpus), quota = linux_cgroup_cpus("");
    return MAX(MIN(cores, quota), 1);
}

/* struct sysinfo. */
typedef struct {
    int64_t uptime;
    uint64_t loads_q16[3];
    uint64_t total_memory;
    uint64_t other_memory[8];
    uint32_t memory_unit;
} LinuxSystemInfo;

uint64_t os_memory_limit(void)
{
    LinuxSystemInfo info = { 0 };
    uint64_t limit = linux_cgroup_memory("");
    if (LINUX_CALL(SYS_SYSINFO, &info) < 0)
        return limit;
    return MIN(limit, info.total_memory * info.memory_unit);
}

uint32_t os_load_average(void)
{
    LinuxSystemInfo info = { 0 };
    LINUX_CALL(SYS_SYSINFO, &info);
    return (uint32_t)((info.loads_q16[0] * 100 + (1 << 15)) >> 16);
}

uint64_t os_peak_memory(void)
{
    /* getrusage is only the fallback: it also counts what our parent held when it forked. */
    Arena mem;
    Error ignored;
    uint64_t peak_kib = UINT64_MAX;
    if (arena_create(&mem, MIB, &ignored)) {
        for (Str lines = read_text(&mem, "/proc/self/status"); lines.len > 0;) {
            Str line = str_take_until(&lines, '\n');
            if (str_take_prefix(&line, STR("VmHWM:")))
                peak_kib = parse_limit(field(str_trim(line), 0));
        }
        arena_destroy(&mem);
    }
    struct {
        LinuxTime user, system;
        uint64_t peak_kib, others[13];
    } usage = { 0 };
    LINUX_CALL(SYS_GETRUSAGE, 0, &usage);
    return (peak_kib == UINT64_MAX ? usage.peak_kib : peak_kib) * KIB;
}
