/* What the preloaded recorder offers the program that it watches. Its log goes to stderr, in the
 * format of `engine gpu-check --trace`. */
#ifndef TESTS_NVIDIA_CAPTURE_RECORD_H
#define TESTS_NVIDIA_CAPTURE_RECORD_H

/* Logs the commands that were submitted since the last call, and then starts a stage. The GPU must
 * be idle. */
__attribute__((visibility("default"))) void capture_stage(const char *name);

#endif
