#include "net/address.h"

#include "rt/buffer.h"
#include "rt/ipv4_text.h"
#include "rt/str.h"

enum { IPV6_BYTES = 16, URL_PORT = 80 };

const IpAddress ip_loopback_v4 = { .bytes = { 127, 0, 0, 1 } };
static const IpAddress loopback_v6 = { .ipv6 = true, .bytes = { [15] = 1 } };

/* Groups between single colons. If they end the address, the last may be dotted IPv4. */
static bool parse_groups(Str text, bool at_end, uint8_t out[IPV6_BYTES], size_t *len)
{
    *len = 0;
    if (str_ends_with(text, STR(":")))
        return false;
    while (text.len) {
        Str group = str_take_until(&text, ':');
        uint64_t value;
        if (group.len <= 4 && *len + 2 <= IPV6_BYTES && str_parse_hex(group, &value)) {
            out[(*len)++] = (uint8_t)(value >> 8);
            out[(*len)++] = (uint8_t)value;
        } else if (at_end && !text.len && *len + IPV4_BYTES <= IPV6_BYTES &&
                   ipv4_parse(group, out + *len)) {
            *len += IPV4_BYTES;
        } else {
            return false;
        }
    }
    return true;
}

static bool parse_ipv6(Str text, uint8_t out[IPV6_BYTES])
{
    size_t gap = str_find(text, STR("::")), front_len, back_len;
    if (gap == STR_NOT_FOUND)
        return parse_groups(text, true, out, &front_len) && front_len == IPV6_BYTES;
    uint8_t back[IPV6_BYTES];
    if (!parse_groups(str_slice(text, 0, gap), false, out, &front_len) ||
        !parse_groups(str_skip(text, gap + 2), true, back, &back_len) ||
        front_len + back_len >= IPV6_BYTES)
        return false;
    copy_bytes(out + IPV6_BYTES - back_len, back, back_len);
    return true;
}

bool ip_parse(Str text, IpAddress *out)
{
    static const uint8_t mapped[IPV6_BYTES - IPV4_BYTES] = { [10] = 0xFF, [11] = 0xFF };
    IpAddress address = { .ipv6 = str_find_byte(text, ':') != STR_NOT_FOUND };
    if (!(address.ipv6 ? parse_ipv6(text, address.bytes) : ipv4_parse(text, address.bytes)))
        return false;
    *out = address;
    if (address.ipv6 && memcmp(address.bytes, mapped, sizeof mapped) == 0) {
        *out = (IpAddress){ 0 };
        memcpy(out->bytes, address.bytes + sizeof mapped, IPV4_BYTES);
    }
    return true;
}

bool ip_is_loopback(IpAddress address)
{
    return address.ipv6 ? memcmp(address.bytes, loopback_v6.bytes, IPV6_BYTES) == 0
                        : address.bytes[0] == ip_loopback_v4.bytes[0];
}

bool ip_is_wildcard(IpAddress address)
{
    static const uint8_t zero[IPV6_BYTES];
    return memcmp(address.bytes, zero, IPV6_BYTES) == 0;
}

bool ip_is_private(IpAddress address)
{
    const uint8_t *b = address.bytes;
    if (address.ipv6)
        return (b[0] & 0xFE) == 0xFC || (b[0] == 0xFE && (b[1] & 0xC0) == 0x80);
    return b[0] == 10 || (b[0] == 172 && (b[1] & 0xF0) == 16) || (b[0] == 192 && b[1] == 168) ||
           (b[0] == 169 && b[1] == 254);
}

static unsigned ipv6_group(const uint8_t *bytes, size_t index)
{
    return (unsigned)bytes[2 * index] << 8 | bytes[2 * index + 1];
}

/* RFC 5952: the first of the longest runs of two or more zero groups becomes "::". */
static void write_ipv6(Buffer *out, const uint8_t *bytes)
{
    enum { GROUPS = IPV6_BYTES / 2 };
    size_t gap_begin = GROUPS, gap_end = GROUPS;
    for (size_t i = 0, run = 0; i < GROUPS; i++) {
        run = ipv6_group(bytes, i) ? 0 : run + 1;
        if (run > 1 && run > gap_end - gap_begin) {
            gap_end = i + 1;
            gap_begin = gap_end - run;
        }
    }
    for (size_t i = 0; i < GROUPS; i++) {
        if (i == gap_begin)
            buffer_append_c(out, "::");
        else if (i < gap_begin || i >= gap_end)
            buffer_printf(out, "%s%x", i && i != gap_end ? ":" : "", ipv6_group(bytes, i));
    }
}

EndpointText endpoint_text(IpAddress address, uint16_t port)
{
    EndpointText result = { 0 };
    Buffer out = buffer_fixed(result.text, sizeof result.text - 1);
    const uint8_t *b = address.bytes;
    if (address.ipv6) {
        buffer_append_byte(&out, '[');
        write_ipv6(&out, b);
        buffer_printf(&out, "]:%d", port);
    } else {
        buffer_printf(&out, "%d.%d.%d.%d:%d", b[0], b[1], b[2], b[3], port);
    }
    return result;
}

bool authority_split(Str text, Str *host, Str *port)
{
    *port = (Str){ 0 };
    if (str_take_prefix(&text, STR("["))) {
        if (str_find_byte(text, ']') == STR_NOT_FOUND)
            return false;
        *host = str_take_until(&text, ']');
        if (text.len && !str_take_prefix(&text, STR(":")))
            return false;
        *port = text;
    } else if (str_find_byte(text, ':') != str_find_last_byte(text, ':')) {
        *host = text;
    } else {
        *host = str_take_until(&text, ':');
        *port = text;
    }
    return true;
}

/* Quotes are left behind by env files, which do not strip them as a shell would. */
static Str unquote(Str text)
{
    text = str_trim(text);
    if (text.len >= 2 && (text.ptr[0] == '"' || text.ptr[0] == '\'') &&
        text.ptr[text.len - 1] == text.ptr[0])
        return str_trim(str_slice(text, 1, text.len - 1));
    return text;
}

bool listen_plan_parse(Str text, ListenPlan *out, Error *err)
{
    Str rest = unquote(text), host, port_text;
    uint64_t port = DEFAULT_PORT;
    size_t scheme_len = str_find(rest, STR("://"));
    if (scheme_len != STR_NOT_FOUND) {
        if (!str_equal_nocase(str_slice(rest, 0, scheme_len), STR("http")))
            return fail(err, "'%.*s': only http:// is served; put TLS in a proxy", STR_ARG(text));
        rest = str_skip(rest, scheme_len + 3);
        port = URL_PORT;
    }
    Str authority = str_take_until(&rest, '/');
    if (rest.len || !authority_split(authority, &host, &port_text))
        return fail(err, "'%.*s' is not a host, host:port or a URL without a path", STR_ARG(text));
    if (port_text.len && (!str_parse_u64(port_text, &port) || port > UINT16_MAX))
        return fail(err, "'%.*s' is not a port from 0 to 65535", STR_ARG(port_text));

    ListenPlan plan = { .count = 1, .port = (uint16_t)port };
    if (!host.len || str_equal_nocase(host, STR("localhost"))) {
        plan.addresses[0] = ip_loopback_v4;
        plan.addresses[plan.count++] = loopback_v6;
    } else if (!ip_parse(host, &plan.addresses[0])) {
        return fail(err,
                    "'%.*s' is not an IP address or localhost, and names are never looked up; "
                    "0.0.0.0 listens on every interface",
                    STR_ARG(host));
    }
    *out = plan;
    return true;
}
