/* Input: keys. The screen that the echoes build shows as many characters as the line has. */
#include "rt/metal/parse/line_editor.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool starts_character(uint8_t byte)
{
    return (byte & 0xC0) != 0x80;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LineEditor editor = { 0 };
    size_t on_screen = 0;
    for (size_t i = 0; i < size; i++) {
        KeyEffect effect = line_editor_press(&editor, data[i]);
        ASSERT(effect.erased <= on_screen);
        on_screen -= effect.erased;
        on_screen += effect.shown && starts_character(editor.line[editor.len - 1]);
        if (!effect.ready)
            continue;
        while (editor.len)
            on_screen -= starts_character(editor.line[--editor.len]);
        ASSERT(on_screen == 0);
    }
    return 0;
}
