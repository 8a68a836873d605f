/* Finds a board's NPU. Every DRM driver gives the same request numbers its own meaning, so a node
 * is asked for its name, and nothing else, until that is known. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xf86drm.h>

#include "device/backend.h"

enum {
    NODES_OF_A_KIND = 16
};

static int identify_drm(rkre_device *device, const drmVersion *version, const char *path,
                        rkre_error *err)
{
    bool rocket = strcmp(version->name, "rocket") == 0;
    if (!rocket && strcmp(version->name, "rknpu") != 0)
        return rkre_fail(err, "%s: the driver is %.40s, not rknpu or rocket", path, version->name);
    device->info.driver = rocket ? RKRE_DRIVER_ROCKET : RKRE_DRIVER_RKNPU;
    device->rkopnu =
        !rocket && version->desc && strncmp(version->desc, RKRE_RKOPNU, strlen(RKRE_RKOPNU)) == 0;
    snprintf(device->info.driver_version, sizeof device->info.driver_version, "%d.%d.%d",
             version->version_major, version->version_minor, version->version_patchlevel);
    return 0;
}

static int identify_open(rkre_device *device, const char *path, int fd, rkre_error *err)
{
    struct stat about;
    if (fstat(fd, &about) < 0 || !S_ISCHR(about.st_mode))
        return rkre_fail(err, "%s: not a device node", path);
    rkre_board_read(about.st_mode, about.st_rdev, &device->board);
    /* The dma-heap build has no way to give its name. */
    const char *slash = strrchr(path, '/');
    device->heap_node = strcmp(slash ? slash + 1 : path, "rknpu") == 0;
    if (device->heap_node)
        return 0;
    drmVersion *version = drmGetVersion(fd);
    int result = version && version->name
                     ? identify_drm(device, version, path, err)
                     : rkre_fail(err, "%s: neither a DRM node nor /dev/rknpu", path);
    drmFreeVersion(version);
    return result;
}

/* `denied` is set to the first refusal by permissions, the usual reason for finding nothing. */
static int identify(rkre_device *device, const char *path, rkre_error *denied, rkre_error *err)
{
    if (snprintf(device->path, sizeof device->path, "%s", path) >= (int)sizeof device->path)
        return rkre_fail(err, "%s: the path is too long for a device", path);
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0) {
        if (errno == EACCES && denied && !*denied->text)
            rkre_error_set(denied, "; %s needs permission (group video or render)", path);
        return rkre_fail_errno(err, "%s: cannot open", path);
    }
    int result = identify_open(device, path, fd, err);
    close(fd);
    return result;
}

int rkre_node_identify(rkre_device *device, const char *path, rkre_error *err)
{
    if (strcmp(path, "auto") != 0)
        return identify(device, path, NULL, err);
    /* Card nodes first: only they are known to run raw submits. */
    static const struct {
        const char *prefix;
        int first;
    } KINDS[] = {
        {DRM_DIR_NAME "/" DRM_PRIMARY_MINOR_NAME, 0},
        {DRM_DIR_NAME "/" DRM_RENDER_MINOR_NAME, 128},
        {"/dev/accel/accel", 0},
    };
    rkre_error denied = {""};
    for (size_t kind = 0; kind < sizeof KINDS / sizeof *KINDS; kind++) {
        for (int i = 0; i < NODES_OF_A_KIND; i++) {
            char node[sizeof device->path];
            snprintf(node, sizeof node, "%s%d", KINDS[kind].prefix, KINDS[kind].first + i);
            if (identify(device, node, &denied, NULL) == 0)
                return 0;
        }
    }
    if (identify(device, "/dev/rknpu", &denied, NULL) == 0)
        return 0;
    return rkre_fail(err, "no NPU at /dev/dri, /dev/accel or /dev/rknpu%s", denied.text);
}

const char *rkre_node_chip(const rkre_device *device, const rkre_soc **soc)
{
    const char *last = NULL;
    *soc = NULL;
    for (const char *name;
         (name = rkre_property_next(&device->board.compatible, "rockchip,", last)); last = name)
        if (!*soc)
            *soc = rkre_soc_by_name(name, NULL);
    return last;
}
