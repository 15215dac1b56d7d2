/* The macros of kernels/amx/instructions.h in plain C, from Intel's descriptions, so that any CPU
 * can run that set's source. What would fault there fails the test here. */
#ifndef KERNELS_AMX_INSTRUCTIONS_H
#define KERNELS_AMX_INSTRUCTIONS_H

#include "rt/base.h"

void amx_model_configure(const void *config);
void amx_model_release(void);
void amx_model_zero(size_t tile);
void amx_model_load(size_t tile, const void *from, size_t stride);
void amx_model_store(size_t tile, void *to, size_t stride);
void amx_model_dot(size_t sums, size_t a, size_t b, bool b_is_signed);

/* Of the calling thread. */
bool amx_model_is_configured(void);
size_t amx_model_dot_count(void);

/* Returns why `run` faults, instead of failing the test; or "" if it does not. */
const char *amx_model_fault_of(void (*run)(void));

#define TILES_CONFIGURE               amx_model_configure
#define TILES_RELEASE                 amx_model_release
#define TILE_ZERO                     amx_model_zero
#define TILE_LOAD                     amx_model_load
#define TILE_STORE                    amx_model_store
#define TILE_DOT_SIGNED(sums, a, b)   amx_model_dot(sums, a, b, true)
#define TILE_DOT_UNSIGNED(sums, a, b) amx_model_dot(sums, a, b, false)

#endif
