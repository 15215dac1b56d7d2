/* Calls to the kernel driver. A `purpose` completes "cannot ..." in the Error. */
#ifndef RT_NVIDIA_DRIVER_H
#define RT_NVIDIA_DRIVER_H

#include "rt/device.h"
#include "rt/nvidia/abi.h"
#include "rt/nvidia/tables.h"
#include "rt/str.h"

enum { DRIVER_MAX_FILES = 16 };

/* The bytes of a struct, as an object's parameters. */
#define RM_PARAMETERS(value) str_make(&(value), sizeof(value))

typedef struct {
    bool trace;
    const DriverBranch *branch;
    OsFile control, uvm;
    OsFile files[DRIVER_MAX_FILES]; /* all that are open, those two included */
    size_t file_count;
    char card_path[32];
    RmHandle client, device, subdevice, space;
    uint32_t handles_made;
    GpuUuid uuid;
} Driver;

/* It stays open until driver_close_files. */
MUST_USE DeviceResult driver_open_file(Driver *driver, const char *path, OsFile *file, Error *err);
/* Opens card_path, and ties the file to the control file. */
MUST_USE DeviceResult driver_open_card(Driver *driver, OsFile *file, Error *err);
void driver_close_last_file(Driver *driver);
void driver_close_files(Driver *driver);

/* One of RM's ioctls that has no status of its own. */
MUST_USE bool rm_ask(const Driver *driver, OsFile file, uint32_t escape, void *argument,
                     size_t size, const char *purpose, Error *err);
/* With no parent, makes the client. *object is untouched on failure. */
MUST_USE bool rm_allocate(Driver *driver, RmHandle parent, uint32_t class, Str parameters,
                          RmHandle *object, const char *purpose, Error *err);
/* Frees its descendants too. */
bool rm_free(const Driver *driver, RmHandle parent, RmHandle object, Error *err);
MUST_USE bool rm_control(const Driver *driver, RmHandle object, uint32_t command, void *parameters,
                         size_t size, const char *purpose, Error *err);
/* For the CPU, at a reserved address. Opens a file, as each can serve only one mapping. */
MUST_USE bool rm_map(Driver *driver, RmHandle memory, bool is_host, uint64_t address, size_t size,
                     void **bytes, Error *err);

/* *status is the argument's field of that name. */
MUST_USE bool uvm_ask(const Driver *driver, OsFile file, uint32_t request, void *argument,
                      size_t size, const uint32_t *status, const char *purpose, Error *err);
#define UVM_ASK(driver, request, argument, purpose, err)                                           \
    uvm_ask(driver, (driver)->uvm, request, &(argument), sizeof(argument), &(argument).status,     \
            purpose, err)

UvmObject uvm_object(const Driver *driver, RmHandle object);
MUST_USE bool uvm_reserve(const Driver *driver, uint64_t address, uint64_t size, Error *err);
/* For the GPU, over the whole of a reserved range. */
MUST_USE bool uvm_map(const Driver *driver, RmHandle memory, uint64_t address, uint64_t size,
                      Error *err);
/* Ends a reservation and its mapping. */
bool uvm_release(const Driver *driver, uint64_t address, uint64_t size, Error *err);

#endif
