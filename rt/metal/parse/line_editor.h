/* Turns the keys of a serial terminal into lines, as a Unix terminal does. It does no I/O. */
#ifndef RT_METAL_PARSE_LINE_EDITOR_H
#define RT_METAL_PARSE_LINE_EDITOR_H

#include "rt/base.h"

enum { LINE_SIZE = 4096 };

/* Starts as {0}. */
typedef struct {
    uint8_t line[LINE_SIZE];
    size_t len;
    bool after_return;
    enum { ESCAPE_NONE, ESCAPE_STARTED, ESCAPE_SEQUENCE } escape;
} LineEditor;

typedef struct {
    size_t erased; /* characters to rub out on the screen */
    bool shown;    /* the line's last byte is new, and is to be echoed */
    /* The caller takes the line, and sets len to 0. An empty one, from Ctrl-D, ends the input.
     * A line that outgrows LINE_SIZE comes in pieces. */
    bool ready;
} KeyEffect;

/* Backspace and Ctrl-U erase. Escape sequences, which the arrow keys send, are dropped. */
KeyEffect line_editor_press(LineEditor *editor, uint8_t key);

#endif
