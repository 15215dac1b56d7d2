#include "rt/nvidia/switches.h"

#include "rt/format.h"
#include "rt/str.h"

const char *const gpu_switch_names[GPU_SWITCH_COUNT] = {
    "default-uvm",        "bar0-doorbell",   "uncached-host",      "null-copy-parameters",
    "copy-channel",       "prefetch-launch", "minimal-descriptor", "host-descriptors",
    "mapped-descriptors", "extra-setup",     "padded-shared",      "small-shared-config",
    "spare-barrier",      "flush-barriers",  "drain-barriers",     "integer-moves",
};

static const uint32_t contradictions[] = {
    GPU_NULL_COPY_PARAMETERS | GPU_COPY_CHANNEL,
    GPU_HOST_DESCRIPTORS | GPU_MAPPED_DESCRIPTORS,
    GPU_FLUSH_BARRIERS | GPU_DRAIN_BARRIERS,
};

static bool add_switch(Str name, uint32_t *switches, Error *err)
{
    for (uint32_t i = 0; i < GPU_SWITCH_COUNT; i++) {
        if (str_equal_c(name, gpu_switch_names[i])) {
            *switches |= 1u << i;
            return true;
        }
    }
    return fail(err, "no GPU switch is called '%.*s': gpu-check --list names them", STR_ARG(name));
}

bool gpu_switches_parse(Str list, uint32_t *switches, Error *err)
{
    *switches = 0;
    if (str_equal_c(list, "none"))
        return true;
    for (bool more = true; more;) {
        more = str_find_byte(list, ',') != STR_NOT_FOUND;
        if (!add_switch(str_take_until(&list, ','), switches, err))
            return false;
    }
    for (size_t i = 0; i < COUNT_OF(contradictions); i++) {
        uint32_t pair = contradictions[i];
        if ((*switches & pair) == pair)
            return fail(err, "the GPU switches %s and %s cannot be combined",
                        gpu_switch_names[__builtin_ctz(pair)],
                        gpu_switch_names[31 - __builtin_clz(pair)]);
    }
    return true;
}

void gpu_switches_format(uint32_t switches, char text[GPU_SWITCHES_TEXT_SIZE])
{
    format_text(text, GPU_SWITCHES_TEXT_SIZE, "none");
    for (size_t i = 0, len = 0; i < GPU_SWITCH_COUNT; i++) {
        if (switches >> i & 1)
            len += format_text(text + len, GPU_SWITCHES_TEXT_SIZE - len, "%s%s", len ? "," : "",
                               gpu_switch_names[i]);
        ASSERT(len < GPU_SWITCHES_TEXT_SIZE);
    }
}

uint32_t gpu_switches_with(uint32_t switches, uint32_t added)
{
    for (size_t i = 0; i < COUNT_OF(contradictions); i++)
        if (added & contradictions[i])
            switches &= ~contradictions[i];
    return switches | added;
}
