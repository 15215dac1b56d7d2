/* Simulated memory. It begins as private views of one file of poison, so a page costs nothing until
 * it is written. */
#include "rt/linux/syscall.h"
#include "tests/nvidia/driver/state.h"

#ifdef __aarch64__
enum { SYS_MEMFD = 279 };
#else
enum { SYS_MEMFD = 319 };
#endif
enum { MFD_CLOEXEC = 1, PROT_READ_WRITE = 3 };
enum { MAP_PRIVATE = 2, MAP_FIXED = 0x10, MAP_NORESERVE = 0x4000 };

#define POISON_BYTES (2 * MIB)

static OsFile poison = { -1, "the simulator's poison" };
static uint64_t video_used[MAX_CARDS];

void sim_memory_prepare_poison(void)
{
    if (poison.handle >= 0)
        return;
    poison.handle = (int)LINUX_CALL(SYS_MEMFD, "poison", MFD_CLOEXEC);
    /* No byte is zero, and no word is a small number or an address. */
    uint64_t words[8 * KIB];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = simulator_random() | UINT64_C(0x4141414141414141);
    simulator.random = simulator.settings.seed;
    Error err;
    for (size_t done = 0; done < POISON_BYTES; done += sizeof words)
        REQUIRE(os_file_write(poison, words, sizeof words, &err), "%s", err.text);
}

static uint8_t *reserve_poisoned(size_t size)
{
    uint8_t *bytes = os_reserve(size);
    REQUIRE(bytes, "this machine has no room for %zu simulated bytes", size);
    for (size_t at = 0; at < size; at += POISON_BYTES) {
        long view = LINUX_CALL(SYS_MMAP, bytes + at, MIN(POISON_BYTES, size - at), PROT_READ_WRITE,
                               MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, poison.handle, 0);
        REQUIRE(view >= 0, "this machine cannot map %zu simulated bytes", size);
    }
    return bytes;
}

static size_t epochs_size(const Memory *memory)
{
    return memory->size / SMALL_PAGE * sizeof *memory->written_in;
}

uint64_t sim_memory_free_on(size_t card)
{
    return simulator.settings.memory - MIN(video_used[card], simulator.settings.memory);
}

Memory *sim_memory_create(Location location, size_t card, size_t size)
{
    SimulatorReport *report = &simulator.report;
    if (location == IN_VIDEO) {
        if (size > sim_memory_free_on(card))
            return NULL;
        video_used[card] += size;
        report->video_bytes += size;
        report->peak_video_bytes = MAX(report->peak_video_bytes, report->video_bytes);
    } else if (location == IN_HOST) {
        report->host_bytes += size;
    }
    Memory *memory = simulator_allocate(sizeof *memory);
    *memory = (Memory){ location, card, size, reserve_poisoned(size), .driver_users = 1 };
    memory->written_in = os_reserve(epochs_size(memory));
    ASSERT(memory->written_in);
    return memory;
}

static void release_if_unused(Memory *memory)
{
    if (memory->driver_users || memory->cpu_users)
        return;
    os_release(memory->bytes, memory->size);
    os_release(memory->written_in, epochs_size(memory));
    if (memory->location == IN_HOST)
        simulator.report.host_bytes -= memory->size;
}

void sim_memory_drop(Memory *memory)
{
    if (!--memory->driver_users && memory->location == IN_VIDEO) {
        video_used[memory->card] -= memory->size;
        simulator.report.video_bytes -= memory->size;
    }
    release_if_unused(memory);
}

void sim_memory_unmap(Memory *memory)
{
    memory->cpu_users--;
    memory->cpu_address = 0;
    release_if_unused(memory);
}
