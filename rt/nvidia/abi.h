/* The NVIDIA kernel driver's requests, as far as every branch in tables.c agrees on them. Each
 * comment gives the name in NVIDIA's open-gpu-kernel-modules. RM is its resource manager, behind
 * /dev/nvidiactl; UVM is its unified-memory module, which owns the GPU's page tables. */
#ifndef RT_NVIDIA_ABI_H
#define RT_NVIDIA_ABI_H

#include "rt/base.h"

/* An initializer need not zero padding, and a branch may have a field there, so gaps are named. */
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"

typedef uint32_t RmHandle;

typedef struct {
    uint8_t bytes[16];
} GpuUuid;

/* ---- RM's ioctls: NV_ESC_... ---- */

enum {
    RM_FREE = 0x29,
    RM_CONTROL = 0x2A,
    RM_ALLOC = 0x2B,
    RM_MAP_MEMORY = 0x4E,
    RM_CARD_INFO = 0xC8,
    RM_REGISTER_FD = 0xC9,
    RM_CHECK_VERSION = 0xD2,
};

/* _IOWR('F', escape, size) */
#define RM_REQUEST(escape, size) (0xC0004600u | (uint32_t)(size) << 16 | (uint32_t)(escape))

enum { RM_VERSION_QUERY = '2', RM_MAX_CARDS = 32 };

typedef struct { /* nv_ioctl_rm_api_version_t */
    uint32_t command, reply;
    char text[64];
} RmVersion;

typedef struct { /* nv_ioctl_card_info_t */
    uint8_t valid, gap[3];
    uint32_t pci[3], id;
    uint16_t interrupt, gap2;
    uint64_t ranges[4];
    uint32_t minor;
    uint8_t name[12];
} RmCard;

typedef struct { /* NVOS64_PARAMETERS */
    RmHandle client, parent, object;
    uint32_t class;
    void *parameters, *rights;
    uint32_t size, flags, status, gap;
} RmAlloc;

typedef struct { /* NVOS54_PARAMETERS */
    RmHandle client, object;
    uint32_t command, flags;
    void *parameters;
    uint32_t size, status;
} RmControl;

typedef struct { /* nv_ioctl_nvos33_parameters_with_fd */
    RmHandle client, device, memory, gap;
    uint64_t offset, length, cookie;
    uint32_t status, flags;
    int32_t file, gap2;
} RmMap;

typedef struct { /* NVOS00_PARAMETERS */
    RmHandle client, parent, object;
    uint32_t status;
} RmFree;

/* ---- Objects ----
 * A struct may stop after the last field that we set: the driver is given it padded with zeros. */

enum { RM_MAX_ALLOC_PARAMETERS = 512 };

enum {
    CLASS_HOST_MEMORY = 0x3E,     /* NV01_MEMORY_SYSTEM */
    CLASS_VIDEO_MEMORY = 0x40,    /* NV01_MEMORY_LOCAL_USER */
    CLASS_CLIENT = 0x41,          /* NV01_ROOT_CLIENT */
    CLASS_DEVICE = 0x80,          /* NV01_DEVICE_0 */
    CLASS_SUBDEVICE = 0x2080,     /* NV20_SUBDEVICE_0 */
    CLASS_CONTEXT_SHARE = 0x9067, /* FERMI_CONTEXT_SHARE_A */
    CLASS_ADDRESS_SPACE = 0x90F1, /* FERMI_VASPACE_A */
    CLASS_CHANNEL_GROUP = 0xA06C, /* KEPLER_CHANNEL_GROUP_A */
};

typedef struct { /* NV0080_ALLOC_PARAMETERS */
    uint32_t instance;
    RmHandle share;
} RmDevice;

typedef struct { /* NV_HOPPER_USERMODE_A_PARAMS */
    uint8_t through_bar1;
} RmUsermode;

enum { SPACE_EXTERNALLY_OWNED = 0x8, SPACE_FAULTS = 0x40 };

typedef struct { /* NV_VASPACE_ALLOCATION_PARAMETERS */
    uint32_t index, flags;
    uint64_t size, internal[2];
    uint32_t big_page, gap;
    uint64_t base;
} RmAddressSpace;

/* NVOS32_TYPE_..., NVOS32_ALLOC_FLAGS_..., NVOS32_ATTR_... and NVOS32_ATTR2_... */
enum { MEMORY_NOTIFIER = 13 };
enum { MEMORY_ANY_BANK = 0x1, MEMORY_ALIGNED = 0x100, MEMORY_HANDLE_GIVEN = 0x4000 };
enum { MEMORY_NOT_MAPPED = 0x8000, MEMORY_PERSISTENT = 0x10000 };
enum { MEMORY_OVER_PCI = 1 << 25, MEMORY_SCATTERED = 3 << 27, MEMORY_CPU_CACHED = 1 << 29 };
enum { MEMORY_NOT_GPU_CACHED = 2 << 2 };

typedef struct { /* NV_MEMORY_ALLOCATION_PARAMS */
    uint32_t owner, type, flags, surface[3];
    uint32_t attributes, gpu_attributes, format[3], gap;
    uint64_t range[2], size, alignment;
} RmMemory;

enum { ENGINE_GRAPHICS = 1, ENGINE_FIRST_COPY = 9, ENGINE_COPY_COUNT = 10 };

typedef struct { /* NV_CHANNEL_GROUP_ALLOCATION_PARAMETERS */
    RmHandle notifiers[2], address_space;
    uint32_t engine;
} RmChannelGroup;

enum { CONTEXT_ASYNC = 1 };

typedef struct { /* NV_CTXSHARE_ALLOCATION_PARAMETERS */
    RmHandle address_space;
    uint32_t flags;
} RmContextShare;

typedef struct { /* NV_CHANNEL_ALLOC_PARAMS */
    RmHandle notifier, ring;
    uint64_t ring_address;
    uint32_t entries, flags;
    RmHandle context_share, address_space;
    RmHandle control_memory[8];
    uint64_t control_offset[8];
    uint32_t engine, id;
} RmChannel;

enum { COPY_BY_INDEX = 0, COPY_BY_ENGINE = 1 };

typedef struct { /* NVB0B5_ALLOCATION_PARAMETERS */
    uint32_t naming, engine;
} RmCopyEngine;

typedef struct { /* NvNotification */
    uint32_t time[2], xid;
    uint16_t engine, status;
} RmNotification;

/* ---- Controls ----
 * Their sizes must be exact. Those that differ by branch are in its table. */

enum {
    CONTROL_CARD_ID = 0x205,            /* NV0000_CTRL_CMD_GPU_GET_ID_INFO_V2 */
    CONTROL_CLASSES = 0x800201,         /* NV0080_CTRL_CMD_GPU_GET_CLASSLIST */
    CONTROL_NAME = 0x20800110,          /* NV2080_CTRL_CMD_GPU_GET_NAME_STRING */
    CONTROL_UUID = 0x2080014A,          /* NV2080_CTRL_CMD_GPU_GET_GID_INFO */
    CONTROL_GRAPHICS_INFO = 0x20801201, /* NV2080_CTRL_CMD_GR_GET_INFO */
    CONTROL_MEMORY_INFO = 0x20801303,   /* NV2080_CTRL_CMD_FB_GET_INFO_V2 */
    CONTROL_BOOST = 0x2080200A,         /* NV2080_CTRL_CMD_PERF_BOOST */
    CONTROL_COPY_ENGINES = 0x20802A0A,  /* NV2080_CTRL_CMD_CE_GET_ALL_CAPS */
};
#define CONTROL_SCHEDULE 0xA06C0101u /* NVA06C_CTRL_CMD_GPFIFO_SCHEDULE */
#define CONTROL_TOKEN    0xC36F0108u /* NVC36F_CTRL_CMD_GPFIFO_GET_WORK_SUBMIT_TOKEN */

typedef struct { /* NV0000_CTRL_GPU_GET_ID_INFO_V2_PARAMS */
    uint32_t id, flags, instance, rest[5];
} RmCardId;

typedef struct { /* NV0080_CTRL_GPU_GET_CLASSLIST_PARAMS */
    uint32_t count, gap;
    uint32_t *classes;
} RmClasses;

typedef struct { /* NV2080_CTRL_GPU_GET_NAME_STRING_PARAMS, at its largest */
    uint32_t encoding;
    char text[128];
} RmName;

enum { UUID_BINARY = 2 };

typedef struct { /* NV2080_CTRL_GPU_GET_GID_INFO_PARAMS */
    uint32_t index, flags, length;
    GpuUuid uuid;
    uint8_t rest[240];
} RmUuid;

enum { INFO_TPC_COUNT = 0x9, INFO_FREE_KIB = 0x16 };

typedef struct {
    uint32_t index, value;
} RmInfo;

typedef struct { /* NV2080_CTRL_GR_GET_INFO_PARAMS */
    uint32_t count, gap;
    RmInfo *list;
    uint64_t route[2];
} RmGraphicsInfo;

typedef struct { /* NV2080_CTRL_FB_GET_INFO_V2_PARAMS, at its largest */
    uint32_t count;
    RmInfo list[128];
} RmMemoryInfo;

enum { BOOST_TO_MAX = 0x2, BOOST_FOR_CUDA = 0x10 };

typedef struct { /* NV2080_CTRL_PERF_BOOST_PARAMS */
    uint32_t flags, seconds;
} RmBoost;

/* In the first of an engine's two bytes of NV2080_CTRL_CE_GET_ALL_CAPS_PARAMS. */
enum { COPY_SERVES_GRAPHICS = 0x1, COPY_REACHES_HOST = 0x20 };

/* ---- UVM's ioctls: each UVM_..._PARAMS ---- */

enum {
    UVM_INITIALIZE = 0x30000001,
    UVM_REGISTER_GPU_VASPACE = 25,
    UVM_UNREGISTER_GPU_VASPACE = 26,
    UVM_REGISTER_CHANNEL = 27,
    UVM_MAP_EXTERNAL_ALLOCATION = 33,
    UVM_FREE = 34,
    UVM_REGISTER_GPU = 37,
    UVM_UNREGISTER_GPU = 38,
    UVM_CREATE_EXTERNAL_RANGE = 73,
    UVM_MM_INITIALIZE = 75,
};

enum { UVM_WITHOUT_HMM = 1, UVM_NOTHING_TO_DO = 0x10006 };

typedef struct {
    uint64_t flags;
    uint32_t status, gap;
} UvmInitialize;

typedef struct {
    int32_t uvm_file;
    uint32_t status;
} UvmMmInitialize;

typedef struct {
    GpuUuid uuid;
    uint32_t numa[2];
    int32_t control_file;
    RmHandle client, partition;
    uint32_t status;
} UvmRegisterGpu;

typedef struct {
    GpuUuid uuid;
    uint32_t status;
} UvmUnregister;

/* How UVM is told of one of RM's objects. */
typedef struct {
    int32_t control_file;
    RmHandle client, object;
} UvmObject;

typedef struct {
    GpuUuid uuid;
    UvmObject space;
    uint32_t status;
} UvmRegisterSpace;

typedef struct {
    GpuUuid uuid;
    UvmObject channel;
    uint32_t gap;
    uint64_t base, length;
    uint32_t status, gap2;
} UvmRegisterChannel;

typedef struct {
    uint64_t base, length;
    uint32_t status, gap;
} UvmRange;

typedef struct { /* UVM_FREE_PARAMS in later branches */
    uint64_t base;
    uint32_t status, gap;
} UvmRangeStart;

enum { UVM_READ_WRITE_ATOMIC = 1, UVM_MAX_GPUS = 256 };

typedef struct { /* UvmGpuMappingAttributes */
    GpuUuid uuid;
    uint32_t access, rest[4];
} UvmMapping;

/* UVM_MAP_EXTERNAL_ALLOCATION_PARAMS is a head, the branch's number of UvmMapping, and a tail. */
typedef struct {
    uint64_t base, length, offset;
} UvmMapHead;

typedef struct {
    uint64_t mapping_count;
    UvmObject memory;
    uint32_t status;
} UvmMapTail;

#pragma GCC diagnostic pop

#endif
