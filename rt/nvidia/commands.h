/* The commands that we send. Each function appends to the queue's buffer, where the caller has made
 * sure of room. */
#ifndef RT_NVIDIA_COMMANDS_H
#define RT_NVIDIA_COMMANDS_H

#include "rt/nvidia/state.h"

void command_set_up_compute(Queue *queue, const Chip *chip);
/* More of what libcuda sends at the start. A TPC is a pair of multiprocessors. */
void command_set_up_as_libcuda(Queue *queue, const Chip *chip, uint32_t tpc_count);
void command_set_up_copy(Queue *queue, const Chip *chip);

void command_launch(Queue *queue, GpuAddress descriptor, bool prefetch);
/* Their writes are flushed as each kernel ends, and once more here if asked. */
void command_wait_for_kernels(Queue *queue, bool flush);
/* Drops what the multiprocessors have cached of data and constants, and of code if asked. */
void command_forget_caches(Queue *queue, bool code_too);

void command_copy(Queue *queue, GpuAddress to, GpuAddress from, uint32_t bytes);
/* Flushes the copies before it to memory, and then writes the word. */
void command_end_copies(Queue *queue, GpuAddress word);

/* Waits for the engine that was last sent a command, flushes, and then writes the value. */
void command_drain(Queue *queue, GpuAddress word, uint32_t value);

#endif
