/* sample_folder DIR: fills an existing folder with the small generated Hugging Face model. */
#include "tests/gguf/sample_folder.h"
#include "gguf/hf/folder.h"
#include "rt/platform.h"
#include "rt/str.h"

int main(int count, char **words)
{
    static Arena mem;
    Error err;
    ASSERT(count == 2 && arena_create(&mem, 16 * MIB, &err));
    SampleFile files[SAMPLE_FILES];
    sample_folder(&mem, files);
    for (const SampleFile *sample = files; sample < files + SAMPLE_FILES; sample++) {
        const char *path = folder_path(&(Folder){ words[1], &mem }, str_from_c(sample->name), &err);
        OsFile file;
        ASSERT(path && os_file_create(path, &file, &err));
        ASSERT(os_file_write(file, sample->contents.ptr, sample->contents.len, &err));
        os_file_close(file);
    }
    return 0;
}
