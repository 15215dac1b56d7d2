#include "rt/nvidia/trace.h"

#include "rt/format.h"

/* Under what print_err writes in one piece. */
typedef struct {
    char text[3800];
    size_t len;
} Line;

/* As " offset:value" for each word that is not zero, as far as they fit. */
static void add_words(Line *line, Str bytes)
{
    for (size_t at = 0; at < bytes.len && line->len + 16 < sizeof line->text; at += 4) {
        uint32_t word = 0;
        memcpy(&word, bytes.ptr + at, MIN(bytes.len - at, sizeof word));
        if (word)
            line->len += format_text(line->text + line->len, sizeof line->text - line->len,
                                     " %zx:%x", at, word);
    }
}

void trace_ioctl(char mark, const char *path, uint32_t request, Str argument, Str parameters,
                 const char *purpose)
{
    Line line = { 0 };
    add_words(&line, argument);
    int split = (int)line.len;
    add_words(&line, parameters);
    print_err("ioctl %c %s %x%.*s |%s # %s\n", mark, path, request, split, line.text,
              line.text + split, purpose);
}

void trace_memory(const char *kind, uint64_t address, Str bytes)
{
    enum { LINE_BYTES = 960 }; /* which fit a Line, whatever they hold */
    for (size_t at = 0; at < bytes.len; at += LINE_BYTES) {
        Line line = { 0 };
        Str part = { bytes.ptr + at, MIN(bytes.len - at, LINE_BYTES) };
        add_words(&line, part);
        print_err("%s %llx %zx%s\n", at ? "more" : kind, (unsigned long long)address + at, part.len,
                  line.text);
    }
}
