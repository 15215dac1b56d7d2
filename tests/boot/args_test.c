#include "rt/str.h"
#include "tests/boot/sample_command.h"
#include "tests/harness.h"

static const Args *parse(const char *line)
{
    Error err;
    const Args *args = sample_parse(str_from_c(line), test_arena(), &err);
    CHECK_OK(args, err);
    return args;
}

TEST(args_fall_back_to_defaults)
{
    const Args *args = parse("in");
    CHECK_STR(args_str(args, &sample_input), "in");
    CHECK_EQ(args_integer(args, &sample_count), 7);
    CHECK(!args_given(args, &sample_count) && !args_given(args, &sample_raw));
    CHECK(!args_text(args, &sample_output) && !args_want_help(args));
}

TEST(args_take_every_spelling_in_any_order)
{
    const Args *args =
        parse("-n 5 - --raw --stop a=b --n-predict=-1 --stop= --stop --help -- -out");
    CHECK_STR(args_str(args, &sample_input), "-");
    CHECK_STR(args_str(args, &sample_output), "-out");
    CHECK_EQ(args_integer(args, &sample_count), -1);
    CHECK(args_given(args, &sample_raw) && !args_want_help(args));
    CHECK_STR(str_from_c(args_nth(args, &sample_stop, 0)), "a=b");
    CHECK_STR(str_from_c(args_nth(args, &sample_stop, 1)), "");
    CHECK_STR(str_from_c(args_nth(args, &sample_stop, 2)), "--help");
    CHECK(!args_nth(args, &sample_stop, 3));
    args = parse("in --temp 1 --temp .5 --temp 2. --temp -1.5E+3 --temp 1e-5");
    CHECK_STR(args_str(args, &sample_temp), "1e-5");
}

TEST(args_errors_name_the_flag_and_the_value)
{
    static const char *const cases[][2] = {
        { "", "IN is missing; see 'engine sample --help'" },
        { "a b c", "unexpected argument 'c'" },
        { "a --n", "unknown option '--n'" },
        { "a -n5", "unknown option '-n5'" },
        { "a -n", "-n needs a value" },
        { "a --raw=1", "--raw takes no value" },
        { "a -n 100", "-n takes a whole number from -1 to 99, not '100'" },
        { "a -n -2 -n 1", "not '-2'" },
        { "a -n 1.0", "not '1.0'" },
        { "a -n 18446744073709551617", "not '18446744073709551617'" },
        { "a --temp .", "--temp takes a number such as 0.8, not '.'" },
        { "a --temp 0,8", "not '0,8'" },
        { "a --temp 1e", "not '1e'" },
        { "a --temp nan", "not 'nan'" },
        { "a --kernels avx",
          "--kernels takes one of scalar|avx2|avxvnni|avx512bw|avx512|amx, not 'avx'" },
        { "a --kernels=", "not ''" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Error err;
        CHECK_MSG(!sample_parse(str_from_c(cases[i][0]), test_arena(), &err), "%s", cases[i][0]);
        CHECK_CONTAINS(err.text, cases[i][1]);
    }
}

TEST(args_help_needs_no_other_argument)
{
    CHECK(args_want_help(parse("--raw -h --nonsense")));
    CHECK(args_want_version(parse("--version")));

    Buffer help = buffer_make(test_arena(), SIZE_MAX);
    command_write_help(&sample_command, &help);
    const char *text = str_to_c(test_arena(), buffer_str(&help));
    CHECK_CONTAINS(text, "Usage: engine sample IN [OUT] [options]\n");
    CHECK_CONTAINS(text, "\n  -n, --n-predict N             how many (default: 7)\n");
    CHECK_CONTAINS(text, "(scalar|avx2|avxvnni|avx512bw|avx512|amx)");
}
