/* Reservations of address space, which page faults back with memory. */
#include "rt/metal/interrupts.h"
#include "rt/metal/page_tables.h"
#include "rt/metal/power.h"
#include "rt/metal/processor.h"
#include "rt/metal/x86.h"
#include "rt/platform.h"

enum { MAX_RESERVATIONS = 16384 }; /* a connection takes up to about ten */

#define ADDRESS_LIMIT (UINT64_C(1) << 47)

typedef struct {
    Span place;
    Span large;  /* holds every range for which huge pages were asked; may be empty */
    bool ending; /* its addresses are still taken, but a touch is a fault */
} Reservation;

static Reservation reservations[MAX_RESERVATIONS]; /* ascending */
static size_t count;
static _Atomic uint64_t releases;

size_t os_page_size(void)
{
    return PAGE_SIZE;
}

static Reservation *find(uint64_t address)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (reservations[middle].place.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && reservations[low].place.start <= address ? &reservations[low] : NULL;
}

void *os_reserve(size_t size)
{
    if (!size || size > ADDRESS_LIMIT)
        return NULL;
    size = round_up(size, PAGE_SIZE);
    uint64_t mask = (size >= LARGE_PAGE_SIZE ? LARGE_PAGE_SIZE : PAGE_SIZE) - 1, start;
    size_t at = 0;
    memory_lock();
    for (;; at++) {
        start =
            ((at ? reservations[at - 1].place.end : PHYSICAL_LIMIT) + GUARD_SIZE + mask) & ~mask;
        if (at == count || start + size + GUARD_SIZE <= reservations[at].place.start)
            break;
    }
    bool fits = count < MAX_RESERVATIONS && start + size + GUARD_SIZE <= ADDRESS_LIMIT;
    if (fits) {
        memmove(reservations + at + 1, reservations + at, (count++ - at) * sizeof *reservations);
        reservations[at] = (Reservation){ .place = { start, start + size } };
    }
    memory_unlock();
    return fits ? (void *)start : NULL;
}

void os_prefer_huge_pages(void *start, size_t size)
{
    Span asked = { (uintptr_t)start, (uintptr_t)start + size };
    memory_lock();
    Reservation *r = find(asked.start);
    if (r)
        r->large = (Span){ r->large.end ? MIN(r->large.start, asked.start) : asked.start,
                           MIN(MAX(r->large.end, asked.end), r->place.end) };
    memory_unlock();
}

bool paging_fill(uint64_t address)
{
    uint64_t large = address & -LARGE_PAGE_SIZE;
    memory_lock();
    const Reservation *r = find(address);
    bool valid = r && !r->ending;
    if (valid)
        page_tables_fill(address,
                         r->large.start <= large && large + LARGE_PAGE_SIZE <= r->large.end);
    memory_unlock();
    return valid;
}

void *paging_reserve_filled(size_t size)
{
    uint8_t *start = os_reserve(size);
    ASSERT(start);
    for (size_t offset = 0; offset < size; offset += PAGE_SIZE)
        ASSERT(paging_fill((uintptr_t)start + offset));
    return start;
}

void paging_catch_up(void)
{
    Processor *self = this_processor();
    uint64_t latest = atomic_load(&releases);
    if (atomic_load(&self->releases_seen) != latest) {
        page_tables_load();
        atomic_store(&self->releases_seen, latest);
    }
}

/* A halted processor is left alone: it catches up as it wakes, before it touches anything. */
static bool is_behind(Processor *processor, uint64_t release)
{
    return !atomic_load(&processor->halted) && atomic_load(&processor->releases_seen) < release;
}

/* With interrupts on, so that two processors that wait for each other both get on. */
static void make_all_forget(uint64_t release)
{
    size_t processors = processor_count();
    bool were_on = interrupts_off();
    ASSERT(were_on);
    paging_catch_up();
    for (size_t i = 0; i < processors; i++)
        if (is_behind(processor_at(i), release))
            interrupt_send(processor_at(i)->apic_id, SIGNAL_WAKE);
    interrupts_on();
    for (size_t i = 0; i < processors; i++)
        while (is_behind(processor_at(i), release))
            cpu_relax();
}

void os_release(void *base, size_t size)
{
    Span place = { (uintptr_t)base, (uintptr_t)base + round_up(size, PAGE_SIZE) };
    memory_lock();
    Reservation *r = find(place.start);
    ASSERT(r && !r->ending && r->place.start == place.start && r->place.end == place.end);
    r->ending = true;
    Unmapped unmapped = page_tables_unmap(place);
    /* Counted under the lock, and so before a table that has gone can be replaced: a processor that
     * has cached the old one finds nothing in it. */
    bool was_backed = unmapped.small.count || unmapped.large.count;
    uint64_t release = was_backed ? atomic_fetch_add(&releases, 1) + 1 : 0;
    memory_unlock();
    if (was_backed)
        make_all_forget(release);

    memory_lock();
    r = find(place.start); /* it may have moved */
    memmove(r, r + 1, (size_t)(reservations + --count - r) * sizeof *r);
    frames_give_back(unmapped.small, unmapped.large);
    memory_unlock();
}
