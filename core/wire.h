/* Between the virtual device and its preload. Header only.
 *
 * The device is a private folder that mirrors the parts of /dev, /proc and /sys that show an NPU.
 * Its device nodes are listening sockets, and an open device file is a connection to one, so the
 * kernel itself tracks dup, fork, exec and close. Calls travel on other connections, to the socket
 * RKRE_WIRE_CALLS, and name their file by the inode of the program's end. */
#ifndef RKRE_CORE_WIRE_H
#define RKRE_CORE_WIRE_H

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

#include "core/abi.h"

#define RKRE_WIRE_ROOT_VARIABLE "RKRE_VIRTUAL_ROOT"
/* With "host" or the name of another architecture appended: three lines that say how to start its
 * programs. They are LD_PRELOAD, the emulator and its sysroot; the last two may be empty. */
#define RKRE_WIRE_START_VARIABLE "RKRE_START_"
#define RKRE_WIRE_PRELOAD "librkre-virtual.so"
#define RKRE_WIRE_CALLS "/calls"
/* A dma-buf is a memfd with this name and these seals. */
#define RKRE_WIRE_BUFFER_NAME "rkre-dmabuf"
#define RKRE_WIRE_BUFFER_SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)
/* So is a fence of rocket's, which holds this. */
struct rkre_wire_fence {
    uint64_t signalled_ns, hung;
};

typedef enum rkre_node {
    RKRE_NODE_DISPLAY, /* the board's other DRM device */
    RKRE_NODE_CARD,
    RKRE_NODE_RENDER,
    RKRE_NODE_ACCEL,
    RKRE_NODE_MISC,
    RKRE_NODE_HEAP,
    RKRE_NODE_UNCACHED_HEAP,
} rkre_node;

typedef struct rkre_wire_node {
    const char *path;
    rkre_node node;
    uint32_t major, minor;
} rkre_wire_node;

/* NULL after the last. */
static inline const rkre_wire_node *rkre_wire_node_at(size_t index)
{
    static const rkre_wire_node nodes[] = {
        {"/dev/dri/card0", RKRE_NODE_DISPLAY, 226, 0},
        {"/dev/dri/renderD128", RKRE_NODE_DISPLAY, 226, 128},
        {"/dev/dri/card1", RKRE_NODE_CARD, 226, 1},
        {"/dev/dri/renderD129", RKRE_NODE_RENDER, 226, 129},
        {"/dev/accel/accel0", RKRE_NODE_ACCEL, 261, 0},
        {"/dev/rknpu", RKRE_NODE_MISC, 10, 126},
        {"/dev/dma_heap/system", RKRE_NODE_HEAP, 251, 0},
        {"/dev/dma_heap/system-uncached", RKRE_NODE_UNCACHED_HEAP, 251, 1},
        {"/dev/dma_heap/system-dma32", RKRE_NODE_HEAP, 251, 2},
        {"/dev/dma_heap/system-uncached-dma32", RKRE_NODE_UNCACHED_HEAP, 251, 3},
        {"/dev/dma_heap/cma", RKRE_NODE_HEAP, 251, 4},
        {"/dev/dma_heap/cma-uncached", RKRE_NODE_UNCACHED_HEAP, 251, 5},
        {"/dev/rk_dma_heap/rk-dma-heap-cma", RKRE_NODE_HEAP, 250, 0},
    };
    return index < sizeof nodes / sizeof nodes[0] ? &nodes[index] : NULL;
}

typedef enum rkre_wire_kind {
    RKRE_WIRE_OPEN,  /* the only message on a node's own connection */
    RKRE_WIRE_IOCTL, /* of a device file, or with `file` 0 of the dma-buf that is passed along */
    RKRE_WIRE_MMAP,  /* the reply brings a descriptor to map from its start */
} rkre_wire_kind;

enum {
    RKRE_WIRE_MAX_PAYLOAD = 64 << 20,
    RKRE_WIRE_TEXT = 32, /* room for each string of a DRM version */
};

/* The payload is the ioctl's argument, then whatever that points to. Pointers in it are offsets
 * from the start of the payload. */
typedef struct rkre_wire_request {
    uint32_t kind, request;
    uint64_t file;
    uint64_t offset, size; /* of a mapping */
    uint64_t payload_size;
} rkre_wire_request;

/* The argument follows, if the request's direction says so, whatever the result. */
typedef struct rkre_wire_reply {
    int32_t result;
    uint32_t fd_offset; /* where in the argument the descriptor that is passed along belongs */
    uint32_t fd_closes_on_exec;
} rkre_wire_reply;

static inline size_t rkre_wire_returned(uint32_t request)
{
    return RKRE_IOC_DIRECTION(request) & 2 ? RKRE_IOC_SIZE(request) : 0;
}

/* Room for the one descriptor that a message may carry. */
typedef union rkre_wire_control {
    size_t alignment;
    char bytes[CMSG_SPACE(sizeof(int))];
} rkre_wire_control;

static inline void rkre_wire_expect(struct msghdr *message, rkre_wire_control *control)
{
    memset(control, 0, sizeof *control);
    message->msg_control = control;
    message->msg_controllen = CMSG_LEN(sizeof(int));
}

/* Does nothing for a negative `fd`. */
static inline void rkre_wire_attach(struct msghdr *message, rkre_wire_control *control, int fd)
{
    if (fd < 0)
        return;
    rkre_wire_expect(message, control);
    struct cmsghdr *header = message->msg_control;
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof fd);
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
}

/* The descriptor of a received message, or -1. */
static inline int rkre_wire_detach(const struct msghdr *message)
{
    int fd = -1;
    struct cmsghdr *header = CMSG_FIRSTHDR(message);
    if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len >= CMSG_LEN(sizeof fd))
        memcpy(&fd, CMSG_DATA(header), sizeof fd);
    return fd;
}

/* Stands for DRM's VERSION, whose own layout depends on the size of a pointer. */
struct rkre_wire_version {
    int32_t major, minor, patch;
    char name[RKRE_WIRE_TEXT], date[RKRE_WIRE_TEXT], desc[RKRE_WIRE_TEXT];
};
#define RKRE_WIRE_VERSION RKRE_IOWR('d', RKRE_DRM_VERSION, struct rkre_wire_version)

/* As the kernel: at most the given length and no NUL, but the full length comes back. */
static inline void rkre_wire_text_out(const char *text, char *to, size_t *length)
{
    size_t full = strnlen(text, RKRE_WIRE_TEXT);
    if (to)
        memcpy(to, text, full < *length ? full : *length);
    *length = full;
}

static inline void rkre_wire_version_out(const struct rkre_wire_version *from,
                                         struct rkre_drm_version *to)
{
    to->major = from->major;
    to->minor = from->minor;
    to->patch = from->patch;
    rkre_wire_text_out(from->name, to->name, &to->name_length);
    rkre_wire_text_out(from->date, to->date, &to->date_length);
    rkre_wire_text_out(from->desc, to->desc, &to->desc_length);
}

static inline bool rkre_wire_is(uint32_t request, char type, uint32_t number)
{
    return RKRE_IOC_TYPE(request) == (uint32_t)type && RKRE_IOC_NUMBER(request) == number;
}

/* The 32 bits at `offset` of an argument, which the kernel would pad with zeros. */
static inline int32_t rkre_wire_member(uint32_t request, const void *argument, size_t offset)
{
    int32_t value = 0;
    if (offset + sizeof value <= RKRE_IOC_SIZE(request))
        memcpy(&value, (const char *)argument + offset, sizeof value);
    return value;
}

/* The descriptor that an ioctl hands to the driver, or -1. */
static inline int rkre_wire_fd_in(rkre_node node, uint32_t request, const void *argument)
{
    if (rkre_wire_is(request, 'd', RKRE_DRM_FD_TO_HANDLE))
        return rkre_wire_member(request, argument, offsetof(struct rkre_drm_prime, fd));
    if (rkre_wire_is(request, 'r', RKRE_RKNPU_MEM_CREATE)) {
        int fd = rkre_wire_member(request, argument, 0);
        return fd > 0 ? fd : -1;
    }
    bool submit = rkre_wire_is(request, 'r', RKRE_RKNPU_SUBMIT) ||
                  rkre_wire_is(request, 'd', RKRE_DRM_COMMAND_BASE + RKRE_RKNPU_SUBMIT);
    if (submit && node != RKRE_NODE_ACCEL &&
        rkre_wire_member(request, argument, 0) & RKRE_JOB_FENCE_IN)
        return rkre_wire_member(request, argument, offsetof(struct rkre_rknpu_submit, fence_fd));
    return -1;
}

/* Whether the request is rocket's SUBMIT, whose argument points to jobs. */
static inline bool rkre_wire_has_jobs(rkre_node node, uint32_t request)
{
    return node == RKRE_NODE_ACCEL &&
           rkre_wire_is(request, 'd', RKRE_DRM_COMMAND_BASE + RKRE_ROCKET_SUBMIT);
}

/* Whether it is one of rocket's two whose argument points to ranges. */
static inline bool rkre_wire_has_ranges(rkre_node node, uint32_t request)
{
    return node == RKRE_NODE_ACCEL &&
           (rkre_wire_is(request, 'd', RKRE_DRM_COMMAND_BASE + RKRE_ROCKET_PREP_BO_RANGES) ||
            rkre_wire_is(request, 'd', RKRE_DRM_COMMAND_BASE + RKRE_ROCKET_FINI_BO_RANGES));
}

/* Limits of one rocket SUBMIT. */
enum {
    RKRE_WIRE_MAX_JOBS = 1 << 16,
    RKRE_WIRE_MAX_TASKS = 1 << 20,
    RKRE_WIRE_MAX_HANDLES = 1 << 20,
};

#endif
