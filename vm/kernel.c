/* The kernel's image, and its modules in an order that loads. */
#include <archive.h>
#include <fts.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/guard.h"
#include "core/util.h"
#include "vm/machine.h"

enum {
    MAX_FILE_BYTES = 1 << 30,
    IMAGE_MAGIC_OFFSET = 0x38,
};

static int read_unpacked(const char *path, rkre_text *bytes, rkre_error *err)
{
    if (access(path, R_OK) != 0)
        return rkre_fail_errno(err, "%s", path);
    if (rkre_guard_input(path, -1, err) < 0)
        return -1;
    struct archive *file = archive_read_new();
    struct archive_entry *entry;
    char block[1 << 16];
    archive_read_support_filter_all(file);
    archive_read_support_format_raw(file);
    archive_read_support_format_empty(file);
    ssize_t count = archive_read_open_filename(file, path, sizeof block);
    if (count == ARCHIVE_OK && (count = archive_read_next_header(file, &entry)) == ARCHIVE_OK)
        while (bytes->length < MAX_FILE_BYTES &&
               (count = archive_read_data(file, block, sizeof block)) > 0)
            rkre_text_add(bytes, block, (size_t)count);
    const char *cause = archive_error_string(file);
    int result = count < 0 ? rkre_fail(err, "%s: %s", path, cause ? cause : "it is cut short") : 0;
    archive_read_free(file);
    if (bytes->length >= MAX_FILE_BYTES)
        return rkre_fail(err, "%s: more than %d bytes", path, MAX_FILE_BYTES);
    return bytes->failed ? rkre_fail_memory(err) : result;
}

static int read_image(rkre_kernel *kernel, const char *path, rkre_error *err)
{
    static const char magic[] = "ARM\x64", banner[] = "Linux version ";
    const rkre_text *image = &kernel->image;
    if (read_unpacked(path, &kernel->image, err) < 0)
        return -1;
    const char *at = image->bytes, *end = at + image->length;
    if (image->length < IMAGE_MAGIC_OFFSET + sizeof magic ||
        memcmp(at + IMAGE_MAGIC_OFFSET, magic, strlen(magic)) != 0)
        return rkre_fail(err, "%s: not an arm64 kernel image; give arch/arm64/boot/Image", path);
    while (!*kernel->release && (at = memmem(at, (size_t)(end - at), banner, strlen(banner)))) {
        at += strlen(banner);
        if (*at >= '0' && *at <= '9')
            snprintf(kernel->release, sizeof kernel->release, "%.*s", (int)strcspn(at, " "), at);
    }
    return *kernel->release ? 0 : rkre_fail(err, "%s: the image is cut short", path);
}

/* The value of `key` in the .modinfo section, or NULL. */
static const char *module_info(const rkre_text *bytes, const char *key)
{
    const char *value = NULL;
    size_t names;
    GElf_Ehdr file;
    GElf_Shdr header;
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(bytes->bytes, bytes->length);
    bool is_ours = elf && gelf_getehdr(elf, &file) && file.e_machine == EM_AARCH64 &&
                   elf_getshdrstrndx(elf, &names) == 0;
    for (Elf_Scn *section = NULL; is_ours && (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (!name || strcmp(name, ".modinfo") != 0 || header.sh_offset > bytes->length ||
            header.sh_size > bytes->length - header.sh_offset)
            continue;
        const char *at = bytes->bytes + header.sh_offset, *end = at + header.sh_size;
        for (; at < end && !value; at += strlen(at) + 1)
            if (strncmp(at, key, strlen(key)) == 0)
                value = at + strlen(key);
    }
    elf_end(elf);
    return value;
}

static rkre_module *read_module(rkre_kernel *kernel, const char *path, rkre_error *err)
{
    rkre_module *module = calloc(1, sizeof *module), **slot = NULL;
    if (!module ||
        !(slot = RKRE_PUSH(kernel->known, kernel->known_count, kernel->known_capacity))) {
        free(module);
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    *slot = module;
    module->name = "";
    if (!(module->path = strdup(path)) || read_unpacked(path, &module->bytes, err) < 0)
        return NULL;
    const char *name = module_info(&module->bytes, "name=");
    const char *version = module_info(&module->bytes, "vermagic=");
    module->depends = module_info(&module->bytes, "depends=");
    if (!name || !version) {
        rkre_error_set(err, "%s: not a module of an arm64 kernel", path);
        return NULL;
    }
    module->name = name;
    /* With symbol versions, the kernel checks those in place of the release. */
    size_t length = strcspn(version, " ");
    if (strstr(version, " modversions") ||
        (length == strlen(kernel->release) && memcmp(version, kernel->release, length) == 0))
        return module;
    rkre_error_set(err, "%s: built for Linux %.*s, and the kernel is %s", path, (int)length,
                   version, kernel->release);
    return NULL;
}

static bool try_folder(rkre_kernel *kernel, const char *folder, const char *below)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s%s%s/modules.order", folder, below,
             *below ? kernel->release : "");
    if (access(path, F_OK) != 0)
        return false;
    *strrchr(path, '/') = '\0';
    return realpath(path, kernel->folder);
}

/* Upwards from a file: an installed or unpacked kernel's folder, or the tree that it was built in.
 */
static bool find_folder(rkre_kernel *kernel, const char *file, bool is_image)
{
    char path[PATH_MAX];
    for (char *slash = realpath(file, path); slash && (slash = strrchr(path, '/'));) {
        *slash = '\0';
        if ((is_image && try_folder(kernel, path, "")) || try_folder(kernel, path, "/") ||
            try_folder(kernel, path, "/lib/modules/") ||
            try_folder(kernel, path, "/usr/lib/modules/"))
            return true;
    }
    return false;
}

static int list_folder(rkre_kernel *kernel, rkre_error *err)
{
    FTS *walk =
        fts_open((char *[]){kernel->folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    int result = walk ? 0 : rkre_fail_errno(err, "%s", kernel->folder);
    for (const FTSENT *entry; result == 0 && (entry = fts_read(walk));) {
        const char *ending = strstr(entry->fts_name, ".ko");
        if (!ending || *entry->fts_name == '.' || (ending[3] && ending[3] != '.'))
            continue;
        char **file = RKRE_PUSH(kernel->files, kernel->file_count, kernel->file_capacity);
        if (!file || !(*file = strdup(entry->fts_path)))
            result = rkre_fail_memory(err);
    }
    if (walk)
        fts_close(walk);
    return result;
}

static int open_kernel(rkre_kernel *kernel, const char *image, const char *const *modules,
                       const char *folder, rkre_error *err)
{
    if (read_image(kernel, image, err) < 0)
        return -1;
    if (folder && !realpath(folder, kernel->folder))
        return rkre_fail_errno(err, "%s", folder);
    bool found = folder || find_folder(kernel, image, true);
    for (; modules[kernel->given_count]; kernel->given_count++) {
        if (!read_module(kernel, modules[kernel->given_count], err))
            return -1;
        found = found || find_folder(kernel, modules[kernel->given_count], false);
    }
    return found ? list_folder(kernel, err) : 0;
}

rkre_kernel *rkre_kernel_open(const char *image, const char *const *modules, const char *folder,
                              rkre_error *err)
{
    rkre_kernel *kernel = calloc(1, sizeof *kernel);
    if (kernel && open_kernel(kernel, image, modules, folder, err) == 0)
        return kernel;
    if (!kernel)
        rkre_error_set(err, "out of memory");
    rkre_kernel_free(kernel);
    return NULL;
}

void rkre_kernel_free(rkre_kernel *kernel)
{
    if (!kernel)
        return;
    for (size_t i = 0; i < kernel->known_count; i++) {
        free(kernel->known[i]->path);
        rkre_text_free(&kernel->known[i]->bytes);
        free(kernel->known[i]);
    }
    for (size_t i = 0; i < kernel->file_count; i++)
        free(kernel->files[i]);
    free(kernel->files);
    free(kernel->known);
    free(kernel->order);
    rkre_text_free(&kernel->image);
    free(kernel);
}

rkre_driver rkre_kernel_driver(const rkre_kernel *kernel)
{
    static const char compatible[] = "rockchip,rk3588-rknpu";
    for (size_t i = 0; i < kernel->given_count; i++) {
        const rkre_text *bytes = &kernel->known[i]->bytes;
        if (memmem(bytes->bytes, bytes->length, compatible, sizeof compatible))
            return RKRE_DRIVER_RKNPU;
    }
    return RKRE_DRIVER_ROCKET;
}

bool rkre_module_is_named(const char *name, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!name[i] || (name[i] != text[i] && !(strchr("-_", name[i]) && strchr("-_", text[i]))))
            return false;
    return !name[length] || name[length] == '.';
}

/* Leaves `module` NULL when there is none. */
static int find_module(rkre_kernel *kernel, const char *name, size_t length, rkre_module **module,
                       rkre_error *err)
{
    *module = NULL;
    for (size_t i = 0; i < kernel->known_count && !*module; i++)
        if (rkre_module_is_named(kernel->known[i]->name, name, length))
            *module = kernel->known[i];
    for (size_t i = 0; i < kernel->file_count && !*module; i++)
        if (rkre_module_is_named(strrchr(kernel->files[i], '/') + 1, name, length) &&
            !(*module = read_module(kernel, kernel->files[i], err)))
            return -1;
    return 0;
}

static int place(rkre_kernel *kernel, rkre_module *module, rkre_error *err)
{
    if (!module || module->placed)
        return 0;
    module->placed = true;
    for (const char *name = module->depends; name && *name;) {
        size_t length = strcspn(name, ",");
        rkre_module *needed;
        if (find_module(kernel, name, length, &needed, err) < 0 || place(kernel, needed, err) < 0)
            return -1;
        if (!needed)
            return rkre_fail(err,
                             "%s needs the module %.*s; give it with --module, or the kernel's "
                             "lib/modules/%s with --modules",
                             module->path, (int)length, name, kernel->release);
        name += length + (name[length] == ',');
    }
    rkre_module **slot = RKRE_PUSH(kernel->order, kernel->order_count, kernel->order_capacity);
    if (!slot)
        return rkre_fail_memory(err);
    *slot = module;
    return 0;
}

int rkre_kernel_want(rkre_kernel *kernel, const char *name, rkre_error *err)
{
    rkre_module *module;
    return find_module(kernel, name, strlen(name), &module, err) < 0 ? -1
                                                                     : place(kernel, module, err);
}

int rkre_kernel_want_given(rkre_kernel *kernel, rkre_error *err)
{
    for (size_t i = 0; i < kernel->given_count; i++)
        if (place(kernel, kernel->known[i], err) < 0)
            return -1;
    return 0;
}
