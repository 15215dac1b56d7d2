/* Stands in for boot/main.c, so that tests/rt/freestanding_test.py can drive the real entry code,
 * threads and signal handlers. */
#include "boot/main.h"
#include "rt/cpu.h"
#include "rt/format.h"
#include "rt/platform.h"
#include "rt/pool.h"
#include "rt/str.h"

enum { TASKS = 16 };

static void describe_machine(void)
{
    char brand[CPU_BRAND_SIZE];
    uint64_t entropy;
    cpu_brand(brand);
    os_entropy(&entropy, sizeof entropy);
    print_out("threads=%zu\nmemory=%llu\npeak=%llu\npage=%zu\nload=%u\nwall=%lld\nentropy=%llx\n",
              os_default_threads(), (unsigned long long)os_memory_limit(),
              (unsigned long long)os_peak_memory(), os_page_size(), os_load_average(),
              (long long)os_wall_seconds(), (unsigned long long)entropy);
    print_out("avxvnni=%d\namx=%d\n", cpu_has(CPU_AVX_VNNI), cpu_has(CPU_AMX));
    print_out("avx2=%d\navx512bw=%d\navx512=%d\nsha=%d\nbrand=%s\nvariable=%s\n", cpu_has(CPU_AVX2),
              cpu_has(CPU_AVX512_BW), cpu_has(CPU_AVX512), cpu_has(CPU_SHA), brand,
              os_getenv("PROBE"));
}

static void add_index(void *context, size_t index, size_t worker)
{
    (void)worker;
    ((uint64_t *)context)[index * CACHE_LINE] += index;
}

/* Prints the sum of every index of every loop, and what a loop took. */
static bool run_loops(size_t threads, uint64_t loops)
{
    static uint64_t sums[TASKS * CACHE_LINE];
    Pool *pool = pool_create(threads);
    if (!pool)
        return false;
    uint64_t start = os_monotonic_ns(), total = 0;
    for (uint64_t i = 0; i < loops; i++)
        pool_for(pool, TASKS, add_index, sums);
    uint64_t elapsed = os_monotonic_ns() - start;
    pool_destroy(pool);
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        total += sums[i];
    print_out("sum=%llu\nns_per_loop=%llu\n", (unsigned long long)total,
              (unsigned long long)(elapsed / MAX(loops, 1)));
    return true;
}

static void use_stack(void *kib)
{
    volatile uint8_t *bytes = __builtin_alloca(*(const uint64_t *)kib * KIB);
    bytes[0] = 1;
}

/* The second thread's stack most likely lies just below the first one's guard. */
static bool run_deep_thread(uint64_t kib)
{
    OsThread *deep = os_thread_start(use_stack, &kib);
    OsThread *neighbour = os_thread_start(use_stack, &(uint64_t){ 1 });
    if (!deep || !neighbour)
        return false;
    os_thread_join(deep);
    os_thread_join(neighbour);
    return true;
}

/* Beside idle workers, waits for the end of the input or a signal; then says which it was. */
static bool wait_for_input(bool catching)
{
    if (!pool_create(3))
        return false;
    if (catching)
        os_catch_stop_signals();
    print_out("ready\n");
    Error err;
    size_t len;
    for (uint8_t byte; os_read_stdin(&byte, 1, &len, &err) && len > 0;)
        print_err("to a log that may be closed\n");
    print_out("stop=%d\n", os_stop_requested());
    return true;
}

/* As a server that is stopping: it has seen the signal, and waits to send its last bytes. */
static void wait_again_after_a_signal(void)
{
    os_catch_stop_signals();
    print_out("ready\n");
    while (!os_stop_requested())
        os_socket_wait(NULL, 0, OS_FOREVER);
    os_clear_stop_request();
    SocketWatch watch = { { OS_STDOUT }, .wanted = SOCKET_WRITABLE };
    os_socket_wait(&watch, 1, OS_FOREVER);
    print_out("writable=%d\n", watch.ready == SOCKET_WRITABLE);
}

int engine_main(size_t count, const char *const *words)
{
    uint64_t numbers[2] = { 0 };
    for (size_t i = 1; i < count; i++)
        if (i > COUNT_OF(numbers) || !str_parse_u64(str_from_c(words[i]), &numbers[i - 1]))
            return 2;
    Str mode = str_from_c(count ? words[0] : "");
    if (str_equal_c(mode, "loops"))
        return !run_loops(numbers[0], numbers[1]);
    if (str_equal_c(mode, "stack"))
        return !run_deep_thread(numbers[0]);
    if (str_equal_c(mode, "wait") || str_equal_c(mode, "catch"))
        return !wait_for_input(str_equal_c(mode, "catch"));
    if (str_equal_c(mode, "drain"))
        wait_again_after_a_signal();
    else
        describe_machine();
    return 0;
}
