/* The words of the kernel command line that are for the machine, as NAME=VALUE. */
#ifndef RT_METAL_SETTINGS_H
#define RT_METAL_SETTINGS_H

#define METAL_SETTING_NAMES                                                                        \
    "ip", "gateway", "loopback", "dhcp_wait", "hostname", "time", "disk", "pci",                   \
        "virtio_mmio.device"

/* The value, terminated; NULL if the command line does not give it. */
const char *metal_setting(const char *name);

#endif
