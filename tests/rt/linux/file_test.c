#include <sys/stat.h>
#include <unistd.h>

#include "rt/format.h"
#include "rt/platform.h"
#include "rt/str.h"
#include "tests/harness.h"

TEST(file_is_written_renamed_read_and_removed)
{
    const char *draft = test_temp_path("draft"), *path = test_temp_file("a name", STR("old"));
    const uint64_t far = 5 * GIB;
    OsFile file;
    Error err;
    CHECK_OK(os_file_create(draft, &file, &err), err);
    CHECK_OK(os_file_write(file, "ab", 2, &err), err);
    CHECK_EQ(pwrite(file.handle, "end", 3, (off_t)far), 3);
    CHECK_OK(os_file_write(file, "cd", 2, &err), err);
    CHECK_OK(os_file_sync(file, &err), err);
    os_file_close(file);
    CHECK_OK(os_rename(draft, path, &err), err);

    FileInfo info;
    struct stat expected;
    CHECK_OK(os_file_open(path, &file, &info, &err), err);
    CHECK(stat(path, &expected) == 0 && info.inode == expected.st_ino);
    CHECK(info.kind == FILE_REGULAR && info.size == far + 3);
    CHECK_EQ(info.modified_ns, expected.st_mtim.tv_sec * 1000000000 + expected.st_mtim.tv_nsec);

    char bytes[4];
    CHECK_OK(os_file_read_at(file, 0, bytes, 4, &err), err);
    CHECK_BYTES(bytes, "abcd", 4);
    CHECK_OK(os_file_read_at(file, far, bytes, 3, &err), err);
    CHECK_BYTES(bytes, "end", 3);
    CHECK(!os_file_read_at(file, far, bytes, 4, &err));
    CHECK_CONTAINS(err.text, "a name: the file ends early");
    CHECK(os_remove(path) && !os_remove(path));
}

static void check_open_fails(const char *path, const char *reason)
{
    OsFile file;
    Error err;
    CHECK(!os_file_open(path, &file, NULL, &err));
    CHECK_CONTAINS(err.text, reason);
}

TEST(file_errors_name_the_path_and_the_cause)
{
    char long_name[200] = { 0 };
    const char *deep = test_temp_path(memset(long_name, 'x', sizeof long_name - 1));
    check_open_fails(deep, "xxx: no such file or directory");
    check_open_fails("", "cannot open '': no such file");
    check_open_fails("tests", "tests is a directory");
    CHECK(mkfifo(test_temp_path("pipe"), 0600) == 0);
    check_open_fails(test_temp_path("pipe"), "pipe is not a regular file");

    OsFile file;
    Error err;
    CHECK_OK(os_file_create("/dev/full", &file, &err), err);
    CHECK(!os_file_write(file, "x", 1, &err));
    CHECK_CONTAINS(err.text, "cannot write /dev/full: no space left");
}

TEST(file_is_read_whole_up_to_a_limit)
{
    const size_t size = 100000;
    const void *bytes = test_random_bytes(size);
    const char *path = test_temp_file("file", str_make(bytes, size));
    Str contents;
    Error err;
    CHECK_OK(os_read_file(path, size, test_arena(), &contents, &err), err);
    CHECK(str_equal(contents, str_make(bytes, size)));
    CHECK(!os_read_file(path, size - 1, test_arena(), &contents, &err));
    CHECK_CONTAINS(err.text, "larger than 99999 bytes");
}

TEST(file_listing_is_complete_and_sorted)
{
    enum { FILES = 400 };
    char name[32];
    for (int i = 0; i < FILES; i++) {
        format_text(name, sizeof name, "file %03d", i * 7 % FILES);
        test_temp_file(name, STR(""));
    }
    Str *names;
    size_t count;
    Error err;
    CHECK_OK(os_list_directory(test_temp_path(""), test_arena(), &names, &count, &err), err);
    CHECK_EQ(count, FILES);
    for (int i = 0; i < FILES; i++) {
        format_text(name, sizeof name, "file %03d", i);
        CHECK_STR(str_from_c((const char *)names[i].ptr), name);
    }
    CHECK(!os_list_directory("Makefile", test_arena(), &names, &count, &err));
    CHECK_CONTAINS(err.text, "not a directory");
}
