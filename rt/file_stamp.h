/* Tells whether a file is still what it was, without reading it. */
#ifndef RT_FILE_STAMP_H
#define RT_FILE_STAMP_H

#include "rt/platform.h"

/* It has no padding, so two can be compared or hashed as bytes. A writer can put the modification
 * time back, as `cp -p` does, but not the change time, which a rename or a chmod moves too. */
typedef struct {
    uint64_t device, inode, size;
    int64_t modified_s, modified_ns, changed_s, changed_ns;
} FileStamp;

MUST_USE bool os_file_stamp(OsFile file, FileStamp *out);
/* Follows symbolic links. */
MUST_USE bool os_path_stamp(const char *path, FileStamp *out);

#endif
