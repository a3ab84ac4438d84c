// The back-end modules and their devices. Each is opened on first need, once for the process.
#ifndef GRAM_GPU_MODULES_H
#define GRAM_GPU_MODULES_H

#include "lib/gpu/device.h"
#include "lib/gpu/devices.h"

// `name` is "cuda" or "opencl".
Status module_load(const char *name, const Backend **backend, Error *error);

// The first usable device that is not the CPU, or else, if `accepts_cpu`, the first that is.
Status module_choose(const Backend *backend, bool accepts_cpu, int *index, Error *error);

// Makes module_choose pass over this many GPUs, starting again after the last. For the process.
void modules_prefer_gpu(int ordinal);

// With DEVICE_AUTO: a GPU of any back end.
Status modules_find_device(DeviceChoice choice, Device **device, Error *error);

// False if the system has no GPU driver's device file. This loads nothing.
bool machine_may_have_gpu(void);

#endif
