#include "rt/log.h"

#include "rt/format.h"
#include "rt/platform.h"
#include "rt/str.h"
#include "rt/sync.h"

enum { ATOMIC_WRITE = 4096 }; /* PIPE_BUF: no other process's output gets into such a write */

static struct {
    _Atomic bool started;
    Mutex lock;
    Condition changed;
    uint8_t *ring;
    uint64_t added, written; /* bytes so far; the ring holds those between */
    uint64_t dropped, unreported;
} queue;

/* Under the lock. */
static bool add(Str lines)
{
    if (lines.len > LOG_QUEUE_BYTES - (queue.added - queue.written))
        return false;
    for (size_t i = 0; i < lines.len; i++)
        queue.ring[queue.added++ % LOG_QUEUE_BYTES] = lines.ptr[i];
    return true;
}

/* Under the lock. It waits until half of the queue is free, so that these notes do not fill it. */
static void report_drops(void)
{
    if (!queue.unreported || queue.added - queue.written > LOG_QUEUE_BYTES / 2)
        return;
    char note[96];
    format_text(note, sizeof note, "warning: %llu log lines were dropped, as nobody read them\n",
                (unsigned long long)queue.unreported);
    if (add(str_from_c(note)))
        queue.unreported = 0;
}

/* Under the lock. Copies whole lines, unless the first is too long. */
static Str peek_lines(uint8_t chunk[ATOMIC_WRITE])
{
    size_t len = (size_t)MIN(queue.added - queue.written, (uint64_t)ATOMIC_WRITE);
    for (size_t i = 0; i < len; i++)
        chunk[i] = queue.ring[(queue.written + i) % LOG_QUEUE_BYTES];
    size_t last = str_find_last_byte(str_make(chunk, len), '\n');
    return str_make(chunk, last == STR_NOT_FOUND ? len : last + 1);
}

static void write_lines(void *context)
{
    (void)context;
    uint8_t chunk[ATOMIC_WRITE];
    mutex_lock(&queue.lock);
    for (;;) {
        while (queue.added == queue.written)
            condition_wait(&queue.changed, &queue.lock, OS_FOREVER);
        Str lines = peek_lines(chunk);
        mutex_unlock(&queue.lock);
        os_write_stream(OS_STDERR, lines);
        mutex_lock(&queue.lock);
        queue.written += lines.len;
        report_drops();
        if (queue.added == queue.written) {
            queue.added = queue.written = 0; /* so that a log which is read touches few pages */
            condition_broadcast(&queue.changed);
        }
    }
}

bool log_start_queue(Error *err)
{
    FileInfo info;
    if (os_file_info((OsFile){ OS_STDERR, "stderr" }, &info, err) && info.kind == FILE_REGULAR)
        return true;
    queue.ring = os_reserve(LOG_QUEUE_BYTES);
    if (!queue.ring || !os_thread_start(write_lines, NULL))
        return fail(err, "cannot start a thread to write the log");
    atomic_store(&queue.started, true);
    return true;
}

bool log_offer(Str lines)
{
    if (!atomic_load(&queue.started))
        return false;
    mutex_lock(&queue.lock);
    if (queue.unreported || !add(lines)) {
        queue.dropped++;
        queue.unreported++;
        report_drops();
    }
    mutex_unlock(&queue.lock);
    condition_broadcast(&queue.changed);
    /* rt_panic traps next, and its line must not die in the queue. */
    if (str_starts_with(lines, STR("engine: internal error")))
        log_flush(NS_PER_SECOND);
    return true;
}

void log_flush(uint64_t timeout_ns)
{
    if (!atomic_load(&queue.started))
        return;
    uint64_t start = os_monotonic_ns(), waited = 0;
    mutex_lock(&queue.lock);
    for (; queue.added != queue.written && waited < timeout_ns; waited = os_monotonic_ns() - start)
        condition_wait(&queue.changed, &queue.lock, timeout_ns - waited);
    mutex_unlock(&queue.lock);
}

uint64_t log_dropped(void)
{
    mutex_lock(&queue.lock);
    uint64_t dropped = queue.dropped;
    mutex_unlock(&queue.lock);
    return dropped;
}
