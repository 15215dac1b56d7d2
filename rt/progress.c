#include "rt/progress.h"

#include "rt/platform.h"
#include "rt/str.h"

#define FIRST_DRAW_NS NS_PER_SECOND
#define REDRAW_NS     (200 * NS_PER_MS)
/* Long prompts slow down as they go, so the pace is that of the last one or two such spans. */
#define PACE_SPAN_NS (5 * NS_PER_SECOND)
#define WIPE_LINE    "\r\033[K"

/* A line that wrapped could not be wiped. */
enum { BAR_CELLS = 16, LINE_COLUMNS = 79, MINUTE = 60, HOUR = 3600 };

Progress progress_start(const char *label, const char *unit)
{
    bool dumb = str_equal_c(str_from_c(os_getenv("TERM")), "dumb");
    return (Progress){ label, unit, .enabled = os_is_terminal(OS_STDERR) && !dumb };
}

static void put_time_left(const Progress *bar, uint64_t done, uint64_t total, uint64_t now_ns,
                          Buffer *out)
{
    uint64_t span_ms = (now_ns - bar->older.ns) / NS_PER_MS;
    if (done <= bar->older.done || !span_ms)
        return;
    unsigned long long left = (total - done) * span_ms / (done - bar->older.done) / 1000;
    if (left >= HOUR)
        buffer_printf(out, ", %lluh%02llum left", left / HOUR, left % HOUR / MINUTE);
    else if (left >= MINUTE)
        buffer_printf(out, ", %llum%02llus left", left / MINUTE, left % MINUTE);
    else
        buffer_printf(out, ", %llus left", left);
}

static void put_line(const Progress *bar, uint64_t done, uint64_t total, uint64_t now_ns,
                     Buffer *out)
{
    buffer_append_c(out, WIPE_LINE);
    size_t end = out->len + LINE_COLUMNS;
    buffer_printf(out, "%s [", bar->label);
    for (uint64_t cell = 0; cell < BAR_CELLS; cell++)
        buffer_append_byte(out, cell < done * BAR_CELLS / total ? '#' : '.');
    buffer_printf(out, "] %u%% %llu/%llu %s", (unsigned)(done * 100 / total),
                  (unsigned long long)done, (unsigned long long)total, bar->unit);
    put_time_left(bar, done, total, now_ns, out);
    out->len = MIN(out->len, end);
}

void progress_draw(Progress *bar, uint64_t done, uint64_t total, uint64_t now_ns, Buffer *out)
{
    if (!bar->enabled || !total)
        return;
    done = MIN(done, total);
    ProgressMark mark = { now_ns, done };
    if (!bar->begun) {
        bool is_long = bar->show_at_once && total - done >= bar->show_at_once;
        bar->due_ns = is_long ? now_ns : now_ns + FIRST_DRAW_NS;
        bar->older = bar->newer = mark;
        bar->begun = true;
    }
    if (done > bar->newer.done && now_ns - bar->newer.ns >= PACE_SPAN_NS) {
        bar->older = bar->newer;
        bar->newer = mark;
    }
    if (now_ns < bar->due_ns)
        return;
    bar->due_ns = now_ns + REDRAW_NS;
    bar->shown = true;
    put_line(bar, done, total, now_ns, out);
}

void progress_update(Progress *bar, uint64_t done, uint64_t total)
{
    uint8_t bytes[4 * LINE_COLUMNS];
    Buffer line = buffer_fixed(bytes, sizeof bytes);
    progress_draw(bar, done, total, os_monotonic_ns(), &line);
    if (line.len)
        os_write_stream(OS_STDERR, buffer_str(&line));
}

void progress_clear(Progress *bar)
{
    if (bar->shown)
        os_write_stream(OS_STDERR, STR(WIPE_LINE));
    bar->shown = false;
}
