/* Which paths and descriptors are the virtual device's. */
#include <errno.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "shim/client/client.h"
#include "shim/common/status.h"

/* Everything at or below these. One that ends in a colon is the start of a name. */
static const char *const virtual_places[] = {
    "/dev/dri",
    "/dev/accel",
    "/dev/rknpu",
    "/dev/dma_heap",
    "/dev/rk_dma_heap",
    "/dev/char/226:",
    "/dev/char/261:",
    "/proc/device-tree",
    "/proc/dri",
    "/proc/rknpu",
    "/sys/firmware/devicetree",
    "/sys/class/drm",
    "/sys/class/accel",
    "/sys/dev/char/226:",
    "/sys/dev/char/261:",
    "/sys/bus/platform/drivers/rocket",
    "/sys/bus/platform/drivers/RKNPU",
    "/sys/module/rocket",
    "/sys/module/rknpu",
    "/sys/kernel/debug/rknpu",
};

static struct sockaddr_un remembered;

/* The program may clear its environment later. */
__attribute__((constructor)) static void remember_root(void)
{
    const char *root = rkre_client_root();
    memcpy(remembered.sun_path, root, strlen(root) + 1);
}

/* With no device to show, the machine's own still stay hidden. */
const char *rkre_client_root(void)
{
    if (*remembered.sun_path)
        return remembered.sun_path;
    const char *root = getenv(RKRE_WIRE_ROOT_VARIABLE);
    return root && *root == '/' && strlen(root) < sizeof remembered.sun_path ? root
                                                                             : "/nonexistent";
}

/* What follows the folder `prefix` in `path`, or NULL when the path is not at or below it. */
static const char *below(const char *path, const char *prefix)
{
    size_t length = strlen(prefix);
    if (strncmp(path, prefix, length) != 0)
        return NULL;
    bool whole = prefix[length - 1] == ':' || path[length] == '/' || path[length] == '\0';
    return whole ? path + length : NULL;
}

static bool is_virtual(const char *path)
{
    for (size_t i = 0; i < sizeof virtual_places / sizeof *virtual_places; i++)
        if (below(path, virtual_places[i]))
            return true;
    return false;
}

static const rkre_wire_node *node_at(const char *path)
{
    const rkre_wire_node *node;
    for (size_t i = 0; (node = rkre_wire_node_at(i)); i++)
        if (strcmp(path, node->path) == 0)
            return node;
    return NULL;
}

/* The length of the folder's absolute path, or -1. */
static ssize_t read_folder(int folder, char *text, size_t size)
{
    if (folder == AT_FDCWD)
        return getcwd(text, size) ? (ssize_t)strlen(text) : -1;
    char link[32] = "/proc/self/fd/", digits[12];
    size_t length = strlen(link), count = 0;
    for (unsigned rest = (unsigned)folder; rest || !count; rest /= 10)
        digits[count++] = (char)('0' + rest % 10);
    while (count)
        link[length++] = digits[--count];
    return RKRE_NEXT(readlink)(link, text, size - 1);
}

/* Appends `name` to the absolute path in `text`, working out "//", "." and "..". */
static bool append(char *text, size_t length, size_t size, const char *name)
{
    length = length == 1 ? 0 : length;
    while (*(name += strspn(name, "/"))) {
        size_t part = strcspn(name, "/");
        if (part == 2 && name[0] == '.' && name[1] == '.') {
            while (length && text[--length] != '/')
                continue;
        } else if (part != 1 || name[0] != '.') {
            if (length + part + 2 > size)
                return false;
            text[length++] = '/';
            memcpy(text + length, name, part);
            length += part;
        }
        name += part;
    }
    text[length] = '\0';
    return true;
}

const char *rkre_client_resolve(rkre_path *path, int folder, const char *name)
{
    /* Through a volatile, or the compiler would trust libc's word that a name is never NULL. */
    const char *volatile given = name;
    path->real = name;
    path->node = NULL;
    path->is_virtual = false;
    if (!given || !*name)
        return name;
    int saved = errno;
    const char *root = rkre_client_root();
    size_t root_length = strlen(root), size = sizeof path->buffer - root_length;
    char *absolute = path->buffer + root_length;
    ssize_t length = *name == '/' ? 0 : read_folder(folder, absolute, size);
    errno = saved;
    if (length < 0 || !append(absolute, (size_t)length, size, name))
        return name;
    /* A name relative to one of our folders is inside the root already. */
    const char *inside = *name == '/' ? NULL : below(absolute, root);
    if (!is_virtual(inside ? inside : absolute))
        return name;
    memcpy(path->buffer, root, root_length);
    path->node = node_at(inside ? inside : absolute);
    path->is_virtual = true;
    return path->real = inside ? absolute : path->buffer;
}

const rkre_wire_node *rkre_client_node_of(int fd, uint64_t *file)
{
    int saved = errno;
    struct stat64 status;
    struct sockaddr_un peer = {0};
    socklen_t size = sizeof peer - 1;
    bool connected = rkre_fd_status(fd, &status) == 0 && S_ISSOCK(status.st_mode) &&
                     getpeername(fd, (struct sockaddr *)&peer, &size) == 0 &&
                     peer.sun_family == AF_UNIX;
    errno = saved;
    const char *inside = connected ? below(peer.sun_path, rkre_client_root()) : NULL;
    if (inside && file)
        *file = status.st_ino;
    return inside ? node_at(inside) : NULL;
}
