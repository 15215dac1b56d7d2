/* Keeps a command from writing over what it reads. */
#ifndef BOOT_CMD_OUTPUT_CHECK_H
#define BOOT_CMD_OUTPUT_CHECK_H

#include "rt/platform.h"

/* Fails if the two paths name one file. input may be NULL. */
MUST_USE static inline bool output_check_not_input(const char *flag, const char *output,
                                                   const char *input, Error *err)
{
    FileInfo written;
    FileInfo read;
    if (input && os_path_info(output, &written, err) && os_path_info(input, &read, err) &&
        written.device == read.device && written.inode == read.inode)
        return fail(err, "%s would overwrite %s", flag, input);
    return true;
}

#endif
