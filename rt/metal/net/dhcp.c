#include "rt/metal/net/dhcp.h"

#include "rt/platform.h"

#define ENDLESS_LEASE  UINT32_MAX
#define FIRST_WAIT_NS  (2 * NS_PER_SECOND)
#define RENEW_FLOOR_NS (60 * NS_PER_SECOND)

enum { MAX_DOUBLINGS = 5, MAX_REQUESTS = 4 };

static uint32_t draw(Dhcp *dhcp)
{
    dhcp->draws++;
    return secret_number(&dhcp->secret, &dhcp->draws, sizeof dhcp->draws);
}

static void enter(Dhcp *dhcp, DhcpState state, uint64_t deadline)
{
    dhcp->state = state;
    dhcp->tries = 0;
    dhcp->deadline = deadline;
    if (state == DHCP_SELECTING)
        dhcp->lease = (Ipv4Config){ 0 };
}

/* ---- Answers ---- */

static Ipv4 mask_of_class(Ipv4 address)
{
    return address >> 31 == 0 ? 0xFF000000 : address >> 30 == 2 ? 0xFFFF0000 : 0xFFFFFF00;
}

/* Fills in what the server left out; false if the rest makes no sense. */
static bool complete_lease(DhcpAnswer *answer)
{
    Ipv4Config *config = &answer->config;
    if (!config->mask)
        config->mask = mask_of_class(config->address);
    if (config->mtu < IPV4_MIN_MTU || config->mtu > ETHERNET_MTU)
        config->mtu = ETHERNET_MTU;
    if (!ipv4_is_unicast(config->gateway) || config->gateway == config->address)
        config->gateway = 0;
    bool mask_is_prefix = !(~config->mask & (~config->mask + 1));
    return mask_is_prefix && ipv4_is_host(config->address, config->mask) &&
           ipv4_is_unicast(answer->server) && (answer->lease_seconds || answer->kind == DHCP_OFFER);
}

/* The lease counts from our question, since the server's clock started no earlier.
 * Bound: 2^32 seconds are under 2^62 ns. */
static void bind_lease(Dhcp *dhcp, const DhcpAnswer *answer)
{
    uint64_t lease = answer->lease_seconds * NS_PER_SECOND;
    uint64_t rebind = answer->rebind_seconds * NS_PER_SECOND;
    uint64_t renew = answer->renew_seconds * NS_PER_SECOND;
    if (!rebind || rebind >= lease)
        rebind = lease / 8 * 7;
    if (!renew || renew > rebind)
        renew = MIN(lease / 2, rebind);
    dhcp->lease = answer->config;
    dhcp->server = answer->server;
    dhcp->rebind_at = dhcp->asked_at + rebind;
    dhcp->expires_at = dhcp->asked_at + lease;
    enter(dhcp, DHCP_BOUND,
          answer->lease_seconds == ENDLESS_LEASE ? OS_FOREVER : dhcp->asked_at + renew);
}

static bool is_awaited(const Dhcp *dhcp, const DhcpAnswer *answer, uint64_t now)
{
    if (!dhcp->tries || answer->transaction != dhcp->transaction ||
        !mac_equal(answer->client, dhcp->mac))
        return false;
    if (dhcp->state == DHCP_SELECTING)
        return answer->kind == DHCP_OFFER;
    bool any_server = dhcp->state == DHCP_RENEWING && now >= dhcp->rebind_at;
    return (answer->kind == DHCP_ACK || answer->kind == DHCP_NAK) &&
           (any_server || answer->server == dhcp->server);
}

void dhcp_receive(Dhcp *dhcp, Str bytes, uint64_t now)
{
    DhcpAnswer answer;
    if (!dhcp_answer_parse(bytes, &answer))
        return;
    if (!answer.server && answer.kind != DHCP_OFFER) /* some name themselves only once */
        answer.server = dhcp->server;
    if (!is_awaited(dhcp, &answer, now))
        return;
    if (answer.kind == DHCP_NAK) {
        dhcp->refuser = answer.server;
        enter(dhcp, DHCP_SELECTING, now + FIRST_WAIT_NS); /* the pause prevents a storm */
    } else if (!complete_lease(&answer)) {
        dhcp->refuser = answer.server;
    } else if (answer.kind == DHCP_ACK) {
        bind_lease(dhcp, &answer);
    } else {
        dhcp->server = answer.server;
        dhcp->offered = answer.config.address;
        enter(dhcp, DHCP_REQUESTING, now);
    }
}

/* ---- Questions ---- */

static uint64_t next_try(Dhcp *dhcp, uint64_t now)
{
    if (dhcp->state == DHCP_RENEWING) {
        uint64_t end = now < dhcp->rebind_at ? dhcp->rebind_at : dhcp->expires_at;
        return MIN(end, now + MAX((end - now) / 2, RENEW_FLOOR_NS));
    }
    /* Half a second either way, so that machines which started together drift apart. */
    return now + (FIRST_WAIT_NS << MIN(dhcp->tries, (uint32_t)MAX_DOUBLINGS)) - NS_PER_SECOND / 2 +
           draw(dhcp) % NS_PER_SECOND;
}

bool dhcp_transmit(Dhcp *dhcp, uint64_t now, DhcpQuestion *question, Ipv4 *to)
{
    if (now < dhcp->deadline)
        return false;
    if (dhcp->state == DHCP_BOUND)
        enter(dhcp, DHCP_RENEWING, now);
    if ((dhcp->state == DHCP_RENEWING && now >= dhcp->expires_at) ||
        (dhcp->state == DHCP_REQUESTING && dhcp->tries == MAX_REQUESTS))
        enter(dhcp, DHCP_SELECTING, now);

    bool answers_offer = dhcp->state == DHCP_REQUESTING;
    if (!dhcp->tries && !answers_offer)
        dhcp->began_at = now;
    /* Renewals are far apart, so each has a number of its own, which dates the answer. */
    if (!dhcp->tries || dhcp->state == DHCP_RENEWING) {
        dhcp->transaction = answers_offer ? dhcp->transaction : draw(dhcp);
        dhcp->asked_at = now;
    }
    *question = (DhcpQuestion){
        .kind = dhcp->state == DHCP_SELECTING ? DHCP_DISCOVER : DHCP_REQUEST,
        .transaction = dhcp->transaction,
        .seconds = (uint16_t)MIN((now - dhcp->began_at) / NS_PER_SECOND, UINT16_MAX),
        .client = dhcp->mac,
        .held = dhcp->lease.address,
        .wanted = answers_offer ? dhcp->offered : 0,
        .server = answers_offer ? dhcp->server : 0,
        .host_name = dhcp->host_name,
    };
    *to = dhcp->state == DHCP_RENEWING && now < dhcp->rebind_at ? dhcp->server : IPV4_BROADCAST;
    dhcp->deadline = next_try(dhcp, now);
    dhcp->tries++;
    return true;
}
