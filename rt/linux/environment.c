#include "rt/linux/start.h"
#include "rt/linux/syscall.h"
#include "rt/platform.h"
#include "rt/str.h"

enum { AT_NULL = 0, AT_PAGESZ = 6, AT_HWCAP = 16, AT_EXECFN = 31 };

static char **variables;
static const char *executed_path;
static size_t page_size, capabilities;

void linux_adopt_environment(char **environment)
{
    variables = environment;
    while (*environment)
        environment++;
    for (const size_t *pair = (const void *)(environment + 1); pair[0] != AT_NULL; pair += 2) {
        if (pair[0] == AT_PAGESZ)
            page_size = pair[1];
        if (pair[0] == AT_HWCAP)
            capabilities = pair[1];
        if (pair[0] == AT_EXECFN)
            executed_path = (const char *)pair[1];
    }
    ASSERT(page_size > 0);
}

size_t os_page_size(void)
{
    return page_size;
}

uint64_t os_cpu_capabilities(void)
{
    return capabilities;
}

const char *linux_executed_path(void)
{
    return executed_path;
}

size_t linux_library_calls(const uint16_t **calls)
{
    *calls = NULL;
    return 0;
}

const char *os_getenv(const char *name)
{
    for (char **variable = variables; *variable; variable++) {
        Str rest = str_from_c(*variable);
        if (str_take_prefix(&rest, str_from_c(name)) && str_take_prefix(&rest, STR("=")))
            return (const char *)rest.ptr;
    }
    return NULL;
}
