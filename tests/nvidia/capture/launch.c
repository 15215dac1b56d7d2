/* launch PROBES.cubin: runs three stages of `gpu-check --small` through libcuda. If they pass here
 * and fail there, the kernels are sound and the shim is not. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels/nvidia/probes.h"

enum { MAX_WORDS = 4096, SEED = 0x5EED0001 };

static void *library;

/* Each function of the driver's API returns 0 or an error. */
static void *find(const char *name)
{
    void *function = dlsym(library, name);
    if (!function) {
        printf("libcuda has no %s\n", name);
        exit(1);
    }
    return function;
}

static void require(const char *name, int error)
{
    if (error) {
        printf("%s failed with CUDA error %d\n", name, error);
        exit(1);
    }
}

#define CUDA(name, types, ...) require(#name, ((int(*) types)find(#name))(__VA_ARGS__))

static void begin_stage(const char *name)
{
    void (*capture_stage)(const char *) = dlsym(RTLD_DEFAULT, "capture_stage");
    if (capture_stage)
        capture_stage(name);
}

typedef struct {
    const char *stage, *kernel;
    uint32_t blocks[3], threads;
    uint32_t shared_words; /* 0 for the grid's kernel */
} Launch;

static uint32_t expected_word(const Launch *launch, uint32_t i)
{
    return launch->shared_words ? probe_exchanged(launch->shared_words, i, SEED)
                                : probe_mix(i + SEED) + SEED + 1;
}

static bool run(void *module, uint64_t out, const Launch *launch)
{
    static uint32_t words[MAX_WORDS];
    LongProbeParameters for_grid = { .out = out, .first = SEED, .last = SEED + 1 };
    ProbeParameters for_shared = { .out = out, .value = SEED };
    void *function, *parameters = launch->shared_words ? (void *)&for_shared : &for_grid;
    CUDA(cuModuleGetFunction, (void **, void *, const char *), &function, module, launch->kernel);
    CUDA(cuCtxSynchronize, (void));
    begin_stage(launch->stage);
    CUDA(cuLaunchKernel,
         (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,
          void **, void **),
         function, launch->blocks[0], launch->blocks[1], launch->blocks[2], launch->threads, 1, 1,
         0, NULL, &parameters, NULL);
    CUDA(cuCtxSynchronize, (void));
    begin_stage("fetch");
    CUDA(cuMemcpyDtoH_v2, (void *, uint64_t, size_t), words, out, sizeof words);

    uint32_t count = launch->blocks[0] * launch->blocks[1] * launch->blocks[2] * launch->threads;
    uint32_t wrong = 0;
    for (uint32_t i = 0; i < count; i++)
        wrong += words[i] != expected_word(launch, i);
    if (wrong)
        printf("%-14sFAILED  %u of %u words are wrong\n", launch->stage, wrong, count);
    else
        printf("%-14sok\n", launch->stage);
    return !wrong;
}

int main(int argc, char **argv)
{
    static const Launch launches[] = {
        { "grid", "k_probe_grid", { 5, 3, 2 }, 96, 0 },
        { "shared", "k_probe_small_shared", { 3, 1, 1 }, PROBE_THREADS, PROBE_SMALL_WORDS },
        { "large-shared", "k_probe_large_shared", { 3, 1, 1 }, PROBE_THREADS, PROBE_LARGE_WORDS },
    };
    library = argc == 2 ? dlopen("libcuda.so.1", RTLD_NOW) : NULL;
    if (!library) {
        puts(argc == 2 ? dlerror() : "usage: launch PROBES.cubin");
        return 1;
    }
    int device;
    void *context, *module;
    uint64_t out;
    begin_stage("open");
    CUDA(cuInit, (unsigned), 0);
    CUDA(cuDeviceGet, (int *, int), &device, 0);
    CUDA(cuDevicePrimaryCtxRetain, (void **, int), &context, device);
    CUDA(cuCtxSetCurrent, (void *), context);
    CUDA(cuModuleLoad, (void **, const char *), &module, argv[1]);
    CUDA(cuMemAlloc_v2, (uint64_t *, size_t), &out, sizeof(uint32_t) * MAX_WORDS);
    bool passed = true;
    for (size_t i = 0; i < COUNT_OF(launches); i++)
        passed &= run(module, out, &launches[i]);
    begin_stage("close");
    return !passed;
}
