/* The root starts as a link to each of the host's top folders. Where something must differ, the
 * links on the way there unfold into folders of links, so every path means what it does on the
 * host.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shim/init/init.h"

#define SHARE_OPTIONS "trans=virtio,version=9p2000.L,msize=262144,cache="

enum {
    MAX_LINKS = 40
};

static void join(char path[PATH_MAX], const char *folder, const char *name)
{
    errno = ENAMETOOLONG;
    if (snprintf(path, PATH_MAX, "%s/%s", strcmp(folder, "/") ? folder : "", name) >= PATH_MAX)
        init_fail("%s/%s", folder, name);
}

static bool read_link(const char *path, char target[PATH_MAX])
{
    ssize_t length = readlink(path, target, PATH_MAX - 1);
    target[length < 0 ? 0 : length] = '\0';
    return length > 0;
}

static bool is_folder(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

static void lay(const char *path, const char *source, unsigned char type);

/* With `replace`, what is there gives way, or for two folders is merged. */
static void fill(const char *folder, const char *source, bool replace)
{
    DIR *list = opendir(source);
    for (const struct dirent *entry; list && (entry = readdir(list));) {
        char path[PATH_MAX], from[PATH_MAX], target[PATH_MAX];
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        join(path, folder, entry->d_name);
        join(from, source, entry->d_name);
        /* A link is copied, so that it leads on within the machine's view. */
        if (replace)
            lay(path, from, entry->d_type);
        else if (symlink(entry->d_type == DT_LNK && read_link(from, target) ? target : from, path))
            continue;
    }
    if (list)
        closedir(list);
}

/* Makes `path` a folder of the machine's own, and gives where that really is. */
static void unfold(const char *path, char real[PATH_MAX], int depth)
{
    char parent[PATH_MAX], above[PATH_MAX], target[PATH_MAX];
    const char *name = strrchr(path, '/') + 1;
    errno = ELOOP;
    if (depth > MAX_LINKS)
        init_fail("%s", path);
    snprintf(parent, sizeof parent, "%.*s", (int)(name - 1 - path), path);
    strcpy(above, "/");
    if (*parent)
        unfold(parent, above, depth);
    join(real, above, name);
    if (!read_link(real, target)) {
        mkdir(real, 0755);
    } else if (strncmp(target, RKRE_INIT_HOST "/", sizeof RKRE_INIT_HOST) == 0) {
        if (unlink(real) != 0 || mkdir(real, 0755) != 0)
            init_fail("%s", real);
        fill(real, target, false);
    } else {
        join(parent, *target == '/' ? "/" : above, target + (*target == '/'));
        unfold(parent, real, depth + 1);
    }
}

static void lay(const char *path, const char *source, unsigned char type)
{
    char real[PATH_MAX], target[PATH_MAX];
    if (type == DT_DIR && is_folder(path)) {
        unfold(path, real, 0);
        fill(real, source, true);
        return;
    }
    /* A sysroot's /lib may lead to its /usr/lib, which is laid over in its turn. */
    bool is_link = type == DT_LNK && read_link(source, target);
    if (is_link && is_folder(path))
        return;
    unlink(path);
    if (symlink(is_link ? target : source, path) != 0)
        init_fail("%s", path);
}

/* Unfolds the folder that holds `path`, and gives the real place of `path` itself. */
static void reach(const char *path, char real[PATH_MAX])
{
    char parent[PATH_MAX], above[PATH_MAX];
    const char *name = strrchr(path, '/') + 1;
    snprintf(parent, sizeof parent, "%.*s", (int)(name - path), path);
    unfold(parent, above, 0);
    join(real, above, name);
}

static void mount_share(const char *tag, const char *path, unsigned long flags, const char *options)
{
    mkdir(path, 0755);
    if (mount(tag, path, "9p", flags, options) != 0)
        init_fail("cannot share files: the kernel needs 9P_FS and NET_9P_VIRTIO, built in or in "
                  "the folder of --modules");
}

void root_show_host(void)
{
    char real[PATH_MAX];
    mount_share(RKRE_INIT_HOST_TAG, RKRE_INIT_HOST, MS_RDONLY, SHARE_OPTIONS "loose");
    rmdir("/root");
    fill("/", RKRE_INIT_HOST, false);
    unfold("/tmp", real, 0);
}

void root_empty(const char *path)
{
    char real[PATH_MAX];
    reach(path, real);
    unlink(real);
    mkdir(real, 0755);
}

void root_lay_over(const char *path, const char *source)
{
    char real[PATH_MAX], from[PATH_MAX];
    reach(path, real);
    join(from, RKRE_INIT_HOST, source + 1);
    lay(real, from, is_folder(from) ? DT_DIR : DT_REG);
}

void root_share(const char *path, const char *tag)
{
    char real[PATH_MAX];
    reach(path, real);
    unlink(real);
    mount_share(tag, real, 0, SHARE_OPTIONS "mmap");
}
