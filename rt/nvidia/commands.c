#include "rt/nvidia/commands.h"

enum { SUBCHANNEL_HOST = 0, SUBCHANNEL_COMPUTE = 1, SUBCHANNEL_COPY = 4 };

/* Methods, named as in NVIDIA's clc86f.h, clcbc0.h and clc8b5.h. */
enum { SET_OBJECT = 0x000, SEM_ADDR_LO = 0x05C };
enum {
    WAIT_FOR_IDLE = 0x110,
    INVALIDATE_SHADER_CACHES = 0x21C,
    INVALIDATE_TEXTURE_HEADER_CACHE_NO_WFI = 0x244,
    SET_QMD_VERSION = 0x288,
    INVALIDATE_SKED_CACHES = 0x298,
    SET_SHADER_SHARED_MEMORY_WINDOW_A = 0x2A0,
    SEND_PCAS_A = 0x2B4,
    SEND_SIGNALING_PCAS2_B = 0x2C0,
    SET_SHADER_LOCAL_MEMORY_NON_THROTTLED_C = 0x2EC,
    SET_SPA_VERSION = 0x310,
    SET_SHADER_LOCAL_MEMORY_WINDOW_A = 0x7B0,
    INVALIDATE_SAMPLER_CACHE_NO_WFI = 0x1424,
    INVALIDATE_SHADER_CACHES_NO_WFI = 0x1698,
};
enum {
    SET_SEMAPHORE_A = 0x240,
    LAUNCH_DMA = 0x300,
    OFFSET_IN_UPPER = 0x400,
    LINE_LENGTH_IN = 0x418
};

/* Their values. */
enum { SEM_RELEASE = 0x1, SEM_AFTER_IDLE = 0x100000 };
enum { PCAS_SCHEDULE = 0x3, PCAS_PREFETCH_AND_SCHEDULE = 0xA }; /* each rereads the descriptor */
enum { CACHE_CODE = 0x1, CACHE_FLUSH = 0x4, CACHE_DATA = 0x10, CACHE_CONSTANTS = 0x1000 };
enum { DMA_NOT_PIPELINED = 0x2, DMA_FLUSH = 0x4, DMA_RELEASE = 0x8, DMA_LINEAR = 0x180 };
enum { LIBCUDA_QMD_VERSION = 0x10040 };

#define INCREMENTING  0x20000000u
#define HIGH(address) (uint32_t)((address) >> 32)
#define LOW(address)  (uint32_t)(address)

/* Sends the values to consecutive methods. */
#define SEND(queue, subchannel, method, ...)                                                       \
    send(queue, subchannel, method, (const uint32_t[]){ __VA_ARGS__ },                             \
         sizeof((const uint32_t[]){ __VA_ARGS__ }) / 4)

static inline void send(Queue *queue, uint32_t subchannel, uint32_t method, const uint32_t *values,
                        size_t count)
{
    uint32_t *words = (uint32_t *)(void *)queue->commands.bytes + queue->words;
    words[0] = INCREMENTING | (uint32_t)count << 16 | subchannel << 13 | method >> 2;
    for (size_t i = 0; i < count; i++)
        words[1 + i] = values[i];
    queue->words += 1 + count;
}

void command_set_up_compute(Queue *queue, const Chip *chip)
{
    SEND(queue, SUBCHANNEL_COMPUTE, SET_OBJECT, chip->compute_class);
    SEND(queue, SUBCHANNEL_COMPUTE, INVALIDATE_SKED_CACHES, 0);
    SEND(queue, SUBCHANNEL_COMPUTE, INVALIDATE_SAMPLER_CACHE_NO_WFI, 0);
    SEND(queue, SUBCHANNEL_COMPUTE, INVALIDATE_TEXTURE_HEADER_CACHE_NO_WFI, 0);
    SEND(queue, SUBCHANNEL_COMPUTE, SET_SHADER_SHARED_MEMORY_WINDOW_A, HIGH(SHARED_WINDOW),
         LOW(SHARED_WINDOW));
    SEND(queue, SUBCHANNEL_COMPUTE, SET_SHADER_LOCAL_MEMORY_WINDOW_A, HIGH(LOCAL_WINDOW),
         LOW(LOCAL_WINDOW));
}

void command_set_up_as_libcuda(Queue *queue, const Chip *chip, uint32_t tpc_count)
{
    uint32_t major = chip->sass_version >> 4, minor = chip->sass_version & 0xF;
    SEND(queue, SUBCHANNEL_COMPUTE, SET_SPA_VERSION, major << 8 | minor);
    SEND(queue, SUBCHANNEL_COMPUTE, SET_QMD_VERSION, LIBCUDA_QMD_VERSION);
    SEND(queue, SUBCHANNEL_COMPUTE, SET_SHADER_LOCAL_MEMORY_NON_THROTTLED_C, tpc_count);
}

void command_set_up_copy(Queue *queue, const Chip *chip)
{
    SEND(queue, SUBCHANNEL_COPY, SET_OBJECT, chip->copy_class);
}

void command_launch(Queue *queue, GpuAddress descriptor, bool prefetch)
{
    SEND(queue, SUBCHANNEL_COMPUTE, SEND_PCAS_A, LOW(descriptor >> 8));
    SEND(queue, SUBCHANNEL_COMPUTE, SEND_SIGNALING_PCAS2_B,
         prefetch ? PCAS_PREFETCH_AND_SCHEDULE : PCAS_SCHEDULE);
}

void command_wait_for_kernels(Queue *queue, bool flush)
{
    if (flush)
        SEND(queue, SUBCHANNEL_COMPUTE, INVALIDATE_SHADER_CACHES, CACHE_DATA | CACHE_FLUSH);
    else
        SEND(queue, SUBCHANNEL_COMPUTE, WAIT_FOR_IDLE, 0);
}

void command_forget_caches(Queue *queue, bool code_too)
{
    SEND(queue, SUBCHANNEL_COMPUTE, INVALIDATE_SHADER_CACHES_NO_WFI,
         CACHE_DATA | CACHE_CONSTANTS | (code_too ? CACHE_CODE : 0u));
}

void command_copy(Queue *queue, GpuAddress to, GpuAddress from, uint32_t bytes)
{
    SEND(queue, SUBCHANNEL_COPY, OFFSET_IN_UPPER, HIGH(from), LOW(from), HIGH(to), LOW(to));
    SEND(queue, SUBCHANNEL_COPY, LINE_LENGTH_IN, bytes);
    SEND(queue, SUBCHANNEL_COPY, LAUNCH_DMA, DMA_NOT_PIPELINED | DMA_LINEAR);
}

void command_end_copies(Queue *queue, GpuAddress word)
{
    SEND(queue, SUBCHANNEL_COPY, SET_SEMAPHORE_A, HIGH(word), LOW(word), 0);
    SEND(queue, SUBCHANNEL_COPY, LAUNCH_DMA, DMA_FLUSH | DMA_RELEASE);
}

void command_drain(Queue *queue, GpuAddress word, uint32_t value)
{
    SEND(queue, SUBCHANNEL_HOST, SEM_ADDR_LO, LOW(word), HIGH(word), value, 0,
         SEM_RELEASE | SEM_AFTER_IDLE);
}
