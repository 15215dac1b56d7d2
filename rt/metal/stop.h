/* Ctrl-C on the console, which stands for SIGINT. */
#ifndef RT_METAL_STOP_H
#define RT_METAL_STOP_H

#include "rt/sync.h"

/* From now on a stop request signals *event, which must be static. */
void metal_signal_on_stop(Event *event);
/* True from a stop request until os_clear_stop_request. */
bool metal_stop_is_new(void);

#endif
