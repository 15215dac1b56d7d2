/* The first virtio network card. It offloads nothing, so frames are whole and carry checksums. */
#ifndef RT_METAL_NET_CARD_H
#define RT_METAL_NET_CARD_H

#include "rt/metal/net/wire.h"
#include "rt/sync.h"

enum { CARD_MAX_FRAMES = 128 }; /* each way */

bool card_is_present(void);
/* From now on *event is signalled when a frame has arrived or left. */
MUST_USE bool card_open(Event *event, Mac *mac, Error *err);
bool card_has_link(void);

/* Copies the next frame out, so that the device cannot change it while it is read. */
MUST_USE bool card_receive(uint8_t frame[FRAME_MAX], size_t *len);

/* Where the next frame is to be written; NULL until one has left. */
MUST_USE uint8_t *card_next_frame(void);
void card_send(size_t len);

/* Tells the device of the frames to send and of the buffers that are free again. */
void card_notify(void);

#endif
