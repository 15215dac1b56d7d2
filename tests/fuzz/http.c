/* A connection answers the same however its bytes are cut; the header rules take any head. */
#include "net/access.h"
#include "net/address.h"
#include "net/api/routes.h"
#include "rt/str.h"
#include "tests/net/http/echo.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Arena mem;
    Error err;
    ASSERT(mem.base || arena_create(&mem, 64 * MIB, &err));
    arena_rewind(&mem, 0);
    Str input = str_make(data, size), tail;
    Str whole = http_echo(input, SIZE_MAX, &mem);
    ASSERT(str_equal(whole, http_echo(input, size % 7 + 1, &mem)));

    HttpRequest request;
    ListenPlan plan;
    AccessRules rules = { true, STR("desk"), STR("https://*.example.test") };
    uint8_t storage[HTTP_MAX_REPLY_FIELDS];
    Buffer fields = buffer_fixed(storage, sizeof storage);
    if (http_parse_head(input, &request, &err) == HTTP_OK && access_check(&rules, &request, &err))
        route_find(request.path, &tail);
    access_write_fields(&rules, &request, &fields);
    ASSERT(!fields.overflow);
    if (listen_plan_parse(request.host, &plan, &err))
        ASSERT(endpoint_text(plan.addresses[0], plan.port).text[0]);
    return 0;
}
