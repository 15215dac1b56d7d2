/* Signals, the standard streams and exit. */
#include <stdatomic.h>

#include "rt/linux/start.h"
#include "rt/linux/syscall.h"
#include "rt/platform.h"
#include "rt/str.h"

enum { SIGHUP = 1, SIGINT = 2, SIGPIPE = 13, SIGTERM = 15, SIGXFSZ = 25 };
enum { SIG_SETMASK = 2, SA_RESTORER = 0x04000000 };
enum { F_GETFD = 1, TCGETS = 0x5401 };

typedef struct {
    void (*handler)(int);
    uint64_t flags;
    void (*restorer)(void);
    uint64_t mask;
} LinuxSignalAction;

static atomic_bool catching_stop, stop_requested, terminating;
static void (*const ignore)(int) = (void (*)(int))1;

/* Without SA_RESTART, so that a blocking wait returns and can look at the flag. */
static void set_handler(int signal, void (*handler)(int))
{
    LinuxSignalAction action = { handler, SA_RESTORER, linux_signal_return, 0 };
    LINUX_CALL(SYS_RT_SIGACTION, signal, &action, NULL, sizeof action.mask);
}

static void on_stop_signal(int signal)
{
    bool repeated = atomic_exchange(&stop_requested, true);
    if (signal == SIGTERM)
        atomic_store(&terminating, true);
    /* Supervisors may deliver one SIGTERM twice, so only a second Ctrl-C means "now". */
    if (!atomic_load(&catching_stop) || (repeated && signal == SIGINT))
        os_exit(128 + signal);
}

void linux_prepare_process(void)
{
    set_handler(SIGPIPE, ignore);
    set_handler(SIGXFSZ, ignore);
    /* PID 1 has no default actions, so even plain termination needs a handler. */
    set_handler(SIGINT, on_stop_signal);
    set_handler(SIGTERM, on_stop_signal);

    /* Otherwise the next file or socket would take the number, and receive our output. */
    for (int stream = OS_STDIN; stream <= OS_STDERR; stream++)
        if (LINUX_CALL(SYS_FCNTL, stream, F_GETFD) < 0 &&
            LINUX_CALL(SYS_OPENAT, LINUX_AT_CWD, "/dev/null") < 0)
            LINUX_CALL(SYS_OPENAT, LINUX_AT_CWD, "/");
}

uint64_t linux_block_signals(void)
{
    uint64_t all = UINT64_MAX, before = 0;
    LINUX_CALL(SYS_RT_SIGPROCMASK, SIG_SETMASK, &all, &before, sizeof all);
    return before;
}

void linux_restore_signals(uint64_t mask)
{
    LINUX_CALL(SYS_RT_SIGPROCMASK, SIG_SETMASK, &mask, NULL, sizeof mask);
}

void os_catch_stop_signals(void)
{
    atomic_store(&catching_stop, true);
}

void os_ignore_hangups(void)
{
    set_handler(SIGHUP, ignore);
}

bool os_stop_requested(void)
{
    return atomic_load(&stop_requested) || atomic_load(&terminating);
}

bool linux_stop_is_new(void)
{
    return atomic_load(&stop_requested);
}

void os_clear_stop_request(void)
{
    atomic_store(&stop_requested, false);
}

void os_exit(int status)
{
    for (;;)
        LINUX_CALL(SYS_EXIT_GROUP, status);
}

/* False on a stop request. Signals stay blocked from the check until ppoll lets them in, so that
 * none slips between the two. */
static bool wait_for_stdin(void)
{
    LinuxPoll poll = { .handle = OS_STDIN, .wanted = POLLIN };
    uint64_t mask = linux_block_signals();
    while (!os_stop_requested())
        if (LINUX_CALL(SYS_PPOLL, &poll, 1, NULL, &mask, sizeof mask) != -LINUX_EINTR)
            break;
    linux_restore_signals(mask);
    return !os_stop_requested();
}

bool os_read_stdin(void *bytes, size_t cap, size_t *len, Error *err)
{
    *len = 0;
    while (wait_for_stdin()) {
        long result = LINUX_CALL(SYS_READ, OS_STDIN, bytes, cap);
        if (result >= 0) {
            *len = (size_t)result;
            break;
        }
        if (result != -LINUX_EINTR && result != -LINUX_EAGAIN)
            return linux_fail(err, "read", "standard input", result);
    }
    return true;
}

bool os_write_stream(OsStream stream, Str bytes)
{
    while (bytes.len > 0) {
        long result = LINUX_CALL(SYS_WRITE, stream, bytes.ptr, bytes.len);
        if (result > 0) {
            bytes = str_skip(bytes, (size_t)result);
        } else if (result == -LINUX_EAGAIN) { /* the parent left the stream non-blocking */
            LinuxPoll poll = { .handle = (int)stream, .wanted = POLLOUT };
            LINUX_CALL(SYS_PPOLL, &poll, 1);
        } else if (result != -LINUX_EINTR) {
            return false;
        }
    }
    return true;
}

bool os_is_terminal(OsStream stream)
{
    uint8_t settings[64];
    return LINUX_CALL(SYS_IOCTL, stream, TCGETS, settings) == 0;
}
