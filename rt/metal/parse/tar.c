#include "rt/metal/parse/tar.h"

#include "rt/format.h"
#include "rt/str.h"

enum { MAX_EXTENSION = 16 * 1024 };

typedef struct {
    uint8_t name[100], mode[8], user[8], group[8], size[12], modified[12], checksum[8], type;
    uint8_t link[100], magic[8], owners[64], device[16], folder[155], unused[12];
} Header;

_Static_assert(sizeof(Header) == TAR_BLOCK, "a header is one block");

#define FIELD(array) str_make(array, sizeof(array))

bool tar_has_magic(Str start)
{
    return start.len >= TAR_BLOCK &&
           str_starts_with(str_skip(start, offsetof(Header, magic)), STR("ustar"));
}

static Str text_of(Str field)
{
    return str_take_until(&field, 0);
}

/* Octal, or after a byte of 0x80 base 256. */
static bool number_of(Str field, uint64_t *out)
{
    bool binary = str_take_prefix(&field, STR("\x80"));
    Str digits = binary ? field : str_trim(text_of(field));
    *out = 0;
    for (size_t i = 0; i < digits.len; i++) {
        uint8_t digit = binary ? digits.ptr[i] : (uint8_t)(digits.ptr[i] - '0');
        if ((!binary && digit > 7) || *out >> 56)
            return false;
        *out = *out << (binary ? 8 : 3) | digit;
    }
    return true;
}

/* The checksum's own bytes count as spaces. */
static uint64_t sum_of(const Header *header)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < sizeof *header; i++)
        sum += i - offsetof(Header, checksum) < sizeof header->checksum
                   ? ' '
                   : ((const uint8_t *)header)[i];
    return sum;
}

static bool set_name(TarFile *file, Str folder, Str name, Error *err)
{
    return format_text(file->name, sizeof file->name, "%.*s%s%.*s", STR_ARG(folder),
                       folder.len ? "/" : "", STR_ARG(name)) < sizeof file->name ||
           fail(err, "a name is longer than %d bytes", TAR_NAME_SIZE - 1);
}

/* Records of "LENGTH KEY=VALUE\n", where the length counts the whole record. */
static bool read_pax(Str records, TarFile *file, bool *has_size, Error *err)
{
    while (records.len) {
        Str rest = records, digits = str_take_until(&rest, ' '), value;
        uint64_t len;
        if (!str_parse_u64(digits, &len) || len < digits.len + 2 ||
            !str_take(&records, len, &value))
            return fail(err, "an extended header is damaged");
        value = str_slice(value, digits.len + 1, value.len - 1);
        Str key = str_take_until(&value, '=');
        if (str_starts_with(key, STR("GNU.sparse")))
            return fail(err, "it holds a sparse file; make it without tar's -S");
        if (str_equal_c(key, "path") && !set_name(file, STR(""), value, err))
            return false;
        if (!str_equal_c(key, "size"))
            continue;
        if (!str_parse_u64(value, &file->size))
            return fail(err, "an extended header is damaged");
        *has_size = true;
    }
    return true;
}

/* A member that gives the name or the size of the next. */
static bool read_extension(TarReader *tar, uint8_t type, uint64_t size, TarFile *file,
                           bool *has_size, Error *err)
{
    uint8_t bytes[MAX_EXTENSION];
    if (size > sizeof bytes)
        return fail(err, "an extended header is longer than %zu bytes", sizeof bytes);
    if (!tar->read(tar->context, file->offset, bytes, size, err))
        return false;
    return type == 'L' ? set_name(file, STR(""), text_of(str_make(bytes, size)), err)
                       : read_pax(str_make(bytes, size), file, has_size, err);
}

static bool find_file(TarReader *tar, TarFile *file, bool *found, Error *err)
{
    static const Header end;
    for (bool has_size = false;;) {
        Header header;
        uint64_t size, checksum, modified;
        if (tar->next > tar->size || tar->size - tar->next < TAR_BLOCK)
            return fail(err, "it is cut short");
        if (!tar->read(tar->context, tar->next, &header, sizeof header, err))
            return false;
        if (memcmp(&header, &end, sizeof end) == 0)
            return true;
        if (!number_of(FIELD(header.checksum), &checksum) || checksum != sum_of(&header) ||
            !number_of(FIELD(header.size), &size))
            return fail(err, "the header at byte %llu is damaged", (unsigned long long)tar->next);

        bool extends = header.type == 'L' || header.type == 'x';
        bool is_posix = header.magic[5] == 0; /* GNU keeps other things in the folder's place */
        if (!extends && !*file->name &&
            !set_name(file, is_posix ? text_of(FIELD(header.folder)) : STR(""),
                      text_of(FIELD(header.name)), err))
            return false;
        if (has_size && !extends)
            size = file->size;
        file->offset = tar->next + TAR_BLOCK;
        if (size > tar->size - file->offset)
            return fail(err, "it is cut short%s%s", *file->name ? " inside " : "", file->name);
        tar->next = file->offset + round_up(size, TAR_BLOCK);

        if (extends) {
            if (!read_extension(tar, header.type, size, file, &has_size, err))
                return false;
        } else if (header.type == '0' || header.type == 0 || header.type == '7') {
            bool dated = number_of(FIELD(header.modified), &modified) && modified >> 33 == 0;
            file->modified_s = dated ? (int64_t)modified : 0;
            file->size = size;
            *found = true;
            return true;
        } else if (header.type == '5' || header.type == 'g') {
            *file->name = 0;
            has_size = false;
        } else {
            return fail(err, "%s is not a regular file; tar's -h and --hard-dereference copy links",
                        file->name);
        }
    }
}

TarResult tar_next(TarReader *tar, TarFile *out, Error *err)
{
    bool found = false;
    *out->name = 0;
    return !find_file(tar, out, &found, err) ? TAR_FAILED : found ? TAR_FILE : TAR_END;
}
