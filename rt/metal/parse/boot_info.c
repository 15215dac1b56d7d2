#include "rt/metal/parse/boot_info.h"

#include "rt/str.h"

enum { KIND_RAM = 1 };

typedef struct {
    PhysicalMemory memory;
    BootInfo *info;
    SpanSet reserved; /* it wins where a map's entries overlap */
    Error *err;
} Reader;

static bool damaged(Reader *r, const char *part)
{
    return fail(r->err, "the boot loader's %s is damaged", part);
}

static Span span_at(uint64_t start, uint64_t len)
{
    start = MIN(start, PHYSICAL_LIMIT);
    return (Span){ start, start + MIN(len, PHYSICAL_LIMIT - start) };
}

/* Up to its terminator, and cut at a length that every caller refuses. */
static Str text_at(const Reader *r, uint64_t address)
{
    Str text = { 0 }, longer;
    while (text.len < COMMAND_LINE_SIZE &&
           physical_read(r->memory, address, text.len + 1, &longer) && longer.ptr[text.len])
        text = longer;
    return text;
}

static bool set_command_line(Reader *r, Str text)
{
    if (text.len >= COMMAND_LINE_SIZE)
        return fail(r->err, "the command line is longer than %d bytes", COMMAND_LINE_SIZE - 1);
    copy_bytes(r->info->command_line, text.ptr, text.len);
    r->info->command_line[text.len] = 0;
    return true;
}

/* An entry has the same three fields in every protocol. */
static bool add_map_entry(Reader *r, Str entry)
{
    if (entry.len < 20)
        return damaged(r, "memory map");
    return spans_add(table_field(entry, 16, 4) == KIND_RAM ? &r->info->ram : &r->reserved,
                     span_at(table_field(entry, 0, 8), table_field(entry, 8, 8))) ||
           fail(r->err, "the memory map has more than %d parts", MAX_SPANS);
}

static bool add_map(Reader *r, Str entries, uint64_t entry_size)
{
    for (Str entry; entries.len;) {
        if (!str_take(&entries, entry_size, &entry))
            return damaged(r, "memory map");
        if (!add_map_entry(r, entry))
            return false;
    }
    return true;
}

static bool add_module(Reader *r, Span place, Str text)
{
    if (r->info->module_count == MAX_MODULES)
        return fail(r->err, "there are more than %d modules; put them in a tar file", MAX_MODULES);
    if (place.start > place.end)
        return damaged(r, "list of modules");
    BootModule *module = &r->info->modules[r->info->module_count++];
    char word[COMMAND_LINE_SIZE] = "";
    for (text = str_trim(text); text.len;)
        if (!command_line_take_word(&text, word, sizeof word, r->err))
            return fail(r->err, "a module's name: %s", r->err->text);
    Str name = str_from_c(word);
    size_t slash = str_find_last_byte(name, '/');
    name = str_skip(name, slash == STR_NOT_FOUND ? 0 : slash + 1);
    if (name.len >= sizeof module->name)
        return fail(r->err, "a module's name is longer than %d bytes", MODULE_NAME_SIZE - 1);
    module->place = place;
    copy_bytes(module->name, name.ptr, name.len);
    return true;
}

static bool read_multiboot(Reader *r, uint64_t address)
{
    enum { HAS_COMMAND_LINE = 1 << 2, HAS_MODULES = 1 << 3, HAS_MAP = 1 << 6, HAS_NAME = 1 << 9 };
    Str info, list = { 0 }, entry;
    if (!physical_read(r->memory, address, 68, &info))
        return damaged(r, "information");
    uint64_t flags = table_field(info, 0, 4), modules = table_field(info, 20, 4);

    /* Every loader but GRUB 2 puts the image's path first. */
    Str line = flags & HAS_COMMAND_LINE ? text_at(r, table_field(info, 16, 4)) : STR("");
    bool is_grub =
        flags & HAS_NAME && str_starts_with(text_at(r, table_field(info, 64, 4)), STR("GRUB "));
    if (!is_grub && line.len < COMMAND_LINE_SIZE)
        str_take_until(&line, ' ');

    if (flags & HAS_MODULES && modules &&
        !physical_read(r->memory, table_field(info, 24, 4), 16 * modules, &list))
        return damaged(r, "list of modules");
    while (str_take(&list, 16, &entry))
        if (!add_module(r, (Span){ table_field(entry, 0, 4), table_field(entry, 4, 4) },
                        text_at(r, table_field(entry, 8, 4))))
            return false;

    if (flags & HAS_MAP &&
        !physical_read(r->memory, table_field(info, 48, 4), table_field(info, 44, 4), &list))
        return damaged(r, "memory map");
    for (uint32_t size; list.len;) {
        if (!str_take_u32le(&list, &size) || !str_take(&list, size, &entry))
            return damaged(r, "memory map");
        if (!add_map_entry(r, entry))
            return false;
    }
    return set_command_line(r, line);
}

static bool read_tag(Reader *r, uint32_t type, Str body)
{
    enum { COMMAND_LINE = 1, MODULE = 3, MAP = 6, OLD_ACPI = 14, NEW_ACPI = 15 };
    Str head;
    if (type == COMMAND_LINE)
        return set_command_line(r, str_take_until(&body, 0));
    if (type == NEW_ACPI || (type == OLD_ACPI && !r->info->acpi_root))
        r->info->acpi_root = (uintptr_t)body.ptr - r->memory.origin;
    if (type != MODULE && type != MAP)
        return true;
    if (!str_take(&body, 8, &head))
        return damaged(r, "information");
    if (type == MAP)
        return add_map(r, body, table_field(head, 0, 4));
    return add_module(r, (Span){ table_field(head, 0, 4), table_field(head, 4, 4) },
                      str_take_until(&body, 0));
}

static bool read_multiboot_2(Reader *r, uint64_t address)
{
    Str tags, body, padding;
    if (!physical_read(r->memory, address, 8, &tags) ||
        !physical_read(r->memory, address, table_field(tags, 0, 4), &tags) ||
        !str_take(&tags, 8, &padding))
        return damaged(r, "information");
    for (;;) {
        uint32_t type, size;
        if (!str_take_u32le(&tags, &type) || !str_take_u32le(&tags, &size) || size < 8 ||
            !str_take(&tags, size - 8, &body) || !str_take(&tags, -size % 8, &padding))
            return damaged(r, "information");
        if (type == 0)
            return true;
        if (!read_tag(r, type, body))
            return false;
    }
}

static bool read_pvh(Reader *r, uint64_t address)
{
    Str info, list = { 0 }, entry;
    if (!physical_read(r->memory, address, 56, &info) || table_field(info, 0, 4) != PVH_MAGIC)
        return damaged(r, "information");
    r->info->acpi_root = table_field(info, 32, 8);

    uint64_t modules = table_field(info, 12, 4);
    if (modules && !physical_read(r->memory, table_field(info, 16, 8), 32 * modules, &list))
        return damaged(r, "list of modules");
    while (str_take(&list, 32, &entry))
        if (!add_module(r, span_at(table_field(entry, 0, 8), table_field(entry, 8, 8)),
                        text_at(r, table_field(entry, 16, 8))))
            return false;

    uint64_t entries = table_field(info, 4, 4) >= 1 ? table_field(info, 48, 4) : 0;
    if (entries && !physical_read(r->memory, table_field(info, 40, 8), 24 * entries, &list))
        return damaged(r, "memory map");
    return add_map(r, list, 24) && set_command_line(r, text_at(r, table_field(info, 24, 8)));
}

static bool check_memory(Reader *r)
{
    BootInfo *info = r->info;
    for (size_t i = 0; i < r->reserved.count; i++)
        if (!spans_remove(&info->ram, r->reserved.items[i]))
            return fail(r->err, "the memory map has more than %d parts", MAX_SPANS);
    if (!info->ram.count)
        return fail(r->err, "the boot loader gave no memory map");
    for (const BootModule *m = info->modules; m < info->modules + info->module_count; m++)
        if (!spans_cover(&info->ram, m->place))
            return fail(r->err,
                        "too little memory: the module '%s' of %llu MiB does not fit where it was "
                        "loaded; add memory, or put it on a disk",
                        m->name, (unsigned long long)((m->place.end - m->place.start) / MIB));
    return true;
}

bool boot_info_read(PhysicalMemory memory, uint32_t magic, uint64_t address, BootInfo *out,
                    Error *err)
{
    Reader r = { .memory = memory, .info = out, .err = err };
    memset(out, 0, sizeof *out);
    bool ok = magic == MULTIBOOT_MAGIC     ? read_multiboot(&r, address)
              : magic == MULTIBOOT_2_MAGIC ? read_multiboot_2(&r, address)
              : magic == PVH_MAGIC         ? read_pvh(&r, address)
                                           : fail(err, "the boot loader is not Multiboot or PVH");
    return ok && check_memory(&r);
}
