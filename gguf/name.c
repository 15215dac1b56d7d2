#include "gguf/name.h"

#include "rt/str.h"
#include "rt/utf8.h"

Str model_name_of_path(const char *path)
{
    Str name = str_from_c(path), extension = STR(".gguf"), first_part = STR("-00001-of-");
    size_t slash = str_find_last_byte(name, '/'), split_len = first_part.len + 5;
    if (slash != STR_NOT_FOUND)
        name = str_skip(name, slash + 1);
    if (name.len > extension.len &&
        str_equal_nocase(str_skip(name, name.len - extension.len), extension))
        name.len -= extension.len;
    if (name.len > split_len && str_starts_with(str_skip(name, name.len - split_len), first_part))
        name.len -= split_len;
    return name;
}

bool model_name_check(Str name, Error *err)
{
    bool plain = name.len && name.len <= MODEL_NAME_MAX_BYTES && utf8_is_valid(name);
    for (size_t i = 0; i < name.len; i++)
        plain &= name.ptr[i] >= ' ' && name.ptr[i] != 0x7F;
    return plain || fail(err,
                         "a model's name must be 1 to %d bytes of UTF-8 with no control character, "
                         "unlike '%.*s'",
                         MODEL_NAME_MAX_BYTES, STR_ARG(name));
}
