#!/bin/sh
# Each small fault, planted in a copy of one file of the network stack, must fail the test that
# guards it.
. tests/lib.sh
. tests/kernels/small_build.sh

net=rt/metal/net
compile_shared tests/$net/*.c || exit 1
mkdir "$TEMP/sound"
sound=$TEMP/sound
for source in "$net"/*.c rt/ipv4_text.c rt/sha256.c rt/x86/cpu.c rt/x86/sha256.c \
    rt/linux/x86/tiles.c; do
    case $source in */card.c | */network.c | */socket.c) continue ;; esac
    build -msse4.1 -msha -c "$source" -o "$sound/$(echo "$source" | tr / _).o" || exit 1
done

# outcome TEST [FILE SED_SCRIPT]: prints the test's result line.
outcome() {
    cp "$sound"/*.o "$TEMP"
    if [ $# -gt 1 ]; then
        sed "$3" "$net/$2" > "$TEMP/$2"
        ! cmp -s "$net/$2" "$TEMP/$2" || fail "'$3' changes nothing in $2"
        build -c "$TEMP/$2" -o "$TEMP/rt_metal_net_$2.o"
    fi
    link_unit "$TEMP"/*.o
    "$TEMP/unit" "$1" 2>&1 || true
}

is_caught() {
    expect_contains "$(outcome "$@")" "FAIL $1"
}

passes_unplanted() {
    results=$(outcome "")
    expect_contains "$results" "PASS tcp_endures_loss"
    case $results in *FAIL*) fail "$results" ;; esac
}

plant() {
    fault=$1
    shift
    run_test "planted_${fault}_is_caught" is_caught "$@"
}

run_test planted_network_nothing_passes passes_unplanted
plant no_retransmission tcp_endures_loss connection_out.c \
    's/connection->next = connection->unacked;//'
plant old_bytes_taken_again tcp_endures_duplication receiver.c \
    's/if (seq_before(range.begin, receiver->expected))/if (false)/'
plant gap_skipped tcp_endures_reordering receiver.c \
    's/if (range.begin == receiver->expected)/if (true)/'
plant early_fin_believed tcp_endures_reordering receiver.c \
    's/ && receiver->end == receiver->expected//'
plant no_tcp_checksum tcp_endures_corruption segment.c 's/ || transport_checksum(packet)//'
plant no_window_probe tcp_endures_zero_windows connection_out.c \
    's/connection->probe_due = true;//'
plant window_overrun tcp_endures_zero_windows connection_out.c \
    's/MIN(allowance, connection->peer_window)/allowance/'
plant plain_comparison tcp_endures_wrap_around connection_out.c \
    's/seq_before(connection->highest, end)/connection->highest < end/'
plant unreported_timer tcp_endures_loss stack.c 's/MIN(MIN(link, tcp), dhcp)/MIN(link, dhcp)/'
plant no_fast_retransmit tcp_three_duplicates pace.c 's/DUPLICATES_FOR_LOSS = 3/DUPLICATES_FOR_LOSS = 9/'
plant blind_reset tcp_only_an_exact_reset connection_in.c \
    's/segment->seq == in->expected/seq_within(segment->seq, in->expected, in->edge - 1)/'
plant public_first_number tcp_first_numbers tcp.c 's/first = offset + /first = /'
plant handshakes_kept tcp_unfinished_handshakes_cannot tcp.c \
    's/return oldest\[CLAIM_HANDSHAKE\]/return NULL/'
plant open_loopback tcp_listener_for_one_client tcp.c 's/!listener->only_client ||/true ||/'
plant endless_lease dhcp_unanswered_lease dhcp.c 's/now >= dhcp->expires_at/false/'
