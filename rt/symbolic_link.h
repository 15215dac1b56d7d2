#ifndef RT_SYMBOLIC_LINK_H
#define RT_SYMBOLIC_LINK_H

#include "rt/platform.h"

/* Whether the path's last part is a symbolic link, even one that leads nowhere. */
bool os_path_is_link(const char *path);

#endif
