/* The privileged instructions, and the lock that code shares with interrupt handlers. */
#ifndef RT_METAL_X86_H
#define RT_METAL_X86_H

#include <cpuid.h>
#include <stdatomic.h>

#include "rt/base.h"
#include "rt/cpu.h"

enum { FLAG_INTERRUPTS = 1 << 9 };

/* port_read_8, port_write_8 and so on. */
#define PORT_ACCESS(bits)                                                                          \
    static inline uint##bits##_t port_read_##bits(uint16_t port)                                   \
    {                                                                                              \
        uint##bits##_t value;                                                                      \
        __asm__ volatile("in %1, %0" : "=a"(value) : "d"(port) : "memory");                        \
        return value;                                                                              \
    }                                                                                              \
    static inline void port_write_##bits(uint16_t port, uint##bits##_t value)                      \
    {                                                                                              \
        __asm__ volatile("out %0, %1" : : "a"(value), "d"(port) : "memory");                       \
    }
PORT_ACCESS(8)
PORT_ACCESS(16)
PORT_ACCESS(32)

static inline uint64_t msr_read(uint32_t number)
{
    uint32_t low, high;
    __asm__ volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(number));
    return (uint64_t)high << 32 | low;
}

static inline void msr_write(uint32_t number, uint64_t value)
{
    __asm__ volatile("wrmsr" : : "c"(number), "a"((uint32_t)value), "d"(value >> 32) : "memory");
}

static inline uint64_t read_cycles(void)
{
    uint32_t low, high;
    __asm__ volatile("lfence; rdtsc" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
}

typedef struct {
    uint32_t eax, ebx, ecx, edx;
} CpuLeaf;

/* Subleaf 0; all zero if the processor has no such leaf. */
static inline CpuLeaf cpu_leaf(uint32_t number)
{
    CpuLeaf leaf = { 0 };
    __get_cpuid_count(number, 0, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
    return leaf;
}

static inline bool under_hypervisor(void)
{
    return cpu_leaf(1).ecx >> 31;
}

/* The flags pass through the stack, below the 128 bytes that a leaf function may be using. */
static inline bool interrupts_are_on(void)
{
    uint64_t flags;
    __asm__ volatile("lea -128(%%rsp), %%rsp; pushf; pop %0; lea 128(%%rsp), %%rsp" : "=r"(flags));
    return flags & FLAG_INTERRUPTS;
}

/* Returns whether they were on. */
static inline bool interrupts_off(void)
{
    bool were_on = interrupts_are_on();
    __asm__ volatile("cli" : : : "memory");
    return were_on;
}

static inline void interrupts_on(void)
{
    __asm__ volatile("sti" : : : "memory");
}

/* A thread's stack is backed as it is touched. For code that cannot take a page fault. */
static inline void back_next_stack_page(void)
{
    __asm__ volatile("testb $0, (%%rsp); testb $0, -4096(%%rsp)" : : : "cc", "memory");
}

static inline _Noreturn void halt_for_good(void)
{
    for (;;)
        __asm__ volatile("cli; hlt");
}

/* Starts as {0}. Its holder is not interrupted, and so not preempted. */
typedef struct {
    atomic_bool held;
    bool interrupts_were_on;
} SpinLock;

static inline void spin_lock(SpinLock *lock)
{
    bool were_on = interrupts_off();
    while (atomic_exchange(&lock->held, true))
        while (atomic_load(&lock->held))
            cpu_relax();
    lock->interrupts_were_on = were_on;
}

static inline void spin_unlock(SpinLock *lock)
{
    bool were_on = lock->interrupts_were_on;
    atomic_store(&lock->held, false);
    if (were_on)
        interrupts_on();
}

#endif
