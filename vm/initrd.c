/* The initramfs: rkre-init, the modules, and the plan that it follows (core/init_wire.h). */
#include <archive.h>
#include <archive_entry.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/file.h"
#include "core/init_wire.h"
#include "core/launch.h"
#include "core/members.h"
#include "core/util.h"
#include "core/wire.h"
#include "vm/machine.h"

enum {
    MAX_INIT_BYTES = 1 << 24
};

static bool is_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]);
}

static int find_folder(const char *given, char path[PATH_MAX], rkre_error *err)
{
    char inside[PATH_MAX];
    snprintf(inside, sizeof inside, "%s/.", given);
    return realpath(inside, path) ? 0 : rkre_fail_errno(err, "%s", given);
}

static int add_share(rkre_vm_shares *shares, const char *given, rkre_error *err)
{
    static const char *const kept[] = {"/dev", "/proc", "/sys", RKRE_INIT_HOST};
    char path[PATH_MAX];
    if (find_folder(given, path, err) < 0)
        return -1;
    for (size_t i = 0; i < RKRE_COUNT(kept); i++)
        if (!path[1] || is_within(path, kept[i]))
            return rkre_fail(err, "%s cannot be shared: the machine has a %s of its own", path,
                             path[1] ? kept[i] : path);
    for (size_t i = shares->count; i-- > 0;) {
        if (is_within(path, shares->paths[i]))
            return 0;
        if (is_within(shares->paths[i], path))
            memmove(shares->paths[i], shares->paths[--shares->count], PATH_MAX);
    }
    if (shares->count == RKRE_VM_MAX_SHARES)
        return rkre_fail(err, "more than %d folders to share", RKRE_VM_MAX_SHARES);
    memcpy(shares->paths[shares->count++], path, PATH_MAX);
    return 0;
}

int rkre_vm_find_shares(const rkre_vm_options *options, rkre_vm_shares *shares, rkre_error *err)
{
    if (find_folder(".", shares->working, err) < 0 || add_share(shares, ".", err) < 0)
        return rkre_fail_in(err, "the working folder");
    for (const char *const *folder = options->shares; *folder; folder++)
        if (add_share(shares, *folder, err) < 0)
            return -1;
    return 0;
}

static void step(rkre_text *plan, char letter, const char *first, const char *second)
{
    rkre_text_printf(plan, "%c%s%c%s%c", letter, first, 0, second, 0);
}

/* As modprobe does, takes NAME.PARAMETER=VALUE from the kernel's command line. */
static void plan_module(rkre_text *plan, const rkre_module *module, const char *line)
{
    rkre_text_printf(plan, "%c/modules/%s%c", RKRE_STEP_MODULE, module->name, 0);
    for (size_t length; line && *line; line += length + strspn(line + length, " ")) {
        size_t name = strcspn(line, ". ");
        length = strcspn(line, " ");
        if (name < length && rkre_module_is_named(module->name, line, name))
            rkre_text_printf(plan, "%.*s ", (int)(length - name - 1), line + name + 1);
    }
    rkre_text_add(plan, "", 1);
}

static int plan_modules(rkre_text *plan, rkre_kernel *kernel, const rkre_vm_options *options,
                        rkre_error *err)
{
    static const char *const ours[] = {"virtio_mmio", "virtio_console", "9pnet_virtio", "9p",
                                       "fixed"};
    for (size_t i = 0; i < RKRE_COUNT(ours); i++)
        if (rkre_kernel_want(kernel, ours[i], err) < 0)
            return -1;
    const char *driver = rkre_driver_names[options->npu.driver];
    if (kernel->given_count ? rkre_kernel_want_given(kernel, err) < 0
                            : rkre_kernel_want(kernel, driver, err) < 0)
        return -1;
    for (size_t i = 0; i < kernel->order_count; i++)
        plan_module(plan, kernel->order[i], options->append);
    return 0;
}

/* The C libraries that Debian's cross compilers bring, where an ARM machine has them. */
static void plan_cross_libraries(rkre_text *plan)
{
    static const char *const systems[][2] = {
        {"aarch64-linux-gnu", "ld-linux-aarch64.so.1"},
        {"arm-linux-gnueabihf", "ld-linux-armhf.so.3"},
    };
    for (size_t i = 0; i < RKRE_COUNT(systems); i++) {
        char source[128], place[128];
        snprintf(source, sizeof source, "/usr/%s/lib/%s", systems[i][0], systems[i][1]);
        snprintf(place, sizeof place, "/lib/%s", systems[i][1]);
        if (access(source, R_OK) != 0 || access(place, R_OK) == 0)
            continue;
        step(plan, RKRE_STEP_LAYER, place, source);
        *strrchr(source, '/') = '\0';
        snprintf(place, sizeof place, "/lib/%s", systems[i][0]);
        step(plan, RKRE_STEP_LAYER, place, source);
    }
}

static int plan_files(rkre_text *plan, const rkre_vm_options *options, const rkre_vm_shares *shares,
                      rkre_error *err)
{
    step(plan, RKRE_STEP_CONNECT, "", "");
    if (rkre_arch_native() != RKRE_ARCH_AARCH64) {
        step(plan, RKRE_STEP_EMPTY, "/usr/bin", "");
        step(plan, RKRE_STEP_EMPTY, "/usr/sbin", "");
    }
    plan_cross_libraries(plan);
    for (const char *const *sysroot = options->sysroots; *sysroot; sysroot++) {
        char path[PATH_MAX];
        if (find_folder(*sysroot, path, err) < 0)
            return -1;
        step(plan, RKRE_STEP_LAYER, "/", path);
    }
    for (size_t i = 0; i < shares->count; i++)
        rkre_text_printf(plan, "%c%s%cshare%zu%c", RKRE_STEP_SHARE, shares->paths[i], 0, i, 0);
    return 0;
}

static void plan_program(rkre_text *plan, const rkre_vm_options *options,
                         const rkre_vm_shares *shares)
{
    static const char *const left_out[] = {"LD_PRELOAD=", "TMPDIR=", RKRE_WIRE_ROOT_VARIABLE,
                                           RKRE_WIRE_START_VARIABLE};
    for (char **entry = environ; *entry; entry++) {
        const char *value = strchr(*entry, '=');
        for (size_t i = 0; i < RKRE_COUNT(left_out); i++)
            if (strncmp(*entry, left_out[i], strlen(left_out[i])) == 0)
                value = NULL;
        if (value)
            rkre_text_printf(plan, "%c%.*s%c%s%c", RKRE_STEP_VARIABLE, (int)(value - *entry),
                             *entry, 0, value + 1, 0);
    }
    const char *path = getenv("PATH");
    rkre_text_printf(plan, "%cPATH%c/usr/bin:/bin:/usr/sbin:/sbin%s%s%c", RKRE_STEP_VARIABLE, 0,
                     path ? ":" : "", path ? path : "", 0);
    step(plan, RKRE_STEP_VARIABLE, "RKRE_VIRTUAL", "1");
    for (const char *const *word = options->argv; *word; word++)
        step(plan, RKRE_STEP_ARGUMENT, *word, "");
    step(plan, RKRE_STEP_RUN, shares->working, "");
}

/* With no `bytes`, a folder. */
static bool add_file(struct archive *out, const char *name, const rkre_text *bytes)
{
    struct archive_entry *entry = archive_entry_new();
    if (!entry)
        return false;
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, (bytes ? AE_IFREG : AE_IFDIR) | 0755);
    archive_entry_set_size(entry, bytes ? (la_int64_t)bytes->length : 0);
    archive_entry_set_nlink(entry, 1);
    bool written =
        archive_write_header(out, entry) == ARCHIVE_OK &&
        (!bytes || archive_write_data(out, bytes->bytes, bytes->length) == (ssize_t)bytes->length);
    archive_entry_free(entry);
    return written;
}

static int write_archive(int fd, const rkre_kernel *kernel, const rkre_text *init,
                         const rkre_text *plan, rkre_error *err)
{
    struct archive *out = archive_write_new();
    bool written = out && archive_write_set_format_cpio_newc(out) == ARCHIVE_OK &&
                   archive_write_open_fd(out, fd) == ARCHIVE_OK && add_file(out, "init", init) &&
                   add_file(out, &RKRE_INIT_PLAN[1], plan) && add_file(out, "modules", NULL);
    for (size_t i = 0; written && i < kernel->order_count; i++) {
        char name[128];
        snprintf(name, sizeof name, "modules/%s", kernel->order[i]->name);
        written = add_file(out, name, &kernel->order[i]->bytes);
    }
    written = written && archive_write_close(out) == ARCHIVE_OK;
    archive_write_free(out);
    return written && !plan->failed ? 0 : rkre_fail_memory(err);
}

int rkre_vm_write_initrd(int fd, rkre_kernel *kernel, const rkre_vm_options *options,
                         const rkre_vm_shares *shares, rkre_error *err)
{
    char path[PATH_MAX];
    rkre_text init = {0}, plan = {0};
    int result = -1;
    if (rkre_launch_guest_file(RKRE_ARCH_AARCH64, "rkre-init", path, err) == 0 &&
        rkre_file_read(path, MAX_INIT_BYTES, &init, err) == 0 &&
        plan_modules(&plan, kernel, options, err) == 0 &&
        plan_files(&plan, options, shares, err) == 0) {
        plan_program(&plan, options, shares);
        result = write_archive(fd, kernel, &init, &plan, err);
    }
    rkre_text_free(&init);
    rkre_text_free(&plan);
    return result;
}
