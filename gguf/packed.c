#include "gguf/packed.h"

#include "rt/str.h"

enum { PLACE_BYTES = 8 + 8 };
enum { MAX_INDEX_BYTES = SHA256_BYTES + 4 + 4 + PACKED_MAX_NAME + UINT16_MAX * PLACE_BYTES };

typedef struct {
    uint8_t identity[16];
    uint16_t type, machine;
    uint32_t version;
    uint64_t entry, segments_at, sections_at;
    uint32_t flags;
    uint16_t header_size, segment_size, segment_count, section_size, section_count, names;
} ElfHeader;

typedef struct {
    uint32_t type, flags;
    uint64_t offset, address, physical_address, file_size, memory_size, alignment;
} ElfSegment;

/* Whether the magic lies at the offset. A failed read counts as no; the next read reports it. */
static bool has_at(const GgufPart *file, uint64_t offset, Str magic)
{
    uint8_t found[PACKED_MAGIC_BYTES];
    Error ignored;
    return offset <= file->info.size && magic.len <= file->info.size - offset &&
           gguf_part_read(file, offset, found, magic.len, &ignored) &&
           !memcmp(found, magic.ptr, magic.len);
}

static bool is_executable(const GgufPart *file)
{
    return has_at(file, 0, STR("\177ELF\2\1"));
}

static bool has_footer(const GgufPart *file)
{
    return file->info.size >= sizeof(PackedFooter) &&
           has_at(file, file->info.size - PACKED_MAGIC_BYTES, STR(PACKED_FOOTER_MAGIC));
}

/* Raises *end to take in the range, which must lie inside the file. */
static bool cover(const GgufPart *file, uint64_t offset, uint64_t len, uint64_t *end, Error *err)
{
    if (offset > file->info.size || len > file->info.size - offset)
        return fail(err, "this executable is cut off after %llu bytes",
                    (unsigned long long)file->info.size);
    *end = MAX(*end, offset + len);
    return true;
}

bool packed_engine_size(const GgufPart *file, uint64_t *size, Error *err)
{
    if (!is_executable(file))
        return fail(err, "this is not a 64-bit Linux executable");
    ElfHeader elf;
    ElfSegment segment;
    *size = 0;
    if (!cover(file, 0, sizeof elf, size, err) || !gguf_part_read(file, 0, &elf, sizeof elf, err) ||
        !cover(file, elf.sections_at, (uint64_t)elf.section_count * elf.section_size, size, err) ||
        !cover(file, elf.segments_at, elf.segment_count * sizeof segment, size, err))
        return false;
    for (size_t i = 0; i < elf.segment_count; i++)
        if (!gguf_part_read(file, elf.segments_at + i * sizeof segment, &segment, sizeof segment,
                            err) ||
            !cover(file, segment.offset, segment.file_size, size, err))
            return false;
    return true;
}

/* Says what is wrong with an executable that does not end in the footer. */
static bool explain_missing_footer(const GgufPart *file, Error *err)
{
    uint64_t engine_size, expected;
    if (!packed_engine_size(file, &engine_size, err))
        return false;
    if (file->info.size - engine_size < PACKED_NOTICE_BYTES ||
        !has_at(file, engine_size, STR(PACKED_NOTICE_MAGIC)))
        return fail(err, "this is an executable with no model inside, not a GGUF file");
    if (!gguf_part_read(file, engine_size + PACKED_MAGIC_BYTES, &expected, sizeof expected, err))
        return false;
    if (expected == file->info.size)
        return fail(err, "this packed executable is damaged at its end");
    return fail(err, "this packed executable %s: it has %llu bytes, and should have %llu",
                file->info.size < expected ? "is cut off" : "has been added to",
                (unsigned long long)file->info.size, (unsigned long long)expected);
}

static bool damaged_index(Error *err)
{
    return fail(err, "this packed executable has a damaged index");
}

static bool read_index(const GgufPart *file, Arena *mem, Str *index, Error *err)
{
    PackedFooter footer;
    uint64_t footer_at = file->info.size - sizeof(PackedFooter);
    if (!gguf_part_read(file, footer_at, &footer, sizeof footer, err))
        return false;
    if (footer.version != PACKED_VERSION)
        return fail(err, "this executable is packed in format %u, and this engine reads only %d",
                    footer.version, PACKED_VERSION);
    if (footer.index_size > MIN(footer_at, (uint64_t)MAX_INDEX_BYTES))
        return damaged_index(err);
    uint8_t *bytes = arena_array(mem, footer.index_size, 1), checksum[SHA256_BYTES];
    if (!bytes)
        return fail(err, "not enough memory for the packed index");
    if (!gguf_part_read(file, footer_at - footer.index_size, bytes, footer.index_size, err))
        return false;
    sha256(bytes, footer.index_size, checksum);
    *index = str_make(bytes, footer.index_size);
    return !memcmp(checksum, footer.index_sha256, sizeof checksum) || damaged_index(err);
}

/* The parts lie in order, without overlap, and before `limit`. */
static bool take_parts(Str places, const GgufPart *file, uint64_t limit, Packed *packed)
{
    uint64_t end = 0, start, size;
    for (size_t i = 0; i < packed->part_count; i++) {
        if (!str_take_u64le(&places, &start) || !str_take_u64le(&places, &size) || start < end ||
            start > limit || size > limit - start)
            return false;
        GgufPart *part = &packed->parts[i];
        *part = *file;
        part->start = start;
        part->info.size = size;
        part->surrounding = file->info.size - size;
        end = start + size;
    }
    return true;
}

static bool parse_index(Str index, const GgufPart *file, Arena *mem, Packed *out, Error *err)
{
    uint64_t index_at = file->info.size - sizeof(PackedFooter) - index.len;
    uint32_t name_len, part_count;
    Str digest;
    if (!str_take(&index, SHA256_BYTES, &digest) || !str_take_u32le(&index, &name_len) ||
        !name_len || name_len > PACKED_MAX_NAME || !str_take(&index, name_len, &out->name) ||
        !str_take_u32le(&index, &part_count) || !part_count ||
        index.len != (size_t)part_count * PLACE_BYTES)
        return damaged_index(err);
    out->sha256 = digest.ptr;
    out->part_count = part_count;
    out->parts = ARENA_ARRAY(mem, GgufPart, part_count);
    if (!out->parts)
        return fail(err, "%u parts are too many", part_count);
    return take_parts(index, file, index_at, out) || damaged_index(err);
}

bool packed_read(const GgufPart *file, Arena *mem, const Packed **out, Error *err)
{
    *out = NULL;
    if (!is_executable(file))
        return true;
    if (!has_footer(file))
        return explain_missing_footer(file, err);
    Packed *packed = ARENA_NEW(mem, Packed);
    Str index;
    if (!packed)
        return fail(err, "not enough memory for the packed index");
    if (!read_index(file, mem, &index, err) || !parse_index(index, file, mem, packed, err))
        return false;
    *out = packed;
    return true;
}

bool packed_has_model(const char *path)
{
    GgufPart file = { 0 };
    Error ignored;
    if (!os_file_open(path, &file.file, &file.info, &ignored))
        return false;
    uint64_t engine_size;
    bool has_model = has_footer(&file) || (packed_engine_size(&file, &engine_size, &ignored) &&
                                           has_at(&file, engine_size, STR(PACKED_NOTICE_MAGIC)));
    os_file_close(file.file);
    return has_model;
}
