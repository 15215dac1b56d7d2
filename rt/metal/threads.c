/* Every switch happens inside an interrupt, on the processor's own stack. A thread that wants to
 * sleep, yield or end notes that and raises VECTOR_SWITCH, so it is on no list while it runs. */
#include "rt/metal/threads.h"

#include "rt/metal/clock.h"
#include "rt/metal/paging.h"
#include "rt/metal/x86.h"

#define SLICE_NS     (4 * NS_PER_MS)
#define MAPPING_SIZE (OS_THREAD_STACK + sizeof(OsThread))

typedef enum { WISH_YIELD, WISH_SLEEP, WISH_END } Wish;

/* It lies above its stack, in the same reservation. */
struct OsThread {
    VectorState vectors;
    Registers registers; /* while it does not run */
    OsThread *next;
    void (*run)(void *context);
    void *context;
    _Atomic uint32_t alive;

    Wish wish;
    _Atomic uint32_t *word;
    uint32_t expected;
    uint64_t deadline;
    Processor *waker; /* whose timer watches the deadline */
};

typedef struct {
    OsThread *first, **end;
} Queue;

extern const uint8_t idle_loop[];

static SpinLock lock;
static Queue ready = { .end = &ready.first }, sleeping = { .end = &sleeping.first };

/* A listed thread may lie behind a page table that is newer than the one that this processor has
 * cached, and a handler cannot take the page fault that would put that right. */
static void lock_queues(void)
{
    spin_lock(&lock);
    paging_catch_up();
}

static void enqueue(Queue *queue, OsThread *thread)
{
    thread->next = NULL;
    *queue->end = thread;
    queue->end = &thread->next;
}

static OsThread *unlink(Queue *queue, OsThread **link)
{
    OsThread *thread = *link;
    *link = thread->next;
    if (!*link)
        queue->end = link;
    return thread;
}

/* Calls the first idle processor, so that cores fill before their second threads do. */
static void make_ready(OsThread *thread)
{
    enqueue(&ready, thread);
    for (size_t i = 0; i < processor_count(); i++) {
        Processor *processor = processor_at(i);
        if (processor->available) {
            processor->available = false;
            if (processor != this_processor() || !processor->handling)
                interrupt_send(processor->apic_id, SIGNAL_WAKE);
            return;
        }
    }
}

static void wake(const _Atomic uint32_t *word, uint32_t count)
{
    for (OsThread **link = &sleeping.first; *link && count;) {
        if ((*link)->word == word) {
            make_ready(unlink(&sleeping, link));
            count--;
        } else {
            link = &(*link)->next;
        }
    }
}

/* Returns the next deadline that this processor watches. */
static uint64_t wake_overdue(const Processor *self, uint64_t now)
{
    uint64_t next = OS_FOREVER;
    for (OsThread **link = &sleeping.first; *link;) {
        uint64_t deadline = (*link)->waker == self ? (*link)->deadline : OS_FOREVER;
        if (deadline <= now) {
            make_ready(unlink(&sleeping, link));
        } else {
            next = MIN(next, deadline);
            link = &(*link)->next;
        }
    }
    return next;
}

/* False if the thread goes on running. */
static bool set_aside(Processor *self, OsThread *thread, const Registers *registers, uint64_t now)
{
    bool asked = registers->vector == VECTOR_SWITCH;
    if (asked && thread->wish == WISH_END) {
        wake(&thread->alive, 1);
        atomic_store(&thread->alive, 0); /* the last touch: a joiner may now free it */
        return true;
    }
    bool sleeps = asked && thread->wish == WISH_SLEEP;
    if (sleeps ? atomic_load(thread->word) != thread->expected
               : !ready.first || (!asked && now < self->slice_end))
        return false;
    thread->registers = *registers;
    thread->waker = self;
    enqueue(sleeps ? &sleeping : &ready, thread);
    return true;
}

static Registers registers_for(uintptr_t code, uintptr_t stack)
{
    enum { ALWAYS_SET = 2 };
    return (Registers){ .rip = code,
                        .cs = CODE_SELECTOR,
                        .flags = FLAG_INTERRUPTS | ALWAYS_SET,
                        .rsp = stack,
                        .ss = DATA_SELECTOR };
}

void threads_choose(Processor *self, Registers *registers)
{
    uint64_t now = os_monotonic_ns();
    if (registers->vector == VECTOR_TIMER)
        self->alarm = OS_FOREVER;
    lock_queues();
    if (self->thread && set_aside(self, self->thread, registers, now))
        self->thread = NULL;
    self->available = !self->thread && !ready.first;
    uint64_t alarm = wake_overdue(self, now);
    if (!self->thread) {
        OsThread *next = self->thread = ready.first ? unlink(&ready, &ready.first) : NULL;
        *registers = next ? next->registers : registers_for((uintptr_t)idle_loop, 0);
        self->vectors = next ? &next->vectors : &self->idle_vectors;
        self->slice_end = now;
    }
    self->available = !self->thread;
    spin_unlock(&lock);

    if (self->slice_end <= now)
        self->slice_end = now + SLICE_NS;
    if (self->thread)
        alarm = MIN(alarm, self->slice_end);
    /* Setting the timer is slow in a virtual machine, and one that rings early does no harm. */
    if (alarm < self->alarm) {
        self->alarm = alarm;
        clock_ring_after(alarm - now);
    }
}

static void call_scheduler(void)
{
    __asm__ volatile("int %0" : : "i"(VECTOR_SWITCH) : "memory");
}

void threads_enter(void)
{
    call_scheduler();
    halt_for_good();
}

bool threads_is_stack_guard(uint64_t address)
{
    OsThread *thread = this_processor()->thread;
    return thread && (uintptr_t)thread - OS_THREAD_STACK - 1 - address < GUARD_SIZE;
}

/* One instruction, so the answer holds even if the thread is moved. */
static OsThread *this_thread(void)
{
    OsThread *thread;
    __asm__ volatile("mov %%gs:%c1, %0" : "=r"(thread) : "i"(offsetof(Processor, thread)));
    return thread;
}

static void thread_main(OsThread *thread)
{
    thread->run(thread->context);
    thread->wish = WISH_END;
    call_scheduler();
}

OsThread *os_thread_start(void (*run)(void *context), void *context)
{
    uint8_t *stack = os_reserve(MAPPING_SIZE);
    if (!stack)
        return NULL;
    OsThread *thread = (OsThread *)(stack + OS_THREAD_STACK);
    for (size_t offset = 0; offset < sizeof *thread; offset += PAGE_SIZE)
        ASSERT(paging_fill((uintptr_t)thread + offset));
    vector_state_prepare(&thread->vectors);
    /* As after a call, which leaves the stack 8 bytes off its alignment. */
    thread->registers = registers_for((uintptr_t)thread_main, (uintptr_t)thread - 8);
    thread->registers.rdi = (uintptr_t)thread;
    thread->run = run;
    thread->context = context;
    atomic_store(&thread->alive, 1);
    lock_queues();
    make_ready(thread);
    spin_unlock(&lock);
    return thread;
}

void os_thread_join(OsThread *thread)
{
    while (atomic_load(&thread->alive))
        os_futex_wait(&thread->alive, 1, OS_FOREVER);
    os_release((uint8_t *)thread - OS_THREAD_STACK, MAPPING_SIZE);
}

void os_yield(void)
{
    this_thread()->wish = WISH_YIELD;
    call_scheduler();
}

void os_futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns)
{
    /* This look also backs the word's page, which the scheduler's own look could not. */
    if (atomic_load(word) != expected)
        return;
    OsThread *thread = this_thread();
    thread->wish = WISH_SLEEP;
    thread->word = word;
    thread->expected = expected;
    if (__builtin_add_overflow(os_monotonic_ns(), timeout_ns, &thread->deadline))
        thread->deadline = OS_FOREVER;
    call_scheduler();
}

void os_futex_wake(_Atomic uint32_t *word, uint32_t count)
{
    lock_queues();
    wake(word, count);
    spin_unlock(&lock);
}
