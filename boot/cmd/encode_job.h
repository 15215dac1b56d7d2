/* What `convert` and `quantize` share: the threads, the progress line and the closing report. */
#ifndef BOOT_CMD_ENCODE_JOB_H
#define BOOT_CMD_ENCODE_JOB_H

#include "boot/cmd/command.h"
#include "gguf/encode.h"

typedef bool EncodeWork(const Args *args, const EncodeOptions *options, Arena *mem, Error *err);

/* Runs work with the threads that -t asks for. SIGINT and SIGTERM make it fail and clean up. */
MUST_USE bool encode_job_run(const Args *args, const char *path, const char *type, EncodeWork *work,
                             Arena *mem, Error *err);

#endif
