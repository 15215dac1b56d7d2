/* A channel. A doorbell decodes its commands into tasks, and pauses run those. */
#ifndef TESTS_NVIDIA_DRIVER_CHANNEL_H
#define TESTS_NVIDIA_DRIVER_CHANNEL_H

#include "tests/nvidia/driver/state.h"

typedef enum { ON_COMPUTE, ON_COPY, ENGINE_COUNT } Engine;

typedef enum {
    TASK_LAUNCH,
    TASK_COPY,
    TASK_SIGNAL, /* after its own engine's earlier tasks */
    TASK_DRAIN,  /* a signal after both engines' earlier tasks, and in both queues */
} TaskKind;

/* Bytes that the host must leave alone from the doorbell until the GPU has read them. */
typedef struct {
    const Memory *memory; /* NULL if the host cannot reach them */
    Span span;
    uint64_t digest, copies_in;
} Watch;

typedef struct {
    TaskKind kind;
    uint64_t number; /* in the order of the commands */
    /* Tasks are unordered if they share a group, or an epoch but not an engine. */
    uint64_t group;
    uint32_t epoch;
    uint64_t from, to, size; /* a launch is from its descriptor; a signal is to its word */
    uint32_t value;
    uint32_t code_epoch; /* the instruction cache holds nothing older than this epoch */
    bool stale_data, stale_constants;
    uint64_t launches_before; /* that had run at its doorbell */
    Watch watches[2];
} Task;

typedef struct {
    Task *tasks;
    size_t first, end;
    uint64_t group; /* that the next task would join */
} Queue;

/* An address or a value that methods set, and that must be set before it is used. */
typedef struct {
    uint32_t value;
    bool is_set;
} Register;

typedef struct {
    Register high, low;
} WideRegister;

enum { SUBCHANNEL_COUNT = 8, MAX_TASKS = 1 << 20 };

typedef struct {
    uint32_t classes[SUBCHANNEL_COUNT];
    WideRegister host_signal, copy_signal, compute_signal, from, to, shared_window, local_window;
    Register host_value, copy_value, compute_value, bytes, descriptor;
    uint32_t code_epoch;
    bool stale_data, stale_constants;
    bool launched, copied; /* since that engine was last waited for */
} Decoder;

typedef enum { CHANNEL_WORKS, CHANNEL_WILL_FAULT, CHANNEL_WILL_HANG, CHANNEL_STOPPED } Health;

struct Channel {
    Object *object;
    File *uvm;
    Memory *notifier, *userd_memory;
    uint8_t *userd;
    uint64_t ring;
    uint32_t entries, token;
    bool has_compute, has_copy, is_registered, is_scheduled, token_was_read;

    uint32_t put;             /* as os_device_store last set it */
    uint32_t rung, fetched;   /* the entries between these wait for a pause */
    Watch (*ring_watches)[2]; /* of each entry, and of its commands */

    Decoder decoder;
    Queue queues[ENGINE_COUNT];
    uint64_t task_count;
    Health health;
    uint64_t stop_at; /* the first task that a fault or a hang prevents */
    bool just_rung, has_faulted;
};

/* ---- channel.c ---- */

void sim_channel_start(Channel *channel);
void sim_channel_end(Channel *channel);
/* After os_device_store has stored it. */
void sim_channel_see_store(volatile uint32_t *word, uint32_t value);
/* A breach, naming `what`, unless one mapping holds the span. */
uint8_t *sim_channel_reach(const Channel *channel, Span span, const char *what, Memory **memory);
Watch sim_watch_begin(const Channel *channel, Span span);
void sim_watch_end(const Channel *channel, const Watch *watch, const char *what);
/* Checks the entries that were rung, and lets the host have them back. */
void sim_channel_fetch(Channel *channel);

/* ---- commands.c ---- */

void sim_commands_decode(Channel *channel, const uint8_t *words, size_t count);
/* Nothing more needs waiting for: the host has seen it all end, or a drain has. */
void sim_commands_settle(Channel *channel);
/* A breach if the span is in the shared or the local window. */
void sim_commands_check_windows(const Channel *channel, Span span);

/* ---- schedule.c ---- */

Task *sim_schedule_add(Channel *channel, Engine engine, TaskKind kind);
bool sim_schedule_is_empty(const Channel *channel);
void sim_schedule_pause(void);

/* ---- launch.c ---- */

void sim_launch_watch(const Channel *channel, Task *task);
/* If it is observed, its accesses go to races_touch. */
void sim_launch_run(Channel *channel, const Task *task, bool observed);

/* ---- races.c: unordered tasks must not write what the other touches ---- */

/* Whether a task that has run is unordered with this one. */
bool sim_races_concern(const Task *task);
void sim_races_begin(const Task *task, Str name);
void sim_races_touch(Span span, bool is_store);
void sim_races_end(void);
void sim_races_forget(void);

#endif
