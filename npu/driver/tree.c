#include "npu/driver/tree.h"

#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/file.h"

#define TEMPLATE "/rkre-XXXXXX"

/* The first failure stops all further work, so a caller checks once. */
typedef struct builder {
    const char *root;
    const rkre_soc *soc;
    char folder[PATH_MAX / 2], path[PATH_MAX];
    rkre_error *err;
    bool failed;
} builder;

/* Makes a folder, and what follows goes there. */
RKRE_PRINTF(2, 3) static void enter(builder *tree, const char *format, ...)
{
    int length = snprintf(tree->folder, sizeof tree->folder, "%s", tree->root);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(tree->folder + length, sizeof tree->folder - (size_t)length, format, arguments);
    va_end(arguments);
    tree->failed = tree->failed || rkre_file_make_folder(tree->folder, tree->err) < 0;
}

static const char *path_of(builder *tree, const char *name)
{
    snprintf(tree->path, sizeof tree->path, "%s/%s", tree->folder, name);
    return tree->path;
}

static void check(builder *tree, bool done)
{
    if (!done && !tree->failed)
        tree->failed = rkre_fail_errno(tree->err, "%s", tree->path);
}

RKRE_PRINTF(3, 4) static void put(builder *tree, const char *name, const char *format, ...)
{
    FILE *file = fopen(path_of(tree, name), "wxe");
    check(tree, file);
    if (!file)
        return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    check(tree, fclose(file) == 0);
}

static void link_to(builder *tree, const char *name, const char *target)
{
    check(tree, symlink(target, path_of(tree, name)) == 0);
}

static void add_device_tree(builder *tree)
{
    enter(tree, "/sys/firmware/devicetree/base");
    put(tree, "compatible", "rkre,virtual%crockchip,%s%c", 0, tree->soc->part, 0);
    put(tree, "model", "Virtual %s%c", tree->soc->title, 0);
    enter(tree, "/proc");
    link_to(tree, "device-tree", "../sys/firmware/devicetree/base");
}

/* What libdrm reads to describe a node. */
static void add_drm_node(builder *tree, const rkre_wire_node *node)
{
    bool display = node->node == RKRE_NODE_DISPLAY;
    unsigned index = node->minor % 128;
    enter(tree, "/sys/dev/char/%u:%u", node->major, node->minor);
    put(tree, "uevent", "MAJOR=%u\nMINOR=%u\nDEVNAME=%s\n", node->major, node->minor,
        node->path + strlen("/dev/"));
    enter(tree, "/sys/dev/char/%u:%u/device", node->major, node->minor);
    link_to(tree, "subsystem", "../../../../bus/platform");
    if (display)
        put(tree, "uevent",
            "DRIVER=rockchip-drm\nOF_FULLNAME=/display-subsystem\n"
            "OF_COMPATIBLE_0=rockchip,display-subsystem\nOF_COMPATIBLE_N=1\n");
    else if (node->node == RKRE_NODE_ACCEL)
        put(tree, "uevent", "MODALIAS=platform:rknn\n");
    else
        put(tree, "uevent",
            "DRIVER=RKNPU\nOF_FULLNAME=/npu@%x\nOF_COMPATIBLE_0=rockchip,%s-rknpu\n"
            "OF_COMPATIBLE_N=1\n",
            tree->soc->core_addresses[0], tree->soc->name);
    if (node->node == RKRE_NODE_ACCEL) {
        enter(tree, "/sys/dev/char/%u:%u/device/accel/accel%u", node->major, node->minor, index);
        return;
    }
    enter(tree, "/sys/dev/char/%u:%u/device/drm/card%u", node->major, node->minor, index);
    enter(tree, "/sys/dev/char/%u:%u/device/drm/renderD%u", node->major, node->minor, index + 128);
}

static void add_node(builder *tree, const rkre_wire_node *node)
{
    const char *name = strrchr(node->path, '/') + 1;
    enter(tree, "%.*s", (int)(name - 1 - node->path), node->path);
    if (node->node > RKRE_NODE_ACCEL)
        return;
    add_drm_node(tree, node);
    char target[64];
    snprintf(target, sizeof target, "../../dev/char/%u:%u", node->major, node->minor);
    enter(tree, "/sys/class/%s", node->node == RKRE_NODE_ACCEL ? "accel" : "drm");
    link_to(tree, name, target);
}

static void add_rocket_cores(builder *tree)
{
    for (uint32_t core = 0; core < tree->soc->rocket_cores; core++) {
        uint32_t address = tree->soc->core_addresses[core];
        enter(tree, "/sys/bus/platform/drivers/rocket/%x.npu/power", address);
        enter(tree, "/sys/bus/platform/drivers/rocket/%x.npu/of_node", address);
        put(tree, "compatible", "rockchip,%s-rknn-core%c", tree->soc->name, 0);
    }
}

static void add_rknpu_version(builder *tree, uint32_t version)
{
    enter(tree, "/sys/bus/platform");
    enter(tree, "/sys/kernel/debug/rknpu");
    put(tree, "version", "RKNPU driver: v%u.%u.%u\n", version / 10000, version / 100 % 100,
        version % 100);
}

static int make_root(char root[RKRE_VTREE_ROOT_SIZE], rkre_error *err)
{
    char parent[PATH_MAX];
    const char *wanted = getenv("TMPDIR");
    if (!wanted || !realpath(wanted, parent) ||
        strlen(parent) + sizeof TEMPLATE > RKRE_VTREE_ROOT_SIZE)
        strcpy(parent, "/tmp");
    snprintf(root, RKRE_VTREE_ROOT_SIZE, "%.*s" TEMPLATE,
             (int)(RKRE_VTREE_ROOT_SIZE - sizeof TEMPLATE), parent);
    if (!mkdtemp(root))
        return rkre_fail_errno(err, "%s: cannot make a folder for the virtual NPU", parent);
    return 0;
}

int rkre_vtree_create(const rkre_vdriver *driver, char root[RKRE_VTREE_ROOT_SIZE], rkre_error *err)
{
    if (make_root(root, err) < 0)
        return -1;
    builder tree = {.root = root, .soc = rkre_vdriver_soc(driver), .err = err};
    add_device_tree(&tree);
    const rkre_wire_node *node;
    for (size_t i = 0; (node = rkre_wire_node_at(i)); i++)
        if (rkre_vdriver_has_node(driver, node->node))
            add_node(&tree, node);
    if (rkre_vdriver_has_node(driver, RKRE_NODE_ACCEL))
        add_rocket_cores(&tree);
    else
        add_rknpu_version(&tree, rkre_vdriver_version(driver));
    if (!tree.failed)
        return 0;
    rkre_vtree_remove(root);
    return -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    (void)remove(path);
    return 0;
}

void rkre_vtree_remove(const char *root)
{
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
