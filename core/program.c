#include "core/program.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/guard.h"

const char *rkre_arch_name(rkre_arch arch)
{
    static const char *const names[] = {"x86_64", "aarch64", "armhf"};
    return names[arch];
}

rkre_arch rkre_arch_native(void)
{
#if defined(__aarch64__)
    return RKRE_ARCH_AARCH64;
#elif defined(__arm__)
    return RKRE_ARCH_ARMHF;
#else
    return RKRE_ARCH_X86_64;
#endif
}

bool rkre_program_search(const char *name, char path[PATH_MAX])
{
    const char *rest = getenv("PATH");
    if (!rest)
        rest = "/usr/local/bin:/usr/bin:/bin";
    for (;;) {
        struct stat status;
        int length = (int)strcspn(rest, ":");
        int size = snprintf(path, PATH_MAX, "%.*s%s/%s", length, rest, length ? "" : ".", name);
        if (size < PATH_MAX && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            access(path, X_OK) == 0)
            return true;
        if (!rest[length])
            return false;
        rest += length + 1;
    }
}

static int read_architecture(const GElf_Ehdr *header, rkre_program *program, rkre_error *err)
{
    bool wide = header->e_ident[EI_CLASS] == ELFCLASS64;
    bool little = header->e_ident[EI_DATA] == ELFDATA2LSB;
    if (little && wide && header->e_machine == EM_X86_64)
        program->arch = RKRE_ARCH_X86_64;
    else if (little && wide && header->e_machine == EM_AARCH64)
        program->arch = RKRE_ARCH_AARCH64;
    else if (little && !wide && header->e_machine == EM_ARM &&
             !(header->e_flags & EF_ARM_ABI_FLOAT_SOFT))
        program->arch = RKRE_ARCH_ARMHF;
    else
        return rkre_fail(err,
                         "built for an unsupported architecture (%d-bit ELF machine %u%s); rkre "
                         "takes x86-64, aarch64 and armhf",
                         wide ? 64 : 32, header->e_machine,
                         header->e_machine == EM_ARM ? ", soft float" : "");
    return 0;
}

static void read_loader(Elf *elf, int fd, rkre_program *program)
{
    size_t count = 0;
    elf_getphdrnum(elf, &count);
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(elf, (int)i, &segment))
            return;
        if (segment.p_type == PT_INTERP && segment.p_filesz < sizeof program->loader &&
            pread(fd, program->loader, (size_t)segment.p_filesz, (off_t)segment.p_offset) < 0)
            return;
    }
}

static int read_elf(int fd, rkre_program *program, GElf_Ehdr *header, rkre_error *err)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    int result = elf && gelf_getehdr(elf, header) ? read_architecture(header, program, err)
                                                  : rkre_fail(err, "not an ELF file");
    if (result == 0)
        read_loader(elf, fd, program);
    elf_end(elf);
    return result;
}

static int check_program(int fd, const struct stat *status, rkre_program *program, rkre_error *err)
{
    GElf_Ehdr header;
    char start[2];
    if (access(program->path, X_OK) != 0)
        return rkre_fail(err, "not executable");
    if (pread(fd, start, sizeof start, 0) == sizeof start && memcmp(start, "#!", 2) == 0)
        return 0;
    if (read_elf(fd, program, &header, err) < 0)
        return -1;
    if (!*program->loader)
        return rkre_fail(err, "a static program or a library; rkre can only enter a program that "
                              "is linked dynamically");
    if (!strstr(program->loader, "/ld-linux"))
        return rkre_fail(err, "built for Android, musl or uClibc; rkre's preloads need glibc");
    if ((status->st_mode & S_ISUID && status->st_uid != geteuid()) ||
        (status->st_mode & S_ISGID && status->st_gid != getegid()))
        return rkre_fail(err, "a set-id program, which ignores preloads");
    return 0;
}

static int check_library(int fd, const struct stat *status, rkre_program *library, rkre_error *err)
{
    GElf_Ehdr header;
    (void)status;
    if (read_elf(fd, library, &header, err) < 0)
        return -1;
    return header.e_type == ET_DYN ? 0 : rkre_fail(err, "not a shared library");
}

static int inspect(const char *name, rkre_program *program,
                   int (*check)(int, const struct stat *, rkre_program *, rkre_error *),
                   rkre_error *err)
{
    struct stat status;
    int fd = open(program->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return rkre_fail_errno(err, "%s", name);
    int result = fstat(fd, &status) == 0 && S_ISREG(status.st_mode)
                     ? check(fd, &status, program, err)
                     : rkre_fail(err, "not a file");
    close(fd);
    return result < 0 ? rkre_fail_in(err, "%s", name) : rkre_guard_input(program->path, -1, err);
}

int rkre_program_find(const char *name, rkre_program *program, rkre_error *err)
{
    *program = (rkre_program){.arch = rkre_arch_native()};
    if (strchr(name, '/'))
        snprintf(program->path, sizeof program->path, "%s", name);
    else if (!rkre_program_search(name, program->path))
        return rkre_fail(err, "%s: no such program in PATH", name);
    return inspect(name, program, check_program, err);
}

int rkre_program_library(const char *path, rkre_program *library, rkre_error *err)
{
    *library = (rkre_program){0};
    if (!realpath(path, library->path))
        return rkre_fail_errno(err, "%s", path);
    return inspect(path, library, check_library, err);
}
