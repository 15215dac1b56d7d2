/* Where each architecture's _start leads. The stack holds the argument count, the arguments, a null
 * and the environment. */
#include "boot/main.h"
#include "rt/linux/start.h"
#include "rt/platform.h"

typedef struct {
    size_t count;
    char *words[];
} InitialStack;

_Noreturn void linux_main(InitialStack *stack)
{
    linux_adopt_environment(stack->words + stack->count + 1);
    linux_prepare_process();
    size_t count = stack->count ? stack->count - 1 : 0;
    os_exit(engine_main(count, (const char *const *)stack->words + 1));
}
