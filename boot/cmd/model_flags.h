/* The flags of every command that runs a model. */
#ifndef BOOT_CMD_MODEL_FLAGS_H
#define BOOT_CMD_MODEL_FLAGS_H

#include "boot/cmd/adapter_flags.h"
#include "boot/cmd/gpu_flags.h"
#include "boot/cmd/memory_flags.h"
#include "boot/cmd/mode_flags.h"

extern const Flag flag_model, flag_threads, flag_context, flag_batch, flag_kernels, flag_split_rule;

/* A command may instead list only those that it honours. */
#define MODEL_FLAGS                                                                                \
    &flag_model, &flag_threads, &flag_context, &flag_batch, &flag_kernels, &flag_split_rule,       \
        MEMORY_FLAGS, GPU_FLAGS, ADAPTER_FLAGS, MODE_FLAGS

typedef enum { TAKES_GENERATORS, TAKES_ENCODERS, TAKES_EITHER } ModelKinds;

typedef struct {
    const char *path;      /* of a split model, its first part */
    size_t threads;        /* at least 1: the machine's default is filled in */
    size_t context;        /* tokens; 0 leaves it to the command */
    size_t batch;          /* rows per forward pass; 0 leaves it to the command */
    size_t sequences;      /* set by the command alone; 0 means 1 */
    size_t cache_tokens;   /* the same; 0 leaves it to the engine */
    size_t logit_rows;     /* the same: that it holds at once, beside a service's */
    uint64_t memory;       /* bytes allowed, or 0 for the machine's limit */
    uint64_t expert_cache; /* as in InstanceOptions */
    const char *kernels;   /* one of kernel_set_names; NULL for the best that the CPU has */
    Str split_rule;        /* empty for the file's own */
    Str template;          /* set by a command that has read --chat-template-file already */
    ModelKinds kinds;      /* set by the command; any other is refused before it is loaded */
    bool context_is_cap;   /* the same; as in InstanceOptions */
    Adapters adapters;
    ModelModes modes;
    GpuRequest gpu;
} ModelFlags;

/* Flags that the command does not list read as their defaults. Fails as model_flags_path does. */
MUST_USE bool model_flags_read(const Args *args, Arena *mem, ModelFlags *out, Error *err);

/* The same in two steps. The first opens the GPU if one is asked for, unless it only plans and has
 * --gpu-memory. */
MUST_USE bool model_flags_read_but_path(const Args *args, bool only_plans, Arena *mem,
                                        ModelFlags *out, Error *err);

/* -m, else this executable if it holds a model, else $ENGINE_MODEL, else the only model in
 * ./models; else says how to get or choose one. */
MUST_USE bool model_flags_path(const Args *args, Arena *mem, const char **path, Error *err);

/* -t, else the machine's default. */
size_t model_flags_threads(const Args *args);

/* The members "adapters" and "modes" of a report, each only if there are any. */
void model_flags_put(JsonWriter *w, const ModelFlags *flags);

/* Puts the model's path before the message, shortened if it would crowd the cause out. */
void model_name_in_error(const char *path, Error *err);

#endif
