/* The readers of /proc and /sys, on simulated trees. */
#include "rt/linux/limits.h"

#include "rt/str.h"
#include "tests/harness.h"

static void put(const char *name, const char *contents)
{
    test_temp_file(name, str_from_c(contents));
}

static void check_limits(uint64_t cpus, uint64_t memory)
{
    CHECK_EQ(linux_cgroup_cpus(test_temp_path("")), cpus);
    CHECK_EQ(linux_cgroup_memory(test_temp_path("")), memory);
}

TEST(limits_of_cgroup_v2_include_ancestors)
{
    put("proc/self/cgroup", "0::/pods/a:b\n");
    put("proc/self/mountinfo", "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
                               "30 22 0:26 / /my\\040cg rw shared:9 - cgroup2 cgroup2 rw\n");
    put("my cg/pods/a:b/cpu.max", "max 100000\n");
    put("my cg/pods/a:b/memory.max", "max\n");
    put("my cg/other/cpu.max", "100000 100000\n");
    put("cpu.max", "100000 100000\n");
    check_limits(UINT64_MAX, UINT64_MAX);

    put("my cg/pods/a:b/cpu.max", "800000 100000\n");
    put("my cg/pods/a:b/memory.max", "1000\n");
    check_limits(8, 1000);

    put("my cg/pods/cpu.max", "399999 100000\n");
    put("my cg/pods/memory.max", "2000\n");
    check_limits(3, 1000);

    put("my cg/cpu.max", "50000 100000\n");
    put("my cg/memory.max", "500\n");
    check_limits(1, 500);
}

/* A container sees only its own part of each hierarchy, but its whole path. */
TEST(limits_of_cgroup_v1_in_a_container)
{
    put("proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/1/job\n3:memory:/docker/1\n0::/\n");
    put("proc/self/mountinfo",
        "31 30 0:27 /docker/1 /cg/cpuset ro - cgroup cgroup rw,cpuset\n"
        "32 30 0:28 /docker/1 /cg/cpu,cpuacct ro master:3 - cgroup cgroup rw,cpu,cpuacct\n"
        "33 30 0:29 /docker/1 /cg/memory ro - cgroup cgroup rw,memory\n");
    put("cg/cpuset/cpu.max", "100000 100000\n");
    put("cg/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    put("cg/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    put("cg/cpu,cpuacct/job/cpu.cfs_quota_us", "125000\n");
    put("cg/cpu,cpuacct/job/cpu.cfs_period_us", "50000\n");
    put("cg/memory/memory.limit_in_bytes", "4096\n");
    check_limits(2, 4096);
}

TEST(limits_survive_missing_and_damaged_files)
{
    check_limits(UINT64_MAX, UINT64_MAX);

    put("sys/fs/cgroup/cpu.max", "400000 100000\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "77\n");
    check_limits(4, 77);

    put("proc/self/cgroup", "0::/../outside\n");
    put("sys/fs/outside/memory.max", "1\n");
    put("sys/fs/cgroup/cpu.max", "400000 0\n");
    check_limits(UINT64_MAX, 77);

    put("proc/self/cgroup", ":::\n\n0");
    put("proc/self/mountinfo", " - cgroup\n - cgroup2\n1 2 3 \\ \\4 - cgroup2");
    check_limits(UINT64_MAX, UINT64_MAX);
}

static size_t count_cores(uint64_t cpus)
{
    return linux_count_cores(test_temp_path(""), &(LinuxCpuSet){ .words = { cpus } });
}

TEST(limits_count_each_physical_core_once)
{
    CHECK_EQ(count_cores(0x1F), 5);
    put("sys/devices/system/cpu/cpu0/topology/thread_siblings_list", "0,4\n");
    put("sys/devices/system/cpu/cpu4/topology/thread_siblings_list", "0,4\n");
    put("sys/devices/system/cpu/cpu1/topology/thread_siblings_list", "1-2\n");
    put("sys/devices/system/cpu/cpu2/topology/thread_siblings_list", "1-2\n");
    put("sys/devices/system/cpu/cpu3/topology/thread_siblings_list", "3\n");
    CHECK_EQ(count_cores(0x1F), 3);
    CHECK_EQ(count_cores(0x11), 1);
    CHECK_EQ(count_cores(0x14), 2);
}
