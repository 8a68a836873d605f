/* What the device tree says of the machine. Header only, for the recorder too. */
#ifndef RKRE_CORE_BOARD_H
#define RKRE_CORE_BOARD_H

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define RKRE_BOARD_TREE "/proc/device-tree/"

/* A property as strings, which two NULs follow. It is empty when there is none. */
typedef struct rkre_property {
    char text[512];
} rkre_property;

/* Through libc, so that a stand-in for the board can answer. */
static inline void rkre_property_read(const char *path, rkre_property *property)
{
    memset(property, 0, sizeof *property);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    if (read(fd, property->text, sizeof property->text - 2) < 0)
        *property->text = '\0';
    close(fd);
}

/* What follows `prefix` in the next string after `last` that has it, or NULL. Start with NULL. */
static inline const char *rkre_property_next(const rkre_property *property, const char *prefix,
                                             const char *last)
{
    for (const char *at = last ? last + strlen(last) + 1 : property->text; *at;
         at += strlen(at) + 1)
        if (strncmp(at, prefix, strlen(prefix)) == 0)
            return at + strlen(prefix);
    return NULL;
}

/* What is known of the machine behind a device node. */
typedef struct rkre_board {
    rkre_property compatible, firmware_calls;
    bool is_arm, has_emulated_devices;
    unsigned node_major; /* 0 unless the node is a character device */
} rkre_board;

static inline void rkre_board_read(mode_t node_mode, dev_t node, rkre_board *board)
{
    rkre_property_read(RKRE_BOARD_TREE "compatible", &board->compatible);
    rkre_property_read(RKRE_BOARD_TREE "psci/method", &board->firmware_calls);
#if defined(__aarch64__) || defined(__arm__)
    board->is_arm = true;
#else
    board->is_arm = false;
#endif
    board->has_emulated_devices = access("/sys/bus/virtio/devices/virtio0", F_OK) == 0 ||
                                  access(RKRE_BOARD_TREE "fw-cfg@9020000", F_OK) == 0 ||
                                  access(RKRE_BOARD_TREE "hypervisor", F_OK) == 0;
    board->node_major = S_ISCHR(node_mode) ? major(node) : 0;
}

/* Only then may a result count as silicon's: everything speaks for a Rockchip board, and nothing
 * for an emulator. Boards call their firmware with smc, and QEMU's machines with hvc. */
static inline bool rkre_board_is_real(const rkre_board *board)
{
    static const char *const emulators[] = {"rkre,", "qemu", "linux,dummy-virt"};
    const unsigned misc = 10, drm = 226, accel = 261;
    for (size_t i = 0; i < sizeof emulators / sizeof *emulators; i++)
        if (rkre_property_next(&board->compatible, emulators[i], NULL))
            return false;
    return board->is_arm && !board->has_emulated_devices &&
           strcmp(board->firmware_calls.text, "hvc") != 0 &&
           rkre_property_next(&board->compatible, "rockchip,", NULL) &&
           (board->node_major == misc || board->node_major == drm || board->node_major == accel);
}

#endif
