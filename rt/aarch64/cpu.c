#include "rt/cpu.h"

#include "rt/format.h"
#include "rt/platform.h"

enum {
    HWCAP_SHA2 = 1 << 6,
    HWCAP_CPUID = 1 << 11, /* the kernel answers reads of the identification registers */
    HWCAP_ASIMDDP = 1 << 20,
};

bool cpu_has(CpuFeature feature)
{
    uint64_t bits = os_cpu_capabilities();
    uint32_t features =
        (bits & HWCAP_SHA2 ? CPU_SHA : 0U) | (bits & HWCAP_ASIMDDP ? CPU_NEON_DOT : 0U);
    return (features & feature) == feature;
}

/* A core has no name of its own, only its maker's number and its part's. */
static const char *name_of_core(uint32_t implementer, uint32_t part)
{
    enum { ARM = 0x41 };
    static const struct {
        uint32_t part;
        const char *name;
    } cores[] = {
        { 0xd03, "Cortex-A53" },  { 0xd05, "Cortex-A55" },  { 0xd07, "Cortex-A57" },
        { 0xd08, "Cortex-A72" },  { 0xd0b, "Cortex-A76" },  { 0xd0c, "Neoverse N1" },
        { 0xd40, "Neoverse V1" }, { 0xd41, "Cortex-A78" },  { 0xd44, "Cortex-X1" },
        { 0xd49, "Neoverse N2" }, { 0xd4f, "Neoverse V2" }, { 0xd84, "Neoverse V3" },
        { 0xd8e, "Neoverse N3" },
    };
    for (size_t i = 0; implementer == ARM && i < COUNT_OF(cores); i++)
        if (cores[i].part == part)
            return cores[i].name;
    return NULL;
}

/* Where cores differ, this names the one that the caller is on. */
void cpu_brand(char out[CPU_BRAND_SIZE])
{
    if (!(os_cpu_capabilities() & HWCAP_CPUID)) {
        format_text(out, CPU_BRAND_SIZE, "AArch64");
        return;
    }
    uint64_t id;
    __asm__ volatile("mrs %0, midr_el1" : "=r"(id));
    uint32_t implementer = id >> 24 & 0xff, part = id >> 4 & 0xfff;
    const char *name = name_of_core(implementer, part);
    if (name)
        format_text(out, CPU_BRAND_SIZE, "Arm %s", name);
    else
        format_text(out, CPU_BRAND_SIZE, "AArch64 implementer 0x%02x part 0x%03x", implementer,
                    part);
}

/* `yield` takes no time on a core with one thread, so a count of spins would end far too soon. */
void cpu_relax(void)
{
    __asm__ volatile("isb");
}
