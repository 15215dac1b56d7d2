#include "rt/metal/environment.h"

#include "rt/format.h"
#include "rt/metal/settings.h"
#include "rt/metal/x86.h"
#include "rt/platform.h"
#include "rt/sha256.h"
#include "rt/str.h"

static const CommandLine *command_line;

const char *metal_setting(const char *name)
{
    return words_value(&command_line->settings, name, 0);
}

const char *os_getenv(const char *name)
{
    const char *value = NULL, *later;
    for (size_t nth = 0; (later = words_value(&command_line->variables, name, nth)); nth++)
        value = later;
    return value;
}

bool environment_start_time(int64_t *seconds)
{
    return str_parse_i64(str_from_c(metal_setting("time")), seconds) && *seconds >= 0 &&
           *seconds <= UINT32_MAX;
}

bool environment_adopt(const CommandLine *line, Error *err)
{
    command_line = line;
    const char *time = metal_setting("time"), *pci = metal_setting("pci");
    if (time && !environment_start_time(&(int64_t){ 0 }))
        return fail(err, "time= needs the seconds since 1970, not '%s'", time);
    if (pci && !str_equal_c(STR("off"), pci))
        return fail(err, "pci= can only be off, not '%s'", pci);
    return str_from_c(metal_setting("hostname")).len < HOST_NAME_SIZE ||
           fail(err, "hostname= is longer than %d bytes", HOST_NAME_SIZE - 1);
}

void os_host_name(char name[HOST_NAME_SIZE])
{
    const char *given = metal_setting("hostname");
    format_text(name, HOST_NAME_SIZE, "%s", given ? given : "");
}

const char *os_executable_path(void)
{
    return NULL;
}

uint64_t os_cpu_capabilities(void)
{
    return 0;
}

uint32_t os_load_average(void)
{
    return 0;
}

/* Without RDRAND, the cycle counts of this and earlier calls still differ from run to run. */
void os_entropy(void *bytes, size_t len)
{
    static _Atomic uint64_t history;
    bool has_rdrand = cpu_leaf(1).ecx & bit_RDRND;
    for (size_t done = 0; done < len; done += SHA256_BYTES) {
        uint64_t seed[7] = { read_cycles(), (uint64_t)os_wall_seconds() };
        seed[2] = atomic_fetch_add(&history, read_cycles());
        for (size_t i = 3; i < COUNT_OF(seed) && has_rdrand; i++)
            __asm__ volatile("rdrand %0" : "=r"(seed[i]) : : "cc");
        uint8_t digest[SHA256_BYTES];
        sha256(seed, sizeof seed, digest);
        memcpy((uint8_t *)bytes + done, digest, MIN(sizeof digest, len - done));
    }
}
