/* Stands in for the engine on the bare-metal platform. The first word picks what to try. */
#include <stdatomic.h>

#include "boot/main.h"
#include "rt/format.h"
#include "rt/metal/x86.h"
#include "rt/platform.h"
#include "rt/sha256.h"
#include "rt/str.h"
#include "rt/sync.h"

typedef const char *const *Words;

static uint64_t number(const char *word)
{
    uint64_t value;
    ASSERT(str_parse_u64(str_from_c(word), &value));
    return value;
}

/* ---- Faults ---- */

static size_t descend(size_t depth)
{
    volatile uint8_t frame[1000];
    frame[0] = (uint8_t)depth;
    __asm__ volatile("" : : "r"(frame)); /* or Clang keeps only one byte */
    return depth ? descend(depth - 1) + frame[0] : 0;
}

static void overflow(void *unused)
{
    (void)unused;
    print_out("%zu\n", descend(OS_THREAD_STACK / 1000));
}

static void fault(Words words)
{
    static const char constant[] = "constant";
    static uint8_t returns[] = { 0xC3 };
    Str kind = str_from_c(words[0]);
    uint8_t *reserved = os_reserve(MIB);
    reserved[0] = returns[0];
    volatile uintptr_t address = 0;
    if (str_equal_c(kind, "stack"))
        overflow(NULL);
    if (str_equal_c(kind, "thread-stack"))
        os_thread_join(os_thread_start(overflow, NULL));
    if (str_equal_c(kind, "run-data"))
        ((void (*)(void))(uintptr_t)returns)();
    if (str_equal_c(kind, "run-reserved"))
        ((void (*)(void))(uintptr_t)reserved)();
    ASSERT(!str_equal_c(kind, "assertion"));
    if (str_equal_c(kind, "division"))
        address = (uintptr_t)reserved / address; /* NOLINT: planted */
    if (str_equal_c(kind, "code"))
        address = (uintptr_t)descend;
    if (str_equal_c(kind, "constant"))
        address = (uintptr_t)constant;
    if (str_equal_c(kind, "released")) {
        address = (uintptr_t)reserved;
        os_release(reserved, MIB);
    }
    *(volatile uint8_t *)address = 0; /* NOLINT: planted */
}

static void exhaust(Words words)
{
    uint8_t *memory = os_reserve(64 * GIB);
    if (number(words[0]))
        os_prefer_huge_pages(memory, 64 * GIB);
    for (size_t offset = 0; offset < 64 * GIB; offset += os_page_size())
        memory[offset] = 1;
}

/* With so little of the stack's page left that ending needs the next, which nothing has touched. */
static void leave_at_page_end(Words words)
{
    uintptr_t top = ((uintptr_t)&words - MIB) & -os_page_size();
    top += number(words[0]);
    *(volatile uint8_t *)top = 0;
    __asm__ volatile("mov %0, %%rsp; call os_exit" : : "r"(top), "D"(7) : "memory");
}

/* ---- Threads ---- */

enum { THREADS = 6, ROUNDS = 3 };

static _Atomic uint32_t turn;
static Mutex mutex;
static size_t total;

/* Only preemption lets this end with fewer processors than threads. The wait keeps a pattern in a
 * vector register: in its upper half too, with AVX. */
static void spin_in_turn(void *index)
{
    for (uint32_t mine = (uint32_t)(uintptr_t)index; mine < THREADS * ROUNDS; mine += THREADS) {
        uint32_t wide = number(os_getenv("AVX")) != 0, low, high = mine;
        __asm__ volatile("movd %[mine], %%xmm7; test %[wide], %[wide]; jz 1f\n"
                         "vinserti128 $1, %%xmm7, %%ymm7, %%ymm7\n"
                         "1: cmp %[mine], %[turn]; jne 1b\n"
                         "movd %%xmm7, %[low]; test %[wide], %[wide]; jz 2f\n"
                         "vextracti128 $1, %%ymm7, %%xmm7; vmovd %%xmm7, %[high]; 2:"
                         : [low] "=&r"(low), [high] "+&r"(high)
                         : [mine] "r"(mine), [wide] "r"(wide), [turn] "m"(turn)
                         : "cc", "memory");
        ASSERT(low == mine && high == mine);
        atomic_store(&turn, mine + 1);
    }
}

static void count_under_lock(void *unused)
{
    (void)unused;
    for (int i = 0; i < 100; i++) {
        mutex_lock(&mutex);
        size_t before = total;
        os_yield();
        total = before + 1;
        mutex_unlock(&mutex);
    }
}

/* Addresses and pages pass from thread to thread, and each must find zeros, then its own marks. */
static void churn_memory(void *index)
{
    uint8_t mark = (uint8_t)((uintptr_t)index + 1);
    for (size_t i = 0; i < 12; i++) {
        size_t size = i % 3 ? 64 * KIB << i % 4 : 4 * MIB;
        volatile uint8_t *memory = os_reserve(size);
        os_prefer_huge_pages((void *)memory, size);
        for (size_t at = 0; at < size; at += size / 16) {
            ASSERT(memory[at] == 0);
            memory[at] = mark;
        }
        os_yield();
        for (size_t at = 0; at < size; at += size / 16)
            ASSERT(memory[at] == mark);
        os_release((void *)memory, size);
    }
}

static void run_together(void (*run)(void *index))
{
    OsThread *threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = os_thread_start(run, (void *)i);
    for (size_t i = 0; i < THREADS; i++)
        os_thread_join(threads[i]);
}

static void threads(Words words)
{
    (void)words;
    run_together(spin_in_turn);
    run_together(count_under_lock);
    run_together(churn_memory);
    print_out("%zu cores, %u turns, %zu counted\n", os_default_threads(), atomic_load(&turn),
              total);
}

/* ---- Memory ---- */

enum { READING = 1, RELEASED };

/* While it takes no interrupt it keeps the page's address cached, so the release must wait. */
static void hold_on_to(void *page)
{
    (void)*(volatile uint8_t *)page;
    interrupts_off();
    atomic_store(&turn, READING);
    for (uint64_t start = os_monotonic_ns(); os_monotonic_ns() - start < 200 * NS_PER_MS;)
        ASSERT(atomic_load(&turn) != RELEASED);
    interrupts_on();
    while (atomic_load(&turn) != RELEASED)
        cpu_relax();
    (void)*(volatile uint8_t *)page;
}

static void release_under_reader(Words words)
{
    (void)words;
    void *page = os_reserve(1);
    OsThread *reader = os_thread_start(hold_on_to, page);
    while (!atomic_load(&turn))
        cpu_relax();
    os_release(page, 1);
    atomic_store(&turn, RELEASED);
    os_thread_join(reader);
}

/* Far more than there is, in turn: pages, their tables and addresses must all come back. */
static void recycle(Words words)
{
    (void)words;
    for (size_t i = 0; i < 300; i++) {
        size_t size = 1024 * GIB;
        uint8_t *memory = os_reserve(size);
        ASSERT(memory);
        os_prefer_huge_pages(memory, i % 8 ? 0 : 4 * MIB);
        for (size_t at = 0; at < 16; at++)
            ASSERT(memory[at * (i + 1) * 128 * MIB]++ == 0);
        os_release(memory, size);
    }
    ASSERT(!os_reserve(SIZE_MAX) && !os_reserve((size_t)1 << 46));
    print_out("peak %llu MiB\n", (unsigned long long)(os_peak_memory() / MIB));
}

/* Large pages come from the top, which is above 4 GiB if the machine has memory there. */
static void limit(Words words)
{
    (void)words;
    uint8_t *memory = os_reserve(8 * MIB);
    os_prefer_huge_pages(memory, 8 * MIB);
    uint64_t before = os_peak_memory();
    memory[0] = 1;
    print_out("%llu MiB, a page of %llu MiB\n", (unsigned long long)(os_memory_limit() / MIB),
              (unsigned long long)((os_peak_memory() - before) / MIB));
}

/* ---- Time, words, files and keys ---- */

static unsigned battery_clock(uint8_t field)
{
    port_write_8(0x70, field);
    unsigned digits = port_read_8(0x71);
    return digits / 16 * 10 + digits % 16;
}

static void sleep(Words words)
{
    print_out("asleep\n");
    ASSERT(!event_wait(&(Event){ 0 }, number(words[0]) * NS_PER_MS));
    print_out("awake at %lld, %u s by the battery\n", (long long)os_wall_seconds(),
              60 * battery_clock(2) + battery_clock(0));
}

static void echo(Words words)
{
    char host[HOST_NAME_SIZE];
    os_host_name(host);
    print_out("host=%s NAME=%s", host, os_getenv("NAME") ? os_getenv("NAME") : "");
    for (; *words; words++)
        print_out(" [%s]", *words);
    print_out("\n");
}

/* Prints each file below the path with its size and the hash of its last MiB. */
static bool list_below(const char *path, Arena *mem, Error *err)
{
    FileInfo info;
    if (!os_path_info(path, &info, err))
        return false;
    if (info.kind == FILE_REGULAR) {
        OsFile file;
        uint8_t digest[SHA256_BYTES], *bytes = arena_array(mem, MIB, 1);
        char hex[SHA256_HEX_SIZE];
        size_t len = MIN(info.size, MIB);
        if (!os_file_open(path, &file, NULL, err) ||
            !os_file_read_at(file, info.size - len, bytes, len, err))
            return false;
        ASSERT(!os_file_read_at(file, info.size, bytes, 1, &(Error){ 0 }));
        sha256(bytes, len, digest);
        format_hex(hex, digest, sizeof digest);
        print_out("%s %llu %s\n", path, (unsigned long long)info.size, hex);
        return true;
    }
    Str *names;
    size_t count;
    bool ok = os_list_directory(path, mem, &names, &count, err);
    for (size_t i = 0; ok && i < count; i++) {
        char inner[1024];
        format_text(inner, sizeof inner, "%s/%s", path, (const char *)names[i].ptr);
        ok = list_below(inner, mem, err);
    }
    return ok;
}

static void list(Words words)
{
    Arena mem;
    Error err;
    if (arena_create(&mem, GIB, &err) && list_below(words[0], &mem, &err))
        return;
    print_err("%s\n", err.text);
    os_exit(1);
}

/* Once so much has piled up that the driver has turned the port's interrupt off. */
static void hash_input(Words words)
{
    (void)words;
    print_out("waiting\n");
    while (port_read_8(0x3F9))
        os_futex_wait(&turn, 0, 10 * NS_PER_MS);
    Sha256 hash;
    uint8_t bytes[100];
    char hex[SHA256_HEX_SIZE];
    sha256_init(&hash);
    for (size_t len; os_read_stdin(bytes, sizeof bytes, &len, &(Error){ 0 }) && len;)
        sha256_update(&hash, bytes, len);
    sha256_final(&hash, bytes);
    format_hex(hex, bytes, SHA256_BYTES);
    print_out("%s\n", hex);
}

int engine_main(size_t count, const char *const *words)
{
    static const struct {
        const char *name;
        void (*run)(Words words);
    } trials[] = { { "fault", fault },
                   { "exhaust", exhaust },
                   { "threads", threads },
                   { "release", release_under_reader },
                   { "recycle", recycle },
                   { "limit", limit },
                   { "sleep", sleep },
                   { "echo", echo },
                   { "list", list },
                   { "input", hash_input },
                   { "leave", leave_at_page_end } };
    for (size_t i = 0; count && i < COUNT_OF(trials); i++) {
        if (str_equal_c(str_from_c(words[0]), trials[i].name)) {
            trials[i].run(words + 1);
            return 0;
        }
    }
    return 2;
}
