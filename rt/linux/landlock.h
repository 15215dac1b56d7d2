/* A seccomp filter cannot read a path, so Landlock says where files may change. */
#ifndef RT_LINUX_LANDLOCK_H
#define RT_LINUX_LANDLOCK_H

#include "rt/base.h"

/* From now on no thread can change the file system, except for regular files in or below the
 * folders. no_new_privs must be set. */
MUST_USE bool landlock_confine_writes(const char *const *folders, size_t count, Error *err);

#endif
