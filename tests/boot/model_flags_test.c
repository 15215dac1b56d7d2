#include "boot/cmd/model_flags.h"

#include <stdlib.h>
#include <unistd.h>

#include "rt/platform.h"
#include "rt/str.h"
#include "tests/boot/sample_command.h"
#include "tests/harness.h"

static ModelFlags flags;
static Error err;

static bool read_flags(const char *line)
{
    CHECK(chdir(test_temp_path("")) == 0);
    const Args *args = sample_parse(str_from_c(line), test_arena(), &err);
    CHECK_OK(args, err);
    return model_flags_read(args, test_arena(), &flags, &err);
}

static void check_model(const char *line, const char *path)
{
    CHECK_OK(read_flags(line), err);
    CHECK_STR(str_from_c(flags.path), path);
}

TEST(model_flags_prefer_the_flag_then_the_variable_then_the_folder)
{
    setenv("ENGINE_MODEL", "", 1);
    CHECK(!read_flags("in"));
    CHECK_CONTAINS(err.text, "'make run'");

    test_temp_file("models/a.gguf", STR(""));
    check_model("in", "models/a.gguf");

    test_temp_file("models/b.GGUF", STR(""));
    CHECK(!read_flags("in"));
    CHECK_CONTAINS(err.text, "several, such as models/a.gguf and models/b.GGUF");

    setenv("ENGINE_MODEL", "from variable", 1);
    check_model("in", "from variable");
    check_model("in --model from-flag", "from-flag");
}

TEST(model_flags_count_a_split_set_once_and_skip_other_files)
{
    const Str projector = STR("GGUF\3\0\0\0"
                              "\0\0\0\0\0\0\0\0"
                              "\1\0\0\0\0\0\0\0"
                              "\24\0\0\0\0\0\0\0general.architecture"
                              "\10\0\0\0"
                              "\4\0\0\0\0\0\0\0clip");
    unsetenv("ENGINE_MODEL");
    test_temp_file("models/a projector.gguf", projector);
    test_temp_file("models/big-00001-of-00002.gguf", STR(""));
    test_temp_file("models/big-00002-of-00002.gguf", STR(""));
    test_temp_file("models/._big.gguf", STR(""));
    test_temp_file("models/next.gguf.part", STR(""));
    check_model("in", "models/big-00001-of-00002.gguf");
}

TEST(model_flags_fill_in_the_threads)
{
    check_model("in -m x -t -1", "x");
    CHECK_EQ(flags.threads, os_default_threads());
    CHECK(flags.context == 0 && flags.batch == 0 && !flags.kernels);

    check_model("in -m x -t 5 -c 512 -b 7 --kernels scalar", "x");
    CHECK(flags.threads == 5 && flags.context == 512 && flags.batch == 7);
    CHECK_STR(str_from_c(flags.kernels), "scalar");
}
