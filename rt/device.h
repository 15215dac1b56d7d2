/* The platform's calls for driving a device through its character files. They know nothing of any
 * driver. An Error names the path and the cause. */
#ifndef RT_DEVICE_H
#define RT_DEVICE_H

#include "rt/platform.h"

typedef enum { DEVICE_OPENED, DEVICE_ABSENT, DEVICE_FORBIDDEN, DEVICE_FAILED } DeviceResult;

/* To read and write. The path is borrowed until the device is closed. */
MUST_USE DeviceResult os_device_open(const char *path, OsFile *device, Error *err);
void os_device_close(OsFile device);

/* An ioctl, tried again while it is interrupted or asked to be. */
MUST_USE bool os_device_control(OsFile device, uint32_t request, void *argument, Error *err);

/* Keeps everything else out of exactly this range of addresses, or fails if any is taken. */
MUST_USE bool os_device_reserve(uint64_t address, size_t size, Error *err);
/* Ends a reservation, and the mappings inside it. */
void os_device_unreserve(uint64_t address, size_t size);
/* Maps the device from offset 0, shared and writable, at an address inside a reservation. Reach it
 * only through *bytes: a simulated device may keep the memory elsewhere. */
MUST_USE bool os_device_map(OsFile device, uint64_t address, size_t size, void **bytes, Error *err);

/* Stores a word in mapped memory. The device sees every earlier store first, and this one before
 * any later. */
void os_device_store(volatile uint32_t *word, uint32_t value);
/* Called between two looks at memory that the device will write. */
void os_device_pause(void);
/* The clock of deadlines on the device. */
uint64_t os_device_clock_ns(void);

#endif
