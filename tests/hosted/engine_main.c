/* The whole engine as a hosted program, for the sanitizers. */
#include "boot/main.h"
#include "rt/linux/start.h"

int main(int argc, char **argv)
{
    linux_prepare_process();
    return engine_main((size_t)argc - 1, (const char *const *)argv + 1);
}
