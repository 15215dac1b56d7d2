/* What this CPU can run. A feature counts only if the OS also saves its registers. */
#ifndef RT_CPU_H
#define RT_CPU_H

#include "rt/base.h"

typedef enum {
    CPU_AVX2 = 1 << 0,      /* AVX, AVX2, BMI2, and the SSE levels and POPCNT that -mavx2 implies */
    CPU_AVX512 = 1 << 1,    /* CPU_AVX512_BW, and VNNI */
    CPU_SHA = 1 << 2,       /* SHA-256 instructions; on x86 with SSSE3 and SSE4.1 */
    CPU_AVX_VNNI = 1 << 3,  /* CPU_AVX2, and VNNI on 256 bits */
    CPU_AMX = 1 << 4,       /* CPU_AVX512, and AMX-TILE and AMX-INT8 with the OS's permission */
    CPU_AVX512_BW = 1 << 5, /* CPU_AVX2, and AVX-512 F, BW, DQ and VL */
    CPU_NEON_DOT = 1 << 8,  /* AArch64's sdot and udot, and the Armv8.2 that they come with */
} CpuFeature;

/* Cheap after the first call. */
bool cpu_has(CpuFeature feature);

enum { CPU_BRAND_SIZE = 49 };

/* The processor's name: terminated, trimmed, printable ASCII, never empty. */
void cpu_brand(char out[CPU_BRAND_SIZE]);

/* Eases a spin loop for the other thread on this core. */
void cpu_relax(void);

#endif
