#include "rt/metal/net/dhcp_message.h"

#define MAGIC_COOKIE 0x63825363

enum { BOOT_REQUEST = 1, BOOT_REPLY = 2, HARDWARE_ETHERNET = 1, BOOTP_MIN_BYTES = 300 };

enum {
    TRANSACTION_AT = 4,
    SECONDS_AT = 8,
    HELD_AT = 12,
    OFFERED_AT = 16,
    CLIENT_AT = 28,
    SERVER_NAME_AT = 44,
    FILE_AT = 108,
    COOKIE_AT = 236,
    OPTIONS_AT = 240,
};

enum {
    OPTION_PAD = 0,
    OPTION_MASK = 1,
    OPTION_ROUTER = 3,
    OPTION_HOST_NAME = 12,
    OPTION_MTU = 26,
    OPTION_WANTED = 50,
    OPTION_LEASE = 51,
    OPTION_OVERLOAD = 52,
    OPTION_KIND = 53,
    OPTION_SERVER = 54,
    OPTION_PARAMETERS = 55,
    OPTION_RENEW = 58,
    OPTION_REBIND = 59,
    OPTION_END = 255,
};

enum { OVERLOADS_FILE = 1, OVERLOADS_SERVER_NAME = 2 };

static uint8_t *put_option(uint8_t *out, uint8_t code, Str value)
{
    if (!value.len)
        return out;
    out[0] = code;
    out[1] = (uint8_t)value.len;
    memcpy(out + 2, value.ptr, value.len);
    return out + 2 + value.len;
}

static uint8_t *put_address(uint8_t *out, uint8_t code, Ipv4 address)
{
    uint8_t bytes[sizeof address];
    store_be32(bytes, address);
    return put_option(out, code, str_make(bytes, address ? sizeof bytes : 0));
}

size_t dhcp_question_write(uint8_t *out, const DhcpQuestion *question)
{
    static const uint8_t parameters[] = { OPTION_MASK,  OPTION_ROUTER, OPTION_MTU,
                                          OPTION_LEASE, OPTION_RENEW,  OPTION_REBIND };
    ASSERT(question->host_name.len <= DHCP_MAX_NAME);
    memset(out, 0, BOOTP_MIN_BYTES);
    out[0] = BOOT_REQUEST;
    out[1] = HARDWARE_ETHERNET;
    out[2] = MAC_BYTES;
    store_be32(out + TRANSACTION_AT, question->transaction);
    store_be16(out + SECONDS_AT, question->seconds);
    store_be32(out + HELD_AT, question->held);
    memcpy(out + CLIENT_AT, question->client.bytes, MAC_BYTES);
    store_be32(out + COOKIE_AT, MAGIC_COOKIE);

    uint8_t *end = put_option(out + OPTIONS_AT, OPTION_KIND, str_make(&question->kind, 1));
    end = put_address(end, OPTION_WANTED, question->wanted);
    end = put_address(end, OPTION_SERVER, question->server);
    end = put_option(end, OPTION_HOST_NAME, question->host_name);
    end = put_option(end, OPTION_PARAMETERS, str_make(parameters, sizeof parameters));
    *end++ = OPTION_END;
    return MAX((size_t)(end - out), (size_t)BOOTP_MIN_BYTES);
}

/* Of a list of routers, the first is the preferred one. */
static uint32_t *word_for(uint8_t code, DhcpAnswer *answer)
{
    switch (code) {
    case OPTION_MASK:
        return &answer->config.mask;
    case OPTION_ROUTER:
        return &answer->config.gateway;
    case OPTION_SERVER:
        return &answer->server;
    case OPTION_LEASE:
        return &answer->lease_seconds;
    case OPTION_RENEW:
        return &answer->renew_seconds;
    case OPTION_REBIND:
        return &answer->rebind_seconds;
    default:
        return NULL;
    }
}

static bool read_options(Str in, DhcpAnswer *out, uint8_t *overload)
{
    uint8_t code, len;
    Str value;
    while (str_take_u8(&in, &code) && code != OPTION_END) {
        if (code == OPTION_PAD)
            continue;
        if (!str_take_u8(&in, &len) || !str_take(&in, len, &value))
            return false;
        uint32_t *word = word_for(code, out);
        if (word && !*word && len >= sizeof *word)
            *word = load_be32(value.ptr);
        else if (code == OPTION_MTU && len == 2)
            out->config.mtu = load_be16(value.ptr);
        else if (code == OPTION_KIND && len == 1)
            out->kind = value.ptr[0];
        else if (code == OPTION_OVERLOAD && len == 1)
            *overload = value.ptr[0];
    }
    return true;
}

bool dhcp_answer_parse(Str bytes, DhcpAnswer *out)
{
    if (bytes.len < OPTIONS_AT || bytes.ptr[0] != BOOT_REPLY || bytes.ptr[1] != HARDWARE_ETHERNET ||
        bytes.ptr[2] != MAC_BYTES || load_be32(bytes.ptr + COOKIE_AT) != MAGIC_COOKIE)
        return false;
    *out = (DhcpAnswer){ .transaction = load_be32(bytes.ptr + TRANSACTION_AT),
                         .config.address = load_be32(bytes.ptr + OFFERED_AT) };
    memcpy(out->client.bytes, bytes.ptr + CLIENT_AT, MAC_BYTES);
    uint8_t overload = 0, nested;
    return read_options(str_skip(bytes, OPTIONS_AT), out, &overload) &&
           (!(overload & OVERLOADS_FILE) ||
            read_options(str_slice(bytes, FILE_AT, COOKIE_AT), out, &nested)) &&
           (!(overload & OVERLOADS_SERVER_NAME) ||
            read_options(str_slice(bytes, SERVER_NAME_AT, FILE_AT), out, &nested));
}
