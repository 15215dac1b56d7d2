/* What the simulator's files share, under one lock. Names have a prefix, as the product is linked
 * beside them. */
#ifndef TESTS_NVIDIA_DRIVER_STATE_H
#define TESTS_NVIDIA_DRIVER_STATE_H

#include "rt/platform.h"
#include "tests/nvidia/driver/abi.h"
#include "tests/nvidia/driver/simulator.h"

#define ADDRESS_END (UINT64_C(1) << 40)
#define SMALL_PAGE  (4 * KIB)
#define VIDEO_PAGE  (2 * MIB)

typedef struct Channel Channel;
typedef struct File File;
typedef struct Object Object;

typedef struct {
    uint64_t address, size;
} Span;

static inline bool spans_meet(Span a, Span b)
{
    return a.size && b.size && a.address < b.address + b.size && b.address < a.address + a.size;
}

static inline bool span_holds(Span outer, Span inner)
{
    return inner.address >= outer.address && inner.size <= outer.size &&
           inner.address - outer.address <= outer.size - inner.size;
}

/* ---- settings.c ---- */

typedef struct {
    const char *name, *product;
    uint32_t classes[4]; /* compute, copy, channel and usermode */
} Chip;

typedef struct {
    char driver[64];
    bool driver_is_known;
    const Chip *chip;
    uint64_t memory, context, seed;
    uint32_t minors[MAX_CARDS];
    size_t card_count;
    char absent[64], forbidden[64], corrupt[64], report[1024];
    uint64_t fail, refuse, fault, hang, xid, corrupt_after;
} Settings;

void sim_settings_read(Str text, Settings *settings);

/* ---- memory.c ---- */

typedef enum { IN_VIDEO, IN_HOST, IN_REGISTERS } Location;

typedef struct {
    Location location;
    size_t card, size;
    uint8_t *bytes;
    size_t driver_users, cpu_users; /* it counts as taken while it has driver users */
    uint64_t cpu_address, gpu_address;
    uint64_t copies_in;
    uint32_t *written_in; /* for each small page, the epoch of the latest copy to it */
} Memory;

/* Poisoned, with one driver user. NULL if the card is full. */
Memory *sim_memory_create(Location location, size_t card, size_t size);
void sim_memory_drop(Memory *memory);
void sim_memory_unmap(Memory *memory);
uint64_t sim_memory_free_on(size_t card);
/* Before a sandbox could forbid it. */
void sim_memory_prepare_poison(void);

/* ---- device.c ---- */

typedef enum { FILE_CONTROL, FILE_CARD, FILE_UVM } FileRole;

/* A range of GPU addresses. It has no memory until it is bound, or if it is a channel's context. */
typedef struct Range {
    struct Range *next;
    Span span;
    Memory *memory;
    Channel *context_of;
} Range;

struct File {
    File *next;
    int handle;
    long process;
    FileRole role;
    bool is_open;
    size_t card;
    File *control; /* that it was registered with */

    /* Its one mapping. */
    Memory *to_map;
    uint64_t map_length;
    bool was_mapped;

    /* Unified memory. */
    bool is_started, has_gpu;
    File *holder; /* the second descriptor, which keeps the process's memory map alive */
    File *held;
    Object *space;
    Range *ranges;
};

/* NULL unless it is open. */
File *sim_file_find(uint64_t handle);
bool sim_card_is_open(size_t card);
bool sim_is_reserved(Span span);

/* ---- objects.c, controls.c, escapes.c and uvm.c: the ioctls ---- */

struct Object {
    Object *next, *client, *parent;
    uint32_t handle, class;
    size_t card;
    File *file;       /* a client's control file; an address space's UVM file */
    Memory *memory;   /* of memory and usermode objects */
    Memory *context;  /* that the driver takes for a compute object */
    Object *space;    /* of a context share, or of a group that names one */
    uint32_t engine;  /* of a group */
    Channel *channel; /* of a channel, and of its group */
};

/* A breach unless the file owns the client, and the client an object of that class (0 for any). */
Object *sim_object_find(File *control, uint64_t client, uint64_t handle, uint32_t class);
/* Gives a status, and the handle if that was 0. */
uint32_t sim_object_allocate(File *control, Record *call);
void sim_object_free(Object *object);
void sim_object_free_clients(const File *control);
void sim_control_run(File *control, Record *call);

/* The first two copy engines are on the graphics runlist, and the others each on its own. */
enum { GRAPHICS_COPIERS = 2, COPIER_COUNT = 8 };
enum { UUID_BYTES = 16 };
uint32_t sim_card_id(size_t card);
uint32_t sim_card_instance(size_t card);
void sim_card_uuid(size_t card, uint8_t uuid[UUID_BYTES]);

typedef struct {
    uint32_t number;
    Place layout, status;
    uint32_t (*run)(File *file, Record *call); /* gives the status */
} Ioctl;

/* Each checks the request against the file and the branch. */
const Ioctl *sim_escape_find(const File *file, uint32_t request);
const Ioctl *sim_uvm_find(const File *file, uint32_t request);
void sim_uvm_close(File *file);
void sim_uvm_forget_channel(Channel *channel);
/* The bound range that holds all of the span, or NULL. */
Range *sim_uvm_range_of(const File *uvm, Span span);

/* ---- The whole ---- */

typedef struct {
    Settings settings;
    SimulatorReport report;
    SimulatorTamper *tamper;
    uint64_t clock_ns, random;
    uint32_t epoch; /* ends when both engines are known to be idle */
    Arena mem;
    File *files;
    Object *objects;
} Simulator;

extern Simulator simulator;

/* Zeroed, and never freed, so a pointer to what is closed stays safe to look at. */
void *simulator_allocate(size_t size);
uint64_t simulator_random(void);
/* Reads the settings on first use. */
void simulator_enter(void);
void simulator_leave(void);

PRINTF_LIKE(1, 2) _Noreturn void sim_breach(const char *format, ...);
#define REQUIRE(c, ...) ((c) ? (void)0 : sim_breach(__VA_ARGS__))
#define LONG(value)     ((unsigned long long)(value))

#endif
