/* Input: a kernel command line. Its arguments, quoted again, parse to themselves. */
#include "rt/metal/parse/command_line.h"

#include <string.h>

#include "rt/str.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static CommandLine line, again;

static void check_round_trip(void)
{
    static char text[4 * COMMAND_LINE_SIZE];
    size_t len = 0;
    for (size_t i = 0; i < line.arguments.count; i++) {
        text[len++] = '"';
        for (const char *c = line.arguments.items[i]; *c; text[len++] = *c++)
            if (strchr("\"'\\", *c))
                text[len++] = '\\';
        text[len++] = '"';
        text[len++] = ' ';
    }
    if (len >= COMMAND_LINE_SIZE)
        return;
    ASSERT(command_line_parse(str_make(text, len), &again, &(Error){ 0 }));
    ASSERT(again.arguments.count == line.arguments.count);
    for (size_t i = 0; i < line.arguments.count; i++)
        ASSERT(strcmp(again.arguments.items[i], line.arguments.items[i]) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Error err;
    Str input = str_make(data, MIN(size, (size_t)COMMAND_LINE_SIZE - 1));
    if (!command_line_parse(str_take_until(&input, 0), &line, &err))
        return 0;
    ASSERT(!line.arguments.items[line.arguments.count]);
    check_round_trip();
    const char *value;
    for (size_t i = 0; (value = words_value(&line.settings, "virtio_mmio.device", i)); i++)
        if (mmio_place_parse(str_from_c(value), &(MmioPlace){ 0 }, &err))
            ASSERT(strstr(value, "@0x"));
    return 0;
}
