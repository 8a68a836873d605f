/* Makes a rocket device the one below the virtual rknpu, so that the vendor's runtime works on a
 * mainline kernel (docs/drivers.md):
 *
 *     rkre_bridge *bridge = rkre_bridge_create(device, &options.model, err);
 *     options.lower = rkre_bridge_lower(bridge);
 */
#ifndef RKRE_DEVICE_BRIDGE_H
#define RKRE_DEVICE_BRIDGE_H

#include "device/device.h"
#include "npu/lower.h"

typedef struct rkre_bridge rkre_bridge;

/* `device` must outlive the bridge, and the bridge the driver. `model` is for the software NPU that
 * pools where rocket cannot. */
rkre_bridge *rkre_bridge_create(rkre_device *device, const rkre_model_options *model,
                                rkre_error *err);
void rkre_bridge_free(rkre_bridge *bridge);
rkre_lower *rkre_bridge_lower(rkre_bridge *bridge);
/* The tasks that the software NPU has run so far. */
uint64_t rkre_bridge_pooled(const rkre_bridge *bridge);

#endif
