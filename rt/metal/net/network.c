#include "rt/metal/net/network.h"

#include "rt/format.h"
#include "rt/metal/net/card.h"
#include "rt/metal/settings.h"
#include "rt/metal/stop.h"

#define FINISH_NS (2 * NS_PER_SECOND)

static Event news;
static NetStack *stack;
static char host_name[HOST_NAME_SIZE];
static bool card_is_full;
static Ipv4 reported_address;
static bool rival_is_reported;

_Static_assert(HOST_NAME_SIZE - 1 <= DHCP_MAX_NAME, "DHCP takes any name");

bool network_read_plan(NetworkPlan *plan, Error *err)
{
    NetworkWords words = { metal_setting("ip"), metal_setting("gateway"), metal_setting("loopback"),
                           metal_setting("dhcp_wait") };
    return network_plan_parse(words, plan, err);
}

bool network_check_settings(Error *err)
{
    NetworkPlan plan;
    return network_read_plan(&plan, err);
}

size_t network_memory(uint64_t memory)
{
    return card_is_present() ? stack_memory(network_plan_sizes(memory)) : 0;
}

/* ---- Running ---- */

static void report_address(const Ipv4Config *config)
{
    char gateway[32] = "no gateway";
    unsigned bits = 0;
    for (Ipv4 mask = config->mask; mask; mask <<= 1)
        bits++;
    if (config->gateway)
        format_text(gateway, sizeof gateway, "gateway " IPV4_FORMAT, IPV4_ARG(config->gateway));
    print_err("network: " IPV4_FORMAT "/%u%s, %s\n", IPV4_ARG(config->address), bits,
              stack->uses_dhcp ? " from DHCP" : "", gateway);
    if (!card_has_link())
        print_err("warning: the network card has no link, so no client can connect yet\n");
}

static void report_changes(void)
{
    Ipv4 address = stack->config.address;
    if (address != reported_address) {
        if (address)
            report_address(&stack->config);
        else
            print_err("network: the lease of " IPV4_FORMAT " is lost; asking DHCP for another\n",
                      IPV4_ARG(reported_address));
        reported_address = address;
        rival_is_reported = false;
    }
    if (stack->link.has_rival && !rival_is_reported) {
        const uint8_t *mac = stack->link.rival.bytes;
        print_err("warning: the machine at %02x:%02x:%02x:%02x:%02x:%02x also uses " IPV4_FORMAT
                  "\n",
                  mac[0], mac[1], mac[2], mac[3], mac[4], mac[5], IPV4_ARG(address));
        rival_is_reported = true;
    }
}

/* Each loop is bounded, so that a flood cannot keep the program from its turn. What is left over
 * has raised an interrupt, or will. */
void network_exchange(void)
{
    if (!stack)
        return;
    uint64_t now = os_monotonic_ns();
    uint8_t arrived[FRAME_MAX];
    size_t len;
    for (size_t i = 0; i < CARD_MAX_FRAMES && card_receive(arrived, &len); i++)
        stack_receive(stack, str_make(arrived, len), now);

    card_is_full = true;
    uint8_t *leaving;
    for (size_t i = 0; card_is_full && i < CARD_MAX_FRAMES && (leaving = card_next_frame()); i++) {
        len = stack_transmit(stack, leaving, now);
        if (len)
            card_send(len);
        else
            card_is_full = false;
    }
    card_notify();
    report_changes();
}

void network_sleep(uint64_t timeout_ns)
{
    /* Timers can do nothing while no frame can leave. */
    uint64_t deadline = stack && !card_is_full ? stack_deadline(stack) : OS_FOREVER;
    if (deadline != OS_FOREVER) {
        uint64_t now = os_monotonic_ns();
        timeout_ns = MIN(timeout_ns, deadline - MIN(deadline, now));
    }
    if (timeout_ns)
        event_wait(&news, timeout_ns);
}

void network_wake(void)
{
    event_signal(&news);
}

/* False if that has not come about in time, or a stop is requested. */
static bool run_until(bool (*is_done)(void), uint64_t patience_ns)
{
    uint64_t deadline = os_monotonic_ns() + patience_ns;
    for (network_exchange(); !is_done(); network_exchange()) {
        uint64_t now = os_monotonic_ns();
        if (now >= deadline || metal_stop_is_new())
            return false;
        network_sleep(deadline - now);
    }
    return true;
}

/* ---- Starting and finishing ---- */

static bool create_stack(const NetworkPlan *plan, Error *err)
{
    StackOptions options = { .fixed = plan->fixed, .sizes = network_plan_sizes(os_memory_limit()) };
    if (!card_open(&news, &options.mac, err))
        return false;
    os_host_name(host_name);
    options.host_name = str_from_c(host_name);
    os_entropy(&options.secret, sizeof options.secret);

    Arena mem;
    size_t size = stack_memory(options.sizes);
    if (!arena_create(&mem, size, err))
        return fail(err, "too little memory for the network's %zu MiB of buffers", size / MIB + 1);
    /* Taken now, so that no number of clients can run the machine out of memory later. */
    for (size_t at = 0; at < size; at += os_page_size())
        ((volatile uint8_t *)mem.base)[at] = 0;
    stack = stack_create(&options, &mem);
    ASSERT(stack);
    metal_signal_on_stop(&news);
    return true;
}

static bool has_address(void)
{
    return stack->config.address;
}

static void explain_no_address(const NetworkPlan *plan, Error *err)
{
    if (metal_stop_is_new())
        error_set(err, "stopped while waiting for DHCP");
    else if (!card_has_link())
        error_set(err, "the network card has no link, so DHCP got no answer");
    else if (stack->dhcp.refuser)
        error_set(err, "the DHCP server " IPV4_FORMAT " gave no usable address; set one with ip=",
                  IPV4_ARG(stack->dhcp.refuser));
    else
        error_set(err,
                  "no DHCP server answered in %u s; set an address as in ip=192.168.1.20/24, or "
                  "wait longer with dhcp_wait=",
                  plan->dhcp_wait_seconds);
}

NetStack *network_start(const NetworkPlan *plan, Error *err)
{
    if (!stack && !create_stack(plan, err))
        return NULL;
    if (run_until(has_address, plan->dhcp_wait_seconds * NS_PER_SECOND))
        return stack;
    explain_no_address(plan, err);
    return NULL;
}

static bool is_delivered(void)
{
    return !card_is_full && !tcp_is_sending(&stack->tcp);
}

void network_finish(void)
{
    if (!stack)
        return;
    /* While a port is open, another thread may be inside the stack. */
    for (size_t i = 0; i < TCP_LISTENERS; i++)
        if (stack->tcp.listeners[i].port)
            return;
    tcp_close_all(&stack->tcp);
    run_until(is_delivered, FINISH_NS);
}
