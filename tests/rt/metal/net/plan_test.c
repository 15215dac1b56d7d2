#include "rt/metal/net/plan.h"
#include "tests/harness.h"
#include "tests/rt/metal/net/frames.h"

static NetworkPlan plan_of(const char *ip, const char *gateway, const char *loopback)
{
    NetworkPlan plan;
    Error err;
    CHECK_OK(network_plan_parse((NetworkWords){ ip, gateway, loopback, NULL }, &plan, &err), err);
    return plan;
}

TEST(network_plan_reads_addresses)
{
    CHECK_EQ(plan_of(NULL, NULL, NULL).fixed.address, 0);
    CHECK_EQ(plan_of("DHCP", NULL, "10.0.2.2").loopback, GATEWAY_IP);
    Ipv4Config fixed = plan_of("10.0.2.15/24", "10.0.2.2", NULL).fixed;
    CHECK(fixed.address == OUR_IP && fixed.mask == MASK_24 && fixed.gateway == GATEWAY_IP);
    CHECK_EQ(plan_of("10.0.2.15/32", "192.0.2.7", NULL).fixed.gateway, FAR_IP);
    CHECK_EQ(plan_of("10.0.2.0/31", "10.0.2.1", NULL).fixed.mask, 0xFFFFFFFE);
}

TEST(network_plan_names_the_fault_in_a_setting)
{
    const struct {
        NetworkWords words;
        const char *fault;
    } cases[] = {
        { { .ip = "" }, "ip= is neither dhcp nor" },
        { { .ip = "10.0.2.15" }, "as in ip=192.168.1.20/24" },
        { { .ip = "10.0.2.15/0" }, "ip=10.0.2.15/0 is neither" },
        { { .ip = "10.0.2.15/33" }, "is neither" },
        { { .ip = "10.0.2.256/24" }, "is neither" },
        { { .ip = "10.0.2.15/255.255.255.0" }, "is neither" },
        { { .ip = "10.0.2.15::10.0.2.2:255.255.255.0::eth0:off" }, "is neither" },
        { { .ip = "10.0.2.0/24" }, "not an address that one machine" },
        { { .ip = "10.0.2.255/24" }, "not an address that one machine" },
        { { .ip = "127.0.0.1/8" }, "not an address that one machine" },
        { { .gateway = "10.0.2.2" }, "gateway= needs a fixed address" },
        { { "10.0.2.15/24", .gateway = "router" }, "gateway=router is not an IPv4 address" },
        { { "10.0.2.15/24", .gateway = "10.0.2.15" }, "not the address of another machine" },
        { { "10.0.2.15/24", .gateway = "10.0.2.255" }, "not the address of another machine" },
        { { "10.0.2.15/24", .gateway = "10.0.3.1" }, "outside the network of ip=10.0.2.15/24" },
        { { .loopback = "0.0.0.0" }, "loopback=0.0.0.0 is not the address of another" },
        { { "10.0.2.15/24", .loopback = "10.0.3.1" }, "there is no gateway=" },
        { { .dhcp_wait = "0" }, "from 1 to 86400" },
        { { "10.0.2.15/24", .dhcp_wait = "5" }, "dhcp_wait= has no use" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        NetworkPlan plan;
        Error err;
        CHECK(!network_plan_parse(cases[i].words, &plan, &err));
        CHECK_CONTAINS(err.text, cases[i].fault);
    }
}

TEST(network_plan_never_opens_loopback_to_everyone)
{
    NetworkPlan plain = plan_of(NULL, NULL, NULL), forwarded = plan_of(NULL, NULL, "10.0.2.2");
    IpAddress loopback = { .bytes = { 127, 0, 0, 1 } };
    TcpListener listener;
    Error err;
    CHECK(!network_plan_listener(&plain, loopback, &listener, &err));
    CHECK_CONTAINS(err.text, "--host 0.0.0.0");
    CHECK(network_plan_listener(&forwarded, loopback, &listener, &err));
    CHECK(listener.only_client == GATEWAY_IP && !listener.address);
    CHECK(network_plan_listener(&forwarded, (IpAddress){ 0 }, &listener, &err));
    CHECK(!listener.only_client && !listener.address);
    CHECK(!network_plan_listener(&forwarded, (IpAddress){ .ipv6 = true }, &listener, &err));
}

TEST(network_plan_sizes_fit_the_memory_that_they_name)
{
    const uint64_t cases[][2] = { { 64 * MIB, 4096 }, { GIB, 8192 }, { 4 * GIB, 32768 } };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        TcpSizes sizes = network_plan_sizes(cases[i][0]);
        CHECK_EQ(sizes.buffer_bytes, cases[i][1]);
        CHECK(sizes.connections > SOCKET_MAX_WATCHES);
        Arena mem;
        Error err;
        CHECK_OK(arena_create(&mem, stack_memory(sizes), &err), err);
        CHECK(sample_stack(sizes, false, &mem));
        arena_destroy(&mem);
    }
}
