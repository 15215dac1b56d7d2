"""The server with no operating system, against QEMU's own TCP, ARP and DHCP."""

import re
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import lib
from metal.forwarded import LOOPBACK, LossyWire, card, serve_on_metal
from metal.machine import boot, need_image
from net.serving import CHAT, Reply, encode, generated_model, serve, until

need_image()
CAPTURE = lib.TEMP / "frames.pcap"
LONG_TEXT = "".join(f"{number} " for number in range(4000))


def chat(number):
    messages = [{"role": "user", "content": f"Tell story {number}" + "!" * number}]
    return {"model": "Tiny-Model", "messages": messages, "max_tokens": 12, "seed": number}


def answer(server, number):
    reply = server.post(CHAT, **chat(number), logprobs=True).json()
    return reply["choices"], reply["usage"]["completion_tokens"]


def long_exchange(server):
    """Many windows of data each way."""
    return server.post("/tokenize", content=LONG_TEXT).json()


with serve(lib.ENGINE) as linux:
    SOLO = [answer(linux, number) for number in range(8)]
    LONG_ANSWER = long_exchange(linux)
assert len({str(solo) for solo in SOLO}) == 8

dump = ["-object", f"filter-dump,id=dump,netdev=net,file={CAPTURE}"]
with serve_on_metal(f"{LOOPBACK} hostname=vault --timeout 3600", cpus=2, extra=dump) as guest:

    @lib.test
    def metal_takes_a_lease_from_qemu():
        assert "network: 10.0.2.15/24 from DHCP" in guest.greeting
        assert "listening on http://127.0.0.1:11434\n" in guest.greeting

    @lib.test
    def metal_streams_a_chat_to_the_openai_package():
        openai = lib.need_module("openai")
        client = openai.OpenAI(
            base_url=f"{guest.url}/v1",
            api_key="unused",
            max_retries=0,
            http_client=openai.DefaultHttpxClient(trust_env=False),
            _strict_response_validation=True,
        )
        with client:
            chunks = list(client.chat.completions.create(**chat(0), stream=True))
        pieces = [chunk.choices[0].delta.content or "" for chunk in chunks]
        assert len(pieces) > 3 and "".join(pieces) == SOLO[0][0][0]["message"]["content"]

    @lib.test
    def metal_gives_eight_clients_at_once_their_solo_answers():
        peers = [guest.connect() for _ in range(8)]
        for number, peer in enumerate(peers):
            peer.sendall(encode("POST", CHAT, chat(number) | {"logprobs": True}))
        with ThreadPoolExecutor(8) as pool:
            replies = [reply.json() for reply in pool.map(Reply.read, peers)]
        for peer in peers:
            peer.close()
        assert [(r["choices"], r["usage"]["completion_tokens"]) for r in replies] == SOLO

    @lib.test
    def metal_checks_the_host_behind_a_forwarded_port():
        assert guest.get("/v1/models").status == 200
        assert (
            "loopback only" in guest.get("/v1/models", "Host: evil.example").error(403)["message"]
        )

    @lib.test
    def metal_moves_long_bodies():
        assert long_exchange(guest) == LONG_ANSWER

    @lib.test
    def metal_notices_clients_that_leave():
        peers = [guest.connect(b"GET /hea") for _ in range(2)]
        until(lambda: guest.metrics()["engine_connections"] >= 3)
        peers[0].setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        for peer in peers:
            peer.close()
        until(lambda: guest.metrics()["engine_connections"] == 1)

    idle = guest.connect(encode("GET", "/health"))
    assert Reply.read(idle, "GET").status == 200


@lib.test
def metal_frames_are_sound_to_tcpdump():
    tcpdump = lib.need_tool("tcpdump")
    with CAPTURE.open("rb") as capture:
        text = lib.run(tcpdump, "-nvvr", "-", "ether src 52:54:00:12:34:56", stdin=capture).stdout
    assert not re.search(r"bad |incorrect|invalid|truncated|\[\|", text), text[:2000]
    assert text.count("(correct)") == text.count("proto TCP") > 50
    assert text.count("[udp sum ok]") == text.count("proto UDP") >= 2
    for part in ("Discover", "Requested-IP (50), length 4: 10.0.2.15", '"vault"', "[mss 1460]"):
        assert part in text
    assert f"10.0.2.2.{idle.getsockname()[1]}: Flags [F.]" in text, (
        "no FIN before the machine ended"
    )


@lib.test
def metal_repairs_losses_with_qemus_tcp():
    """Also with a fixed address, on a legacy card with no PCI."""
    wires = [LossyWire("rx", 6), LossyWire("tx", 6)]
    options = {"board": "microvm", "device": "virtio-net-device"}
    extra = [flag for wire in wires for flag in wire.flags]
    with serve_on_metal("ip=10.0.2.15/24 --host 0.0.0.0", extra=extra, **options) as server:
        assert "network: 10.0.2.15/24, no gateway\n" in server.greeting
        assert "warning: anyone who can reach" in server.greeting
        for _ in range(2):
            assert long_exchange(server) == LONG_ANSWER
    assert all(wire.dropped for wire in wires)


@lib.test
def metal_loopback_is_closed_to_other_addresses():
    with serve_on_metal("loopback=10.0.2.9") as server:
        try:
            status = server.get("/health").status
        except ConnectionError:
            status = None
        assert status is None


def refuses(part, words, extra):
    model = generated_model()
    ending = boot(f"serve -m {model.name} {words}", [model], extra=extra)
    assert ending.status in (1, 2) and part in ending.lines[-1], ending
    assert all(line.startswith("network: ") for line in ending.lines[:-1]), ending


@lib.test
def metal_names_a_missing_link_and_a_foreign_address():
    (lib.TEMP / "monitor.in").write_text("set_link net off\ncont\n")
    (lib.TEMP / "monitor.out").touch()
    extra = [*card(), "-S", "-monitor", f"pipe:{lib.TEMP}/monitor"]
    model = generated_model()
    line = f"ip=10.0.2.15/24 serve -m {model.name} --host 10.0.2.16"
    status, (_, warning, refusal) = boot(line, [model], extra=extra)
    assert warning.startswith("warning: the network card has no link"), warning
    assert status == 1 and refusal.endswith("this machine's address is 10.0.2.15"), refusal


SILENT = ["-netdev", "user,id=net,restrict=on,ipv4=off,ipv6=on", *card()[2:]]
for name, *case in [
    ("no_card", "no network card", LOOPBACK, []),
    ("no_dhcp_answer", "no DHCP server answered in 1 s", f"{LOOPBACK} dhcp_wait=1", SILENT),
    ("a_bad_address", "ip=10.0.2.300/24 is neither", "ip=10.0.2.300/24", card()),
    ("unreachable_loopback", "nobody could reach loopback", "", card()),
]:
    lib.run_test(f"metal_names_{name}", refuses, *case)
