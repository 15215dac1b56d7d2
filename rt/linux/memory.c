#include "rt/linux/syscall.h"
#include "rt/platform.h"

enum {
    PROT_READ_WRITE = 3,
    MAP_PRIVATE = 0x02,
    MAP_ANONYMOUS = 0x20,
    MAP_NORESERVE = 0x4000,
    MADV_HUGEPAGE = 14,
};

void *os_reserve(size_t size)
{
    long address = LINUX_CALL(SYS_MMAP, 0, size, PROT_READ_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return address < 0 ? NULL : (void *)address;
}

void os_release(void *base, size_t size)
{
    LINUX_CALL(SYS_MUNMAP, base, size);
}

void os_prefer_huge_pages(void *start, size_t size)
{
    size_t page = os_page_size();
    size_t skipped = MIN(round_up((uintptr_t)start, page) - (uintptr_t)start, size);
    LINUX_CALL(SYS_MADVISE, (uint8_t *)start + skipped, (size - skipped) / page * page,
               MADV_HUGEPAGE);
}
