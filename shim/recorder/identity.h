/* Which chip, driver and runtime a capture is of. Finding that out takes the driver and the loader,
 * so the recorder's lock must not be held then. */
#ifndef RKRE_SHIM_RECORDER_IDENTITY_H
#define RKRE_SHIM_RECORDER_IDENTITY_H

#include <stdbool.h>
#include <stdint.h>

enum file_kind {
    FILE_OTHER,
    FILE_RKNPU,      /* a DRM node */
    FILE_RKNPU_MISC, /* /dev/rknpu */
    FILE_ROCKET,
    FILE_HEAP,
    FILE_DMABUF,
};

struct identity {
    enum file_kind kind;
    uint32_t version; /* major * 10000 + minor * 100 + patch */
    char chip[16];    /* "rk3588"; empty when unknown */
    bool known_soc;   /* the capture format has a name for it */
    uint32_t cores;
    bool rkopnu, on_board;
};

struct runtime {
    char library[64], version[64];
    uint8_t build_id[32];
    uint32_t build_id_size;
};

static inline bool is_device(enum file_kind kind)
{
    return kind == FILE_RKNPU || kind == FILE_RKNPU_MISC || kind == FILE_ROCKET;
}

/* Whether an NPU, a heap or a dma-buf could be what `request` is meant for. */
bool identity_may_concern_us(uint32_t request);
/* Finds out what `fd` is, given a request that the program is about to send to it. */
void identity_of_file(int fd, uint32_t request, struct identity *identity);
/* Whether the register at `offset` may hold the address of an output. */
bool identity_may_be_output(const struct identity *device, uint16_t offset);
/* False when no vendor runtime is loaded. */
bool identity_of_runtime(struct runtime *runtime);

#endif
