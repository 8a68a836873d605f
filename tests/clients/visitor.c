/* Finds the NPU and uses a buffer of it, then starts its arguments in the way that the first names:
 * exec, spawn, system, or self. */
#define _FILE_OFFSET_BITS 64
#define _TIME_BITS 64

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/abi.h"

#define REQUIRE(condition)                                                                         \
    if (!(condition))                                                                              \
    perror(#condition), exit(3)

#define RKNPU(number, layout) RKRE_IOWR('d', RKRE_DRM_COMMAND_BASE + (number), layout)

/* Leaves its file open, so the address tells how many came before on the same device. */
static void visit(void)
{
    struct stat by_name, by_fd;
    char name[16] = "";
    struct rkre_drm_version version = {.name = name, .name_length = sizeof name - 1};
    struct rkre_rknpu_mem_create create = {.size = RKRE_PAGE};
    int fd = open("/dev/dri/card1", O_RDWR);
    REQUIRE(fd >= 0 && stat("/dev/dri/card1", &by_name) == 0 && fstat(fd, &by_fd) == 0);
    REQUIRE(S_ISCHR(by_name.st_mode) && S_ISCHR(by_fd.st_mode));
    REQUIRE(by_name.st_rdev == makedev(226, 1) && by_fd.st_rdev == by_name.st_rdev);
    REQUIRE(ioctl(fd, RKRE_IOWR('d', RKRE_DRM_VERSION, version), &version) == 0);
    REQUIRE(ioctl(fd, RKNPU(RKRE_RKNPU_MEM_CREATE, create), (void *)8192) == -1);
    REQUIRE(ioctl(fd, RKNPU(RKRE_RKNPU_MEM_CREATE, create), &create) == 0);
    struct rkre_rknpu_mem_map map = {.handle = create.handle};
    REQUIRE(ioctl(fd, RKNPU(RKRE_RKNPU_MEM_MAP, map), &map) == 0);
    char *bytes = mmap(NULL, RKRE_PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)map.offset);
    REQUIRE(bytes != MAP_FAILED);
    printf("%s %llx\n", (char *)memcpy(bytes, name, sizeof name),
           (unsigned long long)create.dma_addr);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    visit();
    if (argc < 2)
        return 0;
    if (strcmp(argv[1], "self") == 0)
        return execl("/proc/self/exe", "again", (char *)NULL);
    if (strcmp(argv[1], "exec") == 0)
        return execvp(argv[2], argv + 2);
    if (strcmp(argv[1], "system") == 0)
        return system(argv[2]) != 0;
    pid_t child;
    int status;
    REQUIRE(posix_spawn(&child, argv[2], NULL, NULL, argv + 2, (char *[]){NULL}) == 0);
    return waitpid(child, &status, 0) != child || status != 0;
}
