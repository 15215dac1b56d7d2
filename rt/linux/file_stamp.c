#include "rt/file_stamp.h"

#include "rt/linux/syscall.h"

static bool stamp_from(long result, const LinuxStat *stat, FileStamp *out)
{
    *out = (FileStamp){ stat->device,
                        stat->inode,
                        stat->size,
                        stat->modified.seconds,
                        stat->modified.nanoseconds,
                        stat->changed.seconds,
                        stat->changed.nanoseconds };
    return result == 0;
}

bool os_file_stamp(OsFile file, FileStamp *out)
{
    LinuxStat stat = { 0 };
    return stamp_from(LINUX_CALL(SYS_FSTAT, file.handle, &stat), &stat, out);
}

bool os_path_stamp(const char *path, FileStamp *out)
{
    LinuxStat stat = { 0 };
    return stamp_from(LINUX_CALL(SYS_FSTATAT, LINUX_AT_CWD, path, &stat), &stat, out);
}
