/* Feeds the files on the command line to a fuzz target, with no need for libFuzzer. */
#include <stdio.h>
#include <stdlib.h>

#include "rt/platform.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
__attribute__((weak)) int LLVMFuzzerInitialize(int *argc, char ***argv);

static bool replay(const char *path, Error *err)
{
    OsFile file;
    FileInfo info;
    if (!os_file_open(path, &file, &info, err))
        return false;
    uint8_t *input = malloc(info.size); /* of the exact size, so that ASan sees an overread */
    ASSERT(input);
    bool ok = os_file_read_at(file, 0, input, info.size, err);
    os_file_close(file);
    if (ok)
        LLVMFuzzerTestOneInput(input, info.size);
    free(input);
    return ok;
}

int main(int argc, char **argv)
{
    if (LLVMFuzzerInitialize)
        LLVMFuzzerInitialize(&argc, &argv);
    for (int i = 1; i < argc; i++) {
        Error err;
        fprintf(stderr, "replaying %s\n", argv[i]);
        if (!replay(argv[i], &err)) {
            fprintf(stderr, "%s\n", err.text);
            return 1;
        }
    }
    return 0;
}
