/* Non-blocking TCP sockets, waited on with ppoll and woken through an eventfd. */
#include "rt/linux/syscall.h"
#include "rt/platform.h"

enum { AF_INET = 2, AF_INET6 = 10, SOCK_STREAM = 1, SHUT_WR = 1, MSG_NOSIGNAL = 0x4000 };
enum { SOL_SOCKET = 1, SO_REUSEADDR = 2, SO_KEEPALIVE = 9 };
enum { IPPROTO_TCP = 6, TCP_NODELAY = 1, IPPROTO_IPV6 = 41, IPV6_V6ONLY = 26 };
enum { EAFNOSUPPORT = 97, EADDRINUSE = 98, EADDRNOTAVAIL = 99, ECONNABORTED = 103 };
enum { BACKLOG = 1024, NEW_HANDLE_FLAGS = LINUX_O_NONBLOCK | LINUX_O_CLOEXEC };

/* sockaddr_in6, whose first 16 bytes also serve as a sockaddr_in. */
typedef struct {
    uint16_t family;
    uint8_t port[2];
    uint8_t ipv4[4];
    uint8_t ipv6[16];
    uint32_t scope;
} SocketAddress;

static int wake_handle = -1;

/* Every option here only tunes, so a kernel that lacks one is no reason to stop. */
static void set_option(long handle, int level, int name, int value)
{
    LINUX_CALL(SYS_SETSOCKOPT, handle, level, name, &value, sizeof value);
}

static long bind_and_listen(long handle, IpAddress ip, uint16_t *port)
{
    SocketAddress address = { .family = ip.ipv6 ? AF_INET6 : AF_INET,
                              .port = { (uint8_t)(*port >> 8), (uint8_t)*port } };
    uint32_t size = sizeof address;
    if (ip.ipv6) {
        memcpy(address.ipv6, ip.bytes, sizeof address.ipv6);
        set_option(handle, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    } else {
        memcpy(address.ipv4, ip.bytes, sizeof address.ipv4);
    }
    set_option(handle, SOL_SOCKET, SO_REUSEADDR, 1); /* a restart need not wait out TIME_WAIT */
    long result = LINUX_CALL(SYS_BIND, handle, &address, size);
    if (result >= 0)
        result = LINUX_CALL(SYS_LISTEN, handle, BACKLOG);
    if (result >= 0)
        result = LINUX_CALL(SYS_GETSOCKNAME, handle, &address, &size);
    *port = (uint16_t)(address.port[0] << 8 | address.port[1]);
    return result;
}

static ListenResult listen_failure(long result, const char *name, Error *err)
{
    linux_fail(err, "listen on", name, result);
    if (result == -EADDRINUSE)
        return LISTEN_PORT_TAKEN;
    return result == -EADDRNOTAVAIL || result == -EAFNOSUPPORT ? LISTEN_NO_SUCH_ADDRESS
                                                               : LISTEN_FAILED;
}

ListenResult os_socket_listen(IpAddress address, uint16_t *port, const char *name,
                              OsSocket *listener, Error *err)
{
    if (wake_handle < 0)
        wake_handle = (int)LINUX_CALL(SYS_EVENTFD, 0, NEW_HANDLE_FLAGS);
    if (wake_handle < 0)
        return listen_failure(wake_handle, name, err);
    long handle =
        LINUX_CALL(SYS_SOCKET, address.ipv6 ? AF_INET6 : AF_INET, SOCK_STREAM | NEW_HANDLE_FLAGS);
    if (handle < 0)
        return listen_failure(handle, name, err);
    long result = bind_and_listen(handle, address, port);
    if (result < 0) {
        LINUX_CALL(SYS_CLOSE, handle);
        return listen_failure(result, name, err);
    }
    listener->handle = (int)handle;
    return LISTEN_OK;
}

static SocketResult result_of_failure(long result)
{
    return result == -LINUX_EAGAIN || result == -LINUX_EINTR ? SOCKET_LATER : SOCKET_FAILED;
}

SocketResult os_socket_accept(OsSocket listener, OsSocket *socket)
{
    long handle = LINUX_CALL(SYS_ACCEPT4, listener.handle, NULL, NULL, NEW_HANDLE_FLAGS);
    if (handle < 0)
        return handle == -ECONNABORTED ? SOCKET_LATER : result_of_failure(handle);
    set_option(handle, IPPROTO_TCP, TCP_NODELAY, 1); /* each token goes out at once */
    set_option(handle, SOL_SOCKET, SO_KEEPALIVE, 1);
    socket->handle = (int)handle;
    return SOCKET_DONE;
}

static SocketResult result_of_transfer(long result, size_t *len)
{
    if (result <= 0)
        return result_of_failure(result);
    *len = (size_t)result;
    return SOCKET_DONE;
}

SocketResult os_socket_read(OsSocket socket, void *bytes, size_t cap, size_t *len)
{
    return result_of_transfer(LINUX_CALL(SYS_READ, socket.handle, bytes, cap), len);
}

SocketResult os_socket_write(OsSocket socket, Str bytes, size_t *len)
{
    return result_of_transfer(
        LINUX_CALL(SYS_SENDTO, socket.handle, bytes.ptr, bytes.len, MSG_NOSIGNAL), len);
}

void os_socket_end_output(OsSocket socket)
{
    LINUX_CALL(SYS_SHUTDOWN, socket.handle, SHUT_WR);
}

void os_socket_close(OsSocket socket)
{
    LINUX_CALL(SYS_CLOSE, socket.handle);
}

static short poll_events(uint8_t wanted)
{
    return (short)((wanted & SOCKET_READABLE ? POLLIN : 0) |
                   (wanted & SOCKET_WRITABLE ? POLLOUT : 0) |
                   (wanted & SOCKET_HUNG_UP ? POLLRDHUP : 0));
}

static uint8_t readiness(LinuxPoll poll, uint8_t wanted)
{
    if (poll.seen & ~poll.wanted) /* POLLERR and POLLHUP come unasked */
        return wanted;
    return (uint8_t)((poll.seen & POLLIN ? SOCKET_READABLE : 0) |
                     (poll.seen & POLLOUT ? SOCKET_WRITABLE : 0) |
                     (poll.seen & POLLRDHUP ? SOCKET_HUNG_UP : 0));
}

void os_socket_wait(SocketWatch *watches, size_t count, uint64_t timeout_ns)
{
    ASSERT(count <= SOCKET_MAX_WATCHES);
    LinuxPoll polls[SOCKET_MAX_WATCHES + 1];
    for (size_t i = 0; i < count; i++)
        polls[i] = (LinuxPoll){ watches[i].socket.handle, poll_events(watches[i].wanted), 0 };
    polls[count] = (LinuxPoll){ wake_handle, POLLIN, 0 };
    LinuxTime timeout = { (int64_t)(timeout_ns / NS_PER_SECOND),
                          (int64_t)(timeout_ns % NS_PER_SECOND) };

    /* Signals stay blocked from the check until ppoll lets them in, so none slips between. */
    uint64_t mask = linux_block_signals();
    if (!linux_stop_is_new())
        LINUX_CALL(SYS_PPOLL, polls, count + 1, timeout_ns == OS_FOREVER ? NULL : &timeout, &mask,
                   sizeof mask);
    linux_restore_signals(mask);

    for (size_t i = 0; i < count; i++)
        watches[i].ready = readiness(polls[i], watches[i].wanted);
    uint64_t wakes;
    if (polls[count].seen)
        LINUX_CALL(SYS_READ, wake_handle, &wakes, sizeof wakes);
}

void os_socket_wake(void)
{
    uint64_t one = 1;
    LINUX_CALL(SYS_WRITE, wake_handle, &one, sizeof one);
}

void os_host_name(char name[HOST_NAME_SIZE])
{
    enum { NODE_NAME = 1, UTSNAME_FIELDS = 6 };
    char fields[UTSNAME_FIELDS][HOST_NAME_SIZE] = { 0 };
    LINUX_CALL(SYS_UNAME, fields);
    memcpy(name, fields[NODE_NAME], HOST_NAME_SIZE);
}
