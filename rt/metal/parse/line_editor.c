#include "rt/metal/parse/line_editor.h"

enum { CTRL_D = 4, CTRL_U = 21, ESCAPE = 27, DELETE = 127 };

static size_t erase(LineEditor *editor, size_t most)
{
    size_t characters = 0;
    while (editor->len && characters < most)
        characters += (editor->line[--editor->len] & 0xC0) != 0x80;
    return characters;
}

static bool is_in_escape(LineEditor *editor, uint8_t key)
{
    bool starts = editor->escape == ESCAPE_STARTED && (key == '[' || key == 'O');
    bool inside = editor->escape == ESCAPE_SEQUENCE && key >= ' ' && key < DELETE;
    editor->escape = key == ESCAPE                     ? ESCAPE_STARTED
                     : starts || (inside && key < '@') ? ESCAPE_SEQUENCE
                                                       : ESCAPE_NONE;
    return key == ESCAPE || starts || inside;
}

KeyEffect line_editor_press(LineEditor *editor, uint8_t key)
{
    ASSERT(editor->len < LINE_SIZE);
    bool repeats_ending = key == '\n' && editor->after_return;
    editor->after_return = key == '\r';
    if (is_in_escape(editor, key) || repeats_ending)
        return (KeyEffect){ 0 };
    if (key == '\b' || key == DELETE || key == CTRL_U)
        return (KeyEffect){ .erased = erase(editor, key == CTRL_U ? LINE_SIZE : 1) };
    if (key == CTRL_D)
        return (KeyEffect){ .ready = true };
    bool ends = key == '\r' || key == '\n';
    editor->line[editor->len++] = ends ? '\n' : key;
    return (KeyEffect){ .shown = true, .ready = ends || editor->len == LINE_SIZE };
}
