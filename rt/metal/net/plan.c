#include "rt/metal/net/plan.h"

#include "rt/ipv4_text.h"

enum {
    DEFAULT_DHCP_WAIT = 60, /* a switch may keep a new port shut for 30 s */
    MAX_DHCP_WAIT = 86400,
    CONNECTIONS = SOCKET_MAX_WATCHES + 64,
    LEAST_BUFFER = 4096,
    LARGEST_BUFFER = 32768,
    MEMORY_SHARE = 32,
    LOOPBACK_NETWORK = 127,
};

static bool parse_address(Str text, Ipv4 *out)
{
    uint8_t bytes[IPV4_BYTES];
    if (!ipv4_parse(text, bytes))
        return false;
    *out = load_be32(bytes);
    return true;
}

static bool parse_fixed(const char *text, Ipv4Config *config, Error *err)
{
    Str prefix = str_from_c(text), address = str_take_until(&prefix, '/');
    uint64_t bits;
    if (!parse_address(address, &config->address) || !str_parse_u64(prefix, &bits) || bits < 1 ||
        bits > 32)
        return fail(err,
                    "ip=%s is neither dhcp nor an IPv4 address with the length of its prefix, "
                    "as in ip=192.168.1.20/24",
                    text);
    config->mask = UINT32_MAX << (32 - bits);
    config->mtu = ETHERNET_MTU;
    return ipv4_is_host(config->address, config->mask) ||
           fail(err, "ip=%s is not an address that one machine on a network can have", text);
}

static bool parse_other_machine(const char *name, const char *text, const Ipv4Config *own,
                                Ipv4 *out, Error *err)
{
    if (!parse_address(str_from_c(text), out))
        return fail(err, "%s=%s is not an IPv4 address", name, text);
    bool is_near = own->address && ipv4_is_on_link(own, *out);
    return (ipv4_is_host(*out, is_near ? own->mask : UINT32_MAX) && *out != own->address) ||
           fail(err, "%s=%s is not the address of another machine", name, text);
}

static bool parse_gateway(NetworkWords words, Ipv4Config *config, Error *err)
{
    if (!config->address)
        return fail(err, "gateway= needs a fixed address in ip=; DHCP names its own gateway");
    if (!parse_other_machine("gateway", words.gateway, config, &config->gateway, err))
        return false;
    /* A machine that is alone in its prefix reaches its gateway all the same. */
    return ipv4_is_on_link(config, config->gateway) || config->mask == UINT32_MAX ||
           fail(err, "gateway=%s is outside the network of ip=%s", words.gateway, words.ip);
}

static bool parse_loopback(NetworkWords words, NetworkPlan *plan, Error *err)
{
    const Ipv4Config *fixed = &plan->fixed;
    if (!parse_other_machine("loopback", words.loopback, fixed, &plan->loopback, err))
        return false;
    return !fixed->address || fixed->gateway || ipv4_is_on_link(fixed, plan->loopback) ||
           fail(err, "loopback=%s is outside the network of ip=%s, and there is no gateway=",
                words.loopback, words.ip);
}

static bool parse_dhcp_wait(const char *text, NetworkPlan *plan, Error *err)
{
    uint64_t seconds;
    if (plan->fixed.address)
        return fail(err, "dhcp_wait= has no use beside a fixed address in ip=");
    if (!str_parse_u64(str_from_c(text), &seconds) || seconds < 1 || seconds > MAX_DHCP_WAIT)
        return fail(err, "dhcp_wait=%s is not a number of seconds from 1 to %d", text,
                    MAX_DHCP_WAIT);
    plan->dhcp_wait_seconds = (uint32_t)seconds;
    return true;
}

bool network_plan_parse(NetworkWords words, NetworkPlan *plan, Error *err)
{
    *plan = (NetworkPlan){ .dhcp_wait_seconds = DEFAULT_DHCP_WAIT };
    bool uses_dhcp = !words.ip || str_equal_nocase(str_from_c(words.ip), STR("dhcp"));
    return (uses_dhcp || parse_fixed(words.ip, &plan->fixed, err)) &&
           (!words.gateway || parse_gateway(words, &plan->fixed, err)) &&
           (!words.loopback || parse_loopback(words, plan, err)) &&
           (!words.dhcp_wait || parse_dhcp_wait(words.dhcp_wait, plan, err));
}

bool network_plan_listener(const NetworkPlan *plan, IpAddress address, TcpListener *listener,
                           Error *err)
{
    *listener = (TcpListener){ 0 };
    if (address.ipv6)
        return fail(err, "there is no IPv6 without an operating system; use --host 0.0.0.0");
    if (address.bytes[0] != LOOPBACK_NETWORK) {
        listener->address = load_be32(address.bytes);
        return true;
    }
    listener->only_client = plan->loopback;
    return plan->loopback ||
           fail(err, "no other program runs here, so nobody could reach loopback; give --host "
                     "0.0.0.0 to serve the network, or loopback=10.0.2.2 for a port that QEMU "
                     "forwards");
}

TcpSizes network_plan_sizes(uint64_t memory)
{
    TcpSizes sizes = { CONNECTIONS, LARGEST_BUFFER };
    while (sizes.buffer_bytes > LEAST_BUFFER && tcp_memory(sizes) > memory / MEMORY_SHARE)
        sizes.buffer_bytes /= 2;
    return sizes;
}
