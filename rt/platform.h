/* Everything the program asks of an operating system. Only the code behind this header makes
 * system calls. Calls retry when interrupted, and an Error names the path and the cause. */
#ifndef RT_PLATFORM_H
#define RT_PLATFORM_H

#include "rt/arena.h"
#include "rt/base.h"

/* ---- Memory ---- */

size_t os_page_size(void);
/* Zeroed, page-aligned address space that costs memory only once touched; NULL if refused. */
MUST_USE void *os_reserve(size_t size);
void os_release(void *base, size_t size);
/* Asks for huge pages in the range. Only a hint. */
void os_prefer_huge_pages(void *start, size_t size);

/* ---- Files ---- */

typedef enum { FILE_REGULAR, FILE_DIRECTORY, FILE_OTHER } FileKind;

typedef struct {
    FileKind kind;
    uint64_t size;
    int64_t modified_ns;    /* since 1970 */
    uint64_t device, inode; /* equal for two names of one file */
} FileInfo;

typedef struct {
    int handle;
    const char *path; /* borrowed from the caller, for messages */
} OsFile;

/* Follows symbolic links. */
MUST_USE bool os_path_info(const char *path, FileInfo *info, Error *err);
/* Opens a regular file to read, and refuses anything else. info may be NULL. */
MUST_USE bool os_file_open(const char *path, OsFile *file, FileInfo *info, Error *err);
/* Creates or empties a file to write. */
MUST_USE bool os_file_create(const char *path, OsFile *file, Error *err);
/* The same for a draft that will be renamed: messages give `name`, the path that the user chose. */
MUST_USE bool os_file_create_draft(const char *path, const char *name, OsFile *file, Error *err);
/* A draft that only its owner may read, with mode 0600. The path must be new. */
MUST_USE bool os_file_create_private(const char *path, const char *name, OsFile *file, Error *err);
MUST_USE bool os_file_info(OsFile file, FileInfo *info, Error *err);
/* Reads exactly len bytes: a file that ends early is an error. Threads may share the file. */
MUST_USE bool os_file_read_at(OsFile file, uint64_t offset, void *bytes, size_t len, Error *err);
/* Starts reading the range into the page cache. Only a hint. */
void os_file_expect_read(OsFile file, uint64_t offset, size_t len);
/* Writes all len bytes, after those of the previous call. */
MUST_USE bool os_file_write(OsFile file, const void *bytes, size_t len, Error *err);
/* Waits until what was written is on disk; late write errors surface here. */
MUST_USE bool os_file_sync(OsFile file, Error *err);
/* Writes the bytes from *written on, and counts them there even if it fails. */
MUST_USE bool os_file_append(OsFile file, Str bytes, size_t *written, Error *err);
/* Sets the mode to 755, whatever the umask. */
MUST_USE bool os_file_make_executable(OsFile file, Error *err);
void os_file_close(OsFile file);

/* Reads a file or a pipe to its end; more than limit bytes is an error. */
MUST_USE bool os_read_file(const char *path, size_t limit, Arena *mem, Str *out, Error *err);

/* Replaces `to` atomically. */
MUST_USE bool os_rename(const char *from, const char *to, Error *err);
/* False if the file could not be removed. */
bool os_remove(const char *path);

/* The names in a directory but "." and "..", sorted by bytes. Each is followed by a zero byte. */
MUST_USE bool os_list_directory(const char *path, Arena *mem, Str **names, size_t *count,
                                Error *err);

/* ---- Standard streams and the process ---- */

typedef enum { OS_STDIN, OS_STDOUT, OS_STDERR } OsStream;

/* Waits for input and reads up to cap bytes. *len is 0 at its end or once a stop is requested. */
MUST_USE bool os_read_stdin(void *bytes, size_t cap, size_t *len, Error *err);
/* Writes everything, or returns false. A closed pipe raises no signal. */
bool os_write_stream(OsStream stream, Str bytes);
bool os_is_terminal(OsStream stream);

/* NULL if unset. */
const char *os_getenv(const char *name);

/* A path to this program's own file, with or without /proc; NULL if it cannot be read. */
const char *os_executable_path(void);

/* Ends every thread at once. */
_Noreturn void os_exit(int status);

/* Until this is called, SIGINT and SIGTERM end the process at once with 128 + the signal, even as
 * PID 1. Afterwards they only set the flag below and interrupt a blocking wait in the main thread
 * (other threads block signals); but a SIGINT while the flag is set still ends it. */
void os_catch_stop_signals(void);
bool os_stop_requested(void);
/* For a server that log rotation may send SIGHUP. */
void os_ignore_hangups(void);
/* Lowers the flag, as when Ctrl-C has only cut one answer short. A SIGTERM keeps it raised. */
void os_clear_stop_request(void);

/* ---- Time and entropy ---- */

#define OS_FOREVER    UINT64_MAX
#define NS_PER_MS     UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

uint64_t os_monotonic_ns(void);
/* Since 1970. */
int64_t os_wall_seconds(void);

/* Unpredictable bytes, for seeds and ids but not for keys. Never fails. */
void os_entropy(void *bytes, size_t len);

/* ---- Threads ---- */

#define OS_THREAD_STACK (2 * MIB) /* with a guard below it */

typedef struct OsThread OsThread;

/* NULL if the system refuses. */
MUST_USE OsThread *os_thread_start(void (*run)(void *context), void *context);
/* Waits for the thread to end, and frees it. */
void os_thread_join(OsThread *thread);
/* Lets another thread have this CPU. */
void os_yield(void);

/* Sleeps while *word == expected, for timeout_ns (or OS_FOREVER) at most. May return early. */
void os_futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns);
/* Wakes up to count sleepers. */
void os_futex_wake(_Atomic uint32_t *word, uint32_t count);

/* ---- Sockets ----
 * TCP, listening only: nothing here connects out or resolves a name. Only os_socket_wait blocks.
 * One thread makes all of these calls, except os_socket_wake. */

typedef struct {
    bool ipv6;
    uint8_t bytes[16]; /* in network order; IPv4 uses the first four, and the rest are zero */
} IpAddress;

typedef struct {
    int handle;
} OsSocket;

typedef enum {
    LISTEN_OK,
    LISTEN_PORT_TAKEN,
    LISTEN_NO_SUCH_ADDRESS, /* the machine lacks this address, or IPv6 altogether */
    LISTEN_FAILED,
} ListenResult;

/* A *port of 0 is replaced by a free one. The IPv6 wildcard takes IPv4 clients too.
 * `name` stands for the address in messages. */
MUST_USE ListenResult os_socket_listen(IpAddress address, uint16_t *port, const char *name,
                                       OsSocket *listener, Error *err);

typedef enum {
    SOCKET_DONE,
    SOCKET_LATER,  /* nothing can be done until os_socket_wait says so */
    SOCKET_FAILED, /* accepting: out of descriptors or memory; otherwise the peer is gone */
} SocketResult;

MUST_USE SocketResult os_socket_accept(OsSocket listener, OsSocket *socket);
/* On SOCKET_DONE, each has moved *len > 0 bytes. The end of input is SOCKET_FAILED. */
MUST_USE SocketResult os_socket_read(OsSocket socket, void *bytes, size_t cap, size_t *len);
MUST_USE SocketResult os_socket_write(OsSocket socket, Str bytes, size_t *len);
/* Tells the peer that no more will be written. Reading goes on. */
void os_socket_end_output(OsSocket socket);
void os_socket_close(OsSocket socket);

enum {
    SOCKET_READABLE = 1, /* for a listener: a client waits */
    SOCKET_WRITABLE = 2,
    SOCKET_HUNG_UP = 4, /* the peer will send no more, though unread bytes may remain */
    SOCKET_MAX_WATCHES = 1024,
};

typedef struct {
    OsSocket socket;
    uint8_t wanted; /* not empty */
    uint8_t ready;  /* a part of wanted; all of it if the connection is broken */
} SocketWatch;

/* Returns when a socket is ready, os_socket_wake has been called since the last return, a stop is
 * requested, or timeout_ns (or OS_FOREVER) has passed. May return early. After
 * os_clear_stop_request it waits again, even past a SIGTERM, so that replies can be finished. */
void os_socket_wait(SocketWatch *watches, size_t count, uint64_t timeout_ns);
/* From any thread, once os_socket_listen has succeeded. */
void os_socket_wake(void);

/* Terminated; empty if the machine has no name. */
enum { HOST_NAME_SIZE = 65 };
void os_host_name(char name[HOST_NAME_SIZE]);

/* ---- The sandbox ----
 * Inside it a process can read files, start threads, take memory, and use the sockets and files
 * that it has opened. It cannot listen or connect, execute anything, or change the file system. */

enum { SANDBOX_MAX_DEVICES = 64 };

typedef struct OsJournal OsJournal;

/* What else it may do. {0} grants nothing. */
typedef struct {
    /* Create, write, truncate, rename and remove regular files in or below these. */
    const char *const *folders;
    size_t folder_count;
    /* Control these and map them shared. They can no longer be closed. */
    const OsFile *devices;
    size_t device_count;
    const OsJournal *journal; /* every call of rt/journal.h on this one; may be NULL */
} SandboxGrants;

typedef enum {
    SANDBOX_ON,
    SANDBOX_UNAVAILABLE, /* this system has none, and the process may go on without */
    SANDBOX_FAILED,      /* the process must end, as when a grant cannot be kept to its bounds */
} SandboxResult;

/* For every thread, present and future, and for good. Before Linux 7.0, folders can be granted only
 * while no thread has been started. *err says why if the result is not SANDBOX_ON. */
MUST_USE SandboxResult os_sandbox_enter(const SandboxGrants *grants, Error *err);

/* ---- The machine ---- */

/* Linux's AT_HWCAP bits, for a CPU that a program may not ask by itself. */
uint64_t os_cpu_capabilities(void);
/* The least of the CPUs we may run on, their physical cores and the cgroup quota; at least 1. */
size_t os_default_threads(void);
/* Bytes: the lesser of physical memory and the cgroup limit. UINT64_MAX if neither is known. */
uint64_t os_memory_limit(void);
/* x86 only: asks that every thread may use AMX tiles. Without that, their first use is fatal. */
MUST_USE bool os_allow_tiles(void);
/* The most bytes this process has had resident. */
uint64_t os_peak_memory(void);
/* The one-minute load average in hundredths; 0 if unknown. */
uint32_t os_load_average(void);

#endif
