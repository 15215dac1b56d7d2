#include "boot/cmd/adapter_flags.h"

#include "rt/platform.h"
#include "rt/str.h"

const Flag flag_lora = {
    .names = "--lora",
    .value_name = "FILE",
    .repeats = true,
    .help = "a LoRA adapter in GGUF; may be repeated",
};

const Flag flag_lora_scaled = {
    .names = "--lora-scaled",
    .value_name = "FILE:SCALE",
    .repeats = true,
    .help = "the same, with its effect multiplied by the scale",
};

static Str path_of(const Flag *flag, Str item)
{
    size_t colon = flag == &flag_lora_scaled ? str_find_last_byte(item, ':') : STR_NOT_FOUND;
    return colon == STR_NOT_FOUND ? item : str_slice(item, 0, colon);
}

static bool add_item(const Flag *flag, Str item, Arena *mem, Adapters *out, Error *err)
{
    Str name = path_of(flag, item);
    bool scaled = flag == &flag_lora_scaled;
    int64_t scale;
    if (!name.len || (scaled && name.len == item.len))
        return fail(err, "give %s, not '%.*s'", flag->value_name, STR_ARG(item));
    if (!adapter_scale_parse(scaled ? str_skip(item, name.len + 1) : STR("1"), &scale, err))
        return false;
    const char *path = str_to_c(mem, name);
    Adapter adapter;
    ASSERT(path);
    if (!adapter_open(path, &adapter, err))
        return false;
    adapter.scale_q28 = scale;
    return adapters_add(out, &adapter, err);
}

/* Commas part a list, as in llama.cpp, unless they are in the name of a file. */
static bool add_list(const Flag *flag, Str list, Arena *mem, Adapters *out, Error *err)
{
    const char *path = str_to_c(mem, path_of(flag, list));
    if (!list.len || (path && os_path_info(path, &(FileInfo){ 0 }, err)))
        return add_item(flag, list, mem, out, err);
    while (list.len)
        if (!add_item(flag, str_take_until(&list, ','), mem, out, err))
            return false;
    return true;
}

bool adapter_flags_read(const Args *args, Arena *mem, Adapters *out, Error *err)
{
    const Flag *const flags[] = { ADAPTER_FLAGS };
    out->count = 0;
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        for (size_t n = 0; n < args_count(args, flags[i]); n++)
            if (!add_list(flags[i], str_from_c(args_nth(args, flags[i], n)), mem, out, err))
                return fail(err, "%s: %s", flags[i]->names, err->text);
    return true;
}
