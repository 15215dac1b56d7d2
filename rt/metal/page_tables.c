#include "rt/metal/page_tables.h"

#include "rt/metal/power.h"

enum { PRESENT = 1, WRITABLE = 2, UNCACHED = 0x18, IS_LARGE = 0x80 };
enum { ENTRIES = 512, SMALL_LEVEL = 0, LARGE_LEVEL = 1, TOP_LEVEL = 3 };

#define NO_EXECUTE   (UINT64_C(1) << 63)
#define ADDRESS_BITS UINT64_C(0x000FFFFFFFFFF000)
#define CODE         ((uint64_t)PRESENT)
#define CONSTANTS    (PRESENT | NO_EXECUTE)
#define DATA         (PRESENT | WRITABLE | NO_EXECUTE)

typedef volatile uint64_t Entry;

uint64_t page_table_root;
static uint8_t *low_page;

void page_tables_load(void)
{
    __asm__ volatile("mov %0, %%cr3" : : "r"(page_table_root) : "memory");
}

static uint64_t bytes_per_entry(int level)
{
    return PAGE_SIZE << 9 * level;
}

static Entry *entry_in(uint64_t table, uint64_t address, int level)
{
    return (Entry *)(table & ADDRESS_BITS) + address / bytes_per_entry(level) % ENTRIES;
}

/* The address's entry at that level, or the large page above it. Missing tables are made. */
static Entry *entry_for(uint64_t address, int wanted_level)
{
    Entry *entry = entry_in(page_table_root, address, TOP_LEVEL);
    for (int level = TOP_LEVEL; level > wanted_level && !(*entry & IS_LARGE); level--) {
        if (!*entry)
            *entry = frame_take() | PRESENT | WRITABLE;
        entry = entry_in(*entry, address, level - 1);
    }
    return entry;
}

/* At their own addresses. What is mapped already stays as it is. */
static void map_in_place(uint64_t start, uint64_t end, uint64_t rights)
{
    for (uint64_t at = start & -PAGE_SIZE; at < end;) {
        bool large = at % LARGE_PAGE_SIZE == 0 && end - at >= LARGE_PAGE_SIZE &&
                     !*entry_for(at, LARGE_LEVEL);
        Entry *entry = entry_for(at, large ? LARGE_LEVEL : SMALL_LEVEL);
        if (!*entry)
            *entry = at | rights | (large ? IS_LARGE : 0);
        at += large ? LARGE_PAGE_SIZE : PAGE_SIZE;
    }
}

static void set_aside(SpanSet *free, uint64_t start, uint64_t end)
{
    if (!spans_remove(free, (Span){ start, end }))
        machine_fail(STATUS_FAILED, "the memory map has more than %d parts", MAX_SPANS);
}

void paging_start(const BootInfo *boot)
{
    SpanSet free = boot->ram;
    for (size_t i = 0; i < boot->module_count; i++)
        set_aside(&free, boot->modules[i].place.start, boot->modules[i].place.end);
    if (!spans_cover(&free, (Span){ (uintptr_t)image_start, (uintptr_t)image_end }))
        machine_fail(STATUS_FAILED, "too little memory to hold the program itself");
    set_aside(&free, (uintptr_t)image_start, (uintptr_t)image_end);
    for (uint64_t at = PAGE_SIZE; at < 0xA0000 && !low_page; at += PAGE_SIZE)
        if (spans_cover(&free, (Span){ at, at + PAGE_SIZE }))
            low_page = (uint8_t *)at;
    set_aside(&free, 0, MIB);
    frames_start(&free);

    page_table_root = frame_take();
    ASSERT(page_table_root < 4 * GIB);
    map_in_place((uintptr_t)code_start, (uintptr_t)code_end, CODE);
    map_in_place((uintptr_t)image_start, (uintptr_t)data_start, CONSTANTS);
    /* Not page 0, so that a null pointer faults. */
    for (const Span *span = boot->ram.items; span < boot->ram.items + boot->ram.count; span++)
        map_in_place(MAX(span->start, PAGE_SIZE), span->end, DATA);
    page_tables_load();
}

uint8_t *paging_low_page(void)
{
    return low_page;
}

volatile void *paging_map_device(uint64_t address, size_t size)
{
    if (address < PAGE_SIZE || address >= PHYSICAL_LIMIT || size > PHYSICAL_LIMIT - address)
        return NULL;
    memory_lock();
    map_in_place(address, address + size, DATA | UNCACHED);
    memory_unlock();
    return (volatile void *)address;
}

void page_tables_fill(uint64_t address, bool prefer_large)
{
    Entry *entry = entry_for(address, LARGE_LEVEL);
    uint64_t large = prefer_large && !*entry ? frame_take_large() : 0;
    if (large)
        *entry = large | DATA | IS_LARGE;
    entry = entry_for(address, SMALL_LEVEL);
    if (!*entry)
        *entry = frame_take() | DATA;
}

static bool is_empty(uint64_t table)
{
    for (size_t i = 0; i < ENTRIES; i++)
        if (((Entry *)(table & ADDRESS_BITS))[i])
            return false;
    return true;
}

/* The link that a list puts in a table's first entry is a multiple of PAGE_SIZE, so a processor
 * that still reads the table finds nothing present. */
static void unmap_in(uint64_t table, int level, Span span, Unmapped *out)
{
    for (uint64_t at = span.start, next; at < span.end; at = next) {
        next = round_up(at + 1, bytes_per_entry(level));
        Entry *entry = entry_in(table, at, level);
        uint64_t value = *entry;
        if (!value)
            continue;
        if (level > SMALL_LEVEL && !(value & IS_LARGE)) {
            unmap_in(value, level - 1, (Span){ at, MIN(next, span.end) }, out);
            if (!is_empty(value))
                continue;
        }
        *entry = 0;
        frame_list_add(value & IS_LARGE ? &out->large : &out->small, value & ADDRESS_BITS);
    }
}

Unmapped page_tables_unmap(Span span)
{
    Unmapped unmapped = { 0 };
    unmap_in(page_table_root, TOP_LEVEL, span, &unmapped);
    return unmapped;
}
