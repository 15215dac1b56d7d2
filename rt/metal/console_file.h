/* /dev/console as a file, which is how a receipt leaves a machine that has no network.
 * A writer adds to a file by copying it into a draft that replaces it. So the contents are kept to
 * be read back, and of a draft only what differs from them is printed. For one thread at a time. */
#ifndef RT_METAL_CONSOLE_FILE_H
#define RT_METAL_CONSOLE_FILE_H

#include "rt/platform.h"

#define CONSOLE_PATH   "/dev/console"
#define CONSOLE_HANDLE OS_STDOUT

/* Starts at the beginning again. The path is borrowed. */
void console_file_start_draft(const char *path);
void console_file_end_draft(void);
bool console_file_is_draft(const char *path);

MUST_USE bool console_file_write(Str bytes, Error *err);
Str console_file_contents(void);

#endif
