#include "rt/linux/syscall.h"
#include "rt/platform.h"

enum { XFEATURE_TILE_DATA = 18 };

/* Linux grants this since 5.16. Tiles add 8 KiB to a signal's frame, so it refuses a process that
 * has too small an alternate signal stack. We have none: handlers run on the main stack. */
bool os_allow_tiles(void)
{
    return LINUX_CALL(SYS_ARCH_PRCTL, LINUX_ARCH_REQ_XCOMP_PERM, XFEATURE_TILE_DATA) == 0;
}
