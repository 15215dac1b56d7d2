/* Keeps print_err from ever waiting for whoever reads stderr, as a server must not. */
#ifndef RT_LOG_H
#define RT_LOG_H

#include "rt/base.h"

enum { LOG_QUEUE_BYTES = 1 << 20 };

/* From now on a thread of its own writes what print_err is given. What does not fit in the queue is
 * dropped and counted, and the log says so once there is room. A regular file has no reader to wait
 * for, so it is still written at once, and a crash loses nothing. */
MUST_USE bool log_start_queue(Error *err);
/* False if there is no queue, and the caller must write the lines itself. */
MUST_USE bool log_offer(Str lines);
/* Waits until the queue is empty, for timeout_ns at most. */
void log_flush(uint64_t timeout_ns);
/* The number of print_err calls whose text was dropped. */
uint64_t log_dropped(void);

#endif
