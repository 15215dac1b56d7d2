#include "rt/metal/net/segment.h"

enum { OPTION_END = 0, OPTION_NOTHING = 1, OPTION_MSS = 2, MSS_OPTION_BYTES = 4 };

static bool read_mss(Str options, uint16_t *mss)
{
    uint8_t kind, len;
    Str value;
    while (str_take_u8(&options, &kind) && kind != OPTION_END) {
        if (kind == OPTION_NOTHING)
            continue;
        if (!str_take_u8(&options, &len) || len < 2 || !str_take(&options, len - 2u, &value))
            return false;
        if (kind == OPTION_MSS && len == MSS_OPTION_BYTES)
            *mss = load_be16(value.ptr);
    }
    return true;
}

bool tcp_segment_parse(const Ipv4Packet *packet, TcpSegment *out)
{
    Str bytes = packet->payload;
    size_t header = bytes.len < TCP_HEADER ? 0 : (size_t)(bytes.ptr[12] >> 4) * 4;
    if (header < TCP_HEADER || header > bytes.len || transport_checksum(packet))
        return false;
    *out = (TcpSegment){
        .route = { packet->from, packet->to, load_be16(bytes.ptr), load_be16(bytes.ptr + 2) },
        .seq = load_be32(bytes.ptr + 4),
        .ack = load_be32(bytes.ptr + 8),
        .flags = bytes.ptr[13] & (TCP_FIN | TCP_SYN | TCP_RST | TCP_PSH | TCP_ACK),
        .window = load_be16(bytes.ptr + 14),
        .data = str_skip(bytes, header),
    };
    return read_mss(str_slice(bytes, TCP_HEADER, header), &out->mss);
}

size_t tcp_segment_write(uint8_t *out, const TcpSegment *segment)
{
    size_t header = TCP_HEADER + (segment->mss ? MSS_OPTION_BYTES : 0);
    if (segment->data.len && segment->data.ptr != out + header)
        memmove(out + header, segment->data.ptr, segment->data.len);
    store_be16(out, segment->route.from_port);
    store_be16(out + 2, segment->route.to_port);
    store_be32(out + 4, segment->seq);
    store_be32(out + 8, segment->ack);
    out[12] = (uint8_t)(header / 4 << 4);
    out[13] = segment->flags;
    store_be16(out + 14, segment->window);
    store_be32(out + 16, 0); /* the checksum and the urgent pointer */
    if (segment->mss) {
        out[TCP_HEADER] = OPTION_MSS;
        out[TCP_HEADER + 1] = MSS_OPTION_BYTES;
        store_be16(out + TCP_HEADER + 2, segment->mss);
    }
    Ipv4Packet packet = { segment->route.from, segment->route.to, PROTOCOL_TCP,
                          str_make(out, header + segment->data.len) };
    store_be16(out + 16, transport_checksum(&packet));
    return packet.payload.len;
}
