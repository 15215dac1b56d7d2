/* What the harness and the unit program's main() share. */
#ifndef TESTS_HOSTED_UNIT_H
#define TESTS_HOSTED_UNIT_H

/* The status of a test's process once it has printed its own result. Any other is a crash. */
enum { TEST_EXIT_OK = 40, TEST_EXIT_FAILED = 41 };

/* Runs one test in this process, prints its result and exits. */
_Noreturn void test_run(const char *name, void (*body)(void), const char *temp_folder);

#endif
