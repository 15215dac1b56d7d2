#include "tests/nvidia/ptx/ptx.h"

#include "net/api/embed.h"

EMBED(built_text, BUILT_PTX)

Str ptx_built_text(void)
{
    return built_text();
}
