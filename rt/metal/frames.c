/* Memory that was never used stays in spans, untouched, so a virtual machine's host need not back
 * it. Small pages come off their fronts and large ones off their ends. */
#include "rt/metal/frames.h"

#include "rt/metal/net/network.h"
#include "rt/metal/power.h"
#include "rt/metal/virtio.h"
#include "rt/metal/x86.h"
#include "rt/platform.h"

static SpinLock lock;
static Span fresh[2 * MAX_SPANS];
static size_t fresh_count;
static FrameList free_small, free_large;
static uint64_t total_bytes, used_bytes, peak_bytes, limit_bytes;

void memory_lock(void)
{
    back_next_stack_page();
    spin_lock(&lock);
}

void memory_unlock(void)
{
    spin_unlock(&lock);
}

static void add_fresh(uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    fresh[fresh_count++] = (Span){ start, end };
    total_bytes += end - start;
}

void frames_start(const SpanSet *free)
{
    for (const Span *span = free->items; span < free->items + free->count; span++) {
        uint64_t start = round_up(span->start, PAGE_SIZE), end = span->end & -PAGE_SIZE;
        uint64_t large_end = MAX(start, end & -LARGE_PAGE_SIZE);
        add_fresh(start, large_end);
        add_fresh(large_end, end);
    }
}

void frame_list_add(FrameList *list, uint64_t frame)
{
    *(uint64_t *)frame = list->first;
    list->first = frame;
    if (!list->count++)
        list->last = frame;
}

static uint64_t take_listed(FrameList *list)
{
    if (!list->count)
        return 0;
    uint64_t frame = list->first;
    list->first = *(uint64_t *)frame;
    list->count--;
    return frame;
}

static void prepend(FrameList *list, FrameList front)
{
    if (!front.count)
        return;
    *(uint64_t *)front.last = list->first;
    *list = (FrameList){ front.first, list->count ? list->last : front.last,
                         list->count + front.count };
}

void frames_give_back(FrameList small, FrameList large)
{
    prepend(&free_small, small);
    prepend(&free_large, large);
    used_bytes -= small.count * PAGE_SIZE + large.count * LARGE_PAGE_SIZE;
}

static uint64_t take_front(uint64_t size)
{
    for (Span *span = fresh; span < fresh + fresh_count; span++) {
        if (span->end - span->start >= size) {
            span->start += size;
            return span->start - size;
        }
    }
    return 0;
}

static uint64_t hand_out(uint64_t frame, size_t size)
{
    if (frame) {
        memset((void *)frame, 0, size);
        used_bytes += size;
        peak_bytes = MAX(peak_bytes, used_bytes);
    }
    return frame;
}

uint64_t frame_take(void)
{
    uint64_t frame = free_small.count ? take_listed(&free_small) : take_front(PAGE_SIZE);
    if (!frame) {
        frame = take_listed(&free_large);
        if (!frame)
            machine_fail(STATUS_FAILED, "out of memory: all %llu MiB that were free are in use",
                         (unsigned long long)(total_bytes / MIB));
        for (size_t offset = PAGE_SIZE; offset < LARGE_PAGE_SIZE; offset += PAGE_SIZE)
            frame_list_add(&free_small, frame + offset);
    }
    return hand_out(frame, PAGE_SIZE);
}

uint64_t frame_take_large(void)
{
    uint64_t frame = take_listed(&free_large);
    for (size_t i = fresh_count; i-- > 0 && !frame;)
        if (fresh[i].end % LARGE_PAGE_SIZE == 0 && fresh[i].end - fresh[i].start >= LARGE_PAGE_SIZE)
            frame = fresh[i].end -= LARGE_PAGE_SIZE;
    return hand_out(frame, LARGE_PAGE_SIZE);
}

void *dma_allocate(size_t size)
{
    if (size > total_bytes)
        return NULL;
    size = round_up(MAX(size, 1), PAGE_SIZE);
    memory_lock();
    uint64_t start = hand_out(take_front(size), size);
    memory_unlock();
    return (void *)start;
}

/* Less a page of tables for each 512 small pages, and the buffers that a server will take. */
void frames_note_limit(void)
{
    memory_lock();
    limit_bytes = total_bytes - used_bytes;
    memory_unlock();
    limit_bytes -= limit_bytes / 512;
    limit_bytes -= MIN(limit_bytes, network_memory(limit_bytes));
}

uint64_t os_memory_limit(void)
{
    return limit_bytes;
}

uint64_t os_peak_memory(void)
{
    memory_lock();
    uint64_t bytes = peak_bytes;
    memory_unlock();
    return bytes;
}
