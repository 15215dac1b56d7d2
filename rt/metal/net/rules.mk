# All but the card's driver and the calls on top of it do no I/O, so the hosted tests link them.
NETWORK_LOGIC := $(filter-out %/card.c %/network.c %/socket.c,$(wildcard rt/metal/net/*.c))

$(HOSTED)/library.a: $(NETWORK_LOGIC:%.c=$(HOSTED)/obj/%.o)
