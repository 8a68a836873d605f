#include "shim/recorder/identity.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#include "core/abi.h"
#include "core/board.h"
#include "core/word.h"
#include "shim/common/next.h"
#include "shim/common/status.h"
#include "shim/recorder/settings.h"
#include "shim/recorder/system.h"

/* Made from the built-in dictionaries' soc.json, in their order. */
static const struct chip {
    const char *part, *name;
    uint32_t hw_version, cores;
} chips[] = {
#include "chips.inc"
};

enum {
    CHIP_COUNT = sizeof chips / sizeof *chips
};

static void set_chip(struct identity *identity, const struct chip *chip)
{
    identity->cores = chip->cores;
    identity->known_soc = true;
    strncpy(identity->chip, chip->name, sizeof identity->chip - 1);
}

/* A chip that has no dictionary keeps its name. */
static void set_part(struct identity *identity, const char *part)
{
    strncpy(identity->chip, part, sizeof identity->chip - 1);
    for (size_t i = 0; i < CHIP_COUNT; i++)
        if (strcmp(part, chips[i].part) == 0)
            set_chip(identity, &chips[i]);
}

/* The chip comes after the board. */
static void identify_board(int fd, struct identity *identity)
{
    struct stat64 node = {0};
    rkre_board board;
    rkre_fd_status(fd, &node);
    rkre_board_read(node.st_mode, node.st_rdev, &board);
    identity->on_board = !settings.virtual_device && rkre_board_is_real(&board);
    set_part(identity, settings.soc);
    for (const char *name = NULL;
         !*settings.soc && !identity->known_soc &&
         (name = rkre_property_next(&board.compatible, "rockchip,", name));)
        set_part(identity, name);
}

static bool ask(int fd, enum file_kind kind, uint32_t code, uint32_t *value)
{
    struct rkre_rknpu_action action = {.code = code};
    uint32_t request = kind == FILE_RKNPU
                           ? RKRE_IOWR('d', RKRE_DRM_COMMAND_BASE + RKRE_RKNPU_ACTION, action)
                           : RKRE_IOWR('r', RKRE_RKNPU_ACTION, action);
    if (sys_ioctl(fd, request, &action) < 0)
        return false;
    *value = action.value;
    return true;
}

static void identify_rknpu_chip(int fd, struct identity *identity)
{
    uint32_t hw_version = 0;
    bool answered = ask(fd, identity->kind, RKRE_ACTION_GET_HW_VERSION, &hw_version);
    identify_board(fd, identity);
    /* Several chips may answer 0. */
    if (!answered || !hw_version)
        return;
    for (size_t i = 0; i < CHIP_COUNT; i++) {
        if (chips[i].hw_version != hw_version)
            continue;
        if (strcmp(chips[i].name, identity->chip) != 0)
            set_chip(identity, &chips[i]);
        return;
    }
}

/* Every DRM driver has its own meaning for the same numbers. Only VERSION is safe to send. */
static void identify_drm(int fd, struct identity *identity)
{
    char name[16] = "", description[sizeof RKRE_RKOPNU] = "";
    struct rkre_drm_version version = {.name_length = sizeof name - 1,
                                       .name = name,
                                       .desc_length = sizeof description - 1,
                                       .desc = description};
    if (sys_ioctl(fd, RKRE_IOWR('d', RKRE_DRM_VERSION, version), &version) < 0)
        return;
    identity->version = (uint32_t)(version.major * 10000 + version.minor * 100 + version.patch);
    if (!strcmp(name, "rknpu")) {
        identity->kind = FILE_RKNPU;
        identity->rkopnu = !strcmp(description, RKRE_RKOPNU);
        identify_rknpu_chip(fd, identity);
    } else if (!strcmp(name, "rocket")) {
        identity->kind = FILE_ROCKET;
        identify_board(fd, identity);
        if (!*identity->chip)
            set_chip(identity, &chips[0]);
    }
}

static void identify_misc(int fd, struct identity *identity)
{
    if (!ask(fd, FILE_RKNPU_MISC, RKRE_ACTION_GET_DRV_VERSION, &identity->version))
        return;
    identity->kind = FILE_RKNPU_MISC;
    identify_rknpu_chip(fd, identity);
}

static bool is_misc_request(uint32_t request)
{
    return RKRE_IOC_TYPE(request) == 'r' && RKRE_IOC_DIRECTION(request) == 3 &&
           RKRE_IOC_NUMBER(request) <= RKRE_RKNPU_MEM_SYNC;
}

static bool is_heap_request(uint32_t request)
{
    return request == RKRE_HEAP_ALLOC || request == RKRE_RK_HEAP_ALLOC;
}

static bool is_dmabuf_request(uint32_t request)
{
    return request == RKRE_DMABUF_SYNC || request == RKRE_DMABUF_SYNC_PARTIAL;
}

bool identity_may_concern_us(uint32_t request)
{
    return RKRE_IOC_TYPE(request) == 'd' || is_misc_request(request) || is_heap_request(request) ||
           is_dmabuf_request(request);
}

void identity_of_file(int fd, uint32_t request, struct identity *identity)
{
    *identity = (struct identity){.kind = FILE_OTHER, .cores = 1};
    if (RKRE_IOC_TYPE(request) == 'd')
        identify_drm(fd, identity);
    else if (is_misc_request(request))
        identify_misc(fd, identity);
    else if (is_heap_request(request))
        identity->kind = FILE_HEAP;
    else if (is_dmabuf_request(request))
        identity->kind = FILE_DMABUF;
}

/* Where the chip's dictionary names none in a block that writes, any register there may. */
bool identity_may_be_output(const struct identity *device, uint16_t offset)
{
    static const struct {
        const char *chip;
        uint16_t offset;
    } outputs[] = {
#include "outputs.inc"
    };
    unsigned block = offset >> 12;
    bool unknown = block == RKRE_BLOCK_DPU || block == RKRE_BLOCK_PPU;
    for (size_t i = 0; i < sizeof outputs / sizeof *outputs; i++) {
        if (outputs[i].offset >> 12 != block || strcmp(outputs[i].chip, device->chip) != 0)
            continue;
        if (outputs[i].offset == offset)
            return true;
        unknown = false;
    }
    return unknown;
}

static const char *segment_start(const struct dl_phdr_info *object, const ElfW(Phdr) * segment)
{
    return (const char *)(object->dlpi_addr + segment->p_vaddr);
}

static void find_build_id(const char *notes, size_t size, struct runtime *runtime)
{
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
        ElfW(Nhdr) note;
        memcpy(&note, notes + at, sizeof note);
        size_t body = at + sizeof note + ((note.n_namesz + 3) & ~3U);
        at = body + ((note.n_descsz + 3) & ~3U);
        if (note.n_type != NT_GNU_BUILD_ID || note.n_descsz > sizeof runtime->build_id || at > size)
            continue;
        memcpy(runtime->build_id, notes + body, note.n_descsz);
        runtime->build_id_size = note.n_descsz;
    }
}

/* The text that the runtime logs when it starts: "librknnrt version: 1.6.0 (…)". */
static void find_version(const char *start, size_t size, struct runtime *runtime)
{
    static const char *const marks[] = {"librknnrt version: ", "librknnmrt version: "};
    for (size_t i = 0; i < sizeof marks / sizeof *marks && !*runtime->version; i++) {
        const char *at = memmem(start, size, marks[i], strlen(marks[i]));
        if (!at)
            continue;
        at += strlen(marks[i]);
        for (size_t n = 0; n < sizeof runtime->version - 1 && at<start + size && * at> ' '; n++)
            runtime->version[n] = *at++;
    }
}

/* Users rename libraries, so the name that it was built with counts first. */
static const char *object_name(const struct dl_phdr_info *object)
{
    uintptr_t strings = 0, name = 0;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entry = (const void *)segment_start(object, &object->dlpi_phdr[i]);
        for (; entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == DT_STRTAB)
                strings = entry->d_un.d_ptr;
            if (entry->d_tag == DT_SONAME)
                name = entry->d_un.d_val;
        }
    }
    /* glibc relocates the entry in place, where it can write to it. */
    if (strings && name)
        return (const char *)(strings < object->dlpi_addr ? object->dlpi_addr : 0) + strings + name;
    const char *slash = strrchr(object->dlpi_name, '/');
    return slash ? slash + 1 : object->dlpi_name;
}

static int visit_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    const char *name = object_name(object);
    if (strncmp(name, "librknn", 7) != 0 && strncmp(name, "librkllm", 8) != 0)
        return 0;
    struct runtime *runtime = context;
    *runtime = (struct runtime){0};
    strncpy(runtime->library, name, sizeof runtime->library - 1);
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE)
            find_build_id(segment_start(object, segment), segment->p_memsz, runtime);
        else if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R)
            find_version(segment_start(object, segment), segment->p_filesz, runtime);
    }
    return *runtime->version != 0;
}

bool identity_of_runtime(struct runtime *runtime)
{
    *runtime = (struct runtime){0};
    dl_iterate_phdr(visit_object, runtime);
    return *runtime->library != 0;
}
