/* The parts of the machine: QEMU's "virt" board, whose memory is a file that we share. The
 * registers of the NPU, its IOMMUs and a reset controller are pages of it that Linux leaves alone.
 */
#ifndef RKRE_VM_MACHINE_H
#define RKRE_VM_MACHINE_H

#include <limits.h>
#include <sys/types.h>

#include "core/map.h"
#include "npu/chain.h"
#include "vm/vm.h"

#define RKRE_VM_RAM UINT32_C(0x40000000)
#define RKRE_VM_REGISTERS UINT32_C(0xf0000000) /* from here to 4 GiB */
#define RKRE_VM_RESETS RKRE_VM_REGISTERS       /* a word for each core */

enum {
    RKRE_VM_MMU_OFFSET = 0xa000, /* from a core's registers */
    /* Shared interrupts that can be raised by a write: one for each core, then for each IOMMU. */
    RKRE_VM_CORE_IRQ = 48,
    RKRE_VM_MMU_IRQ = RKRE_VM_CORE_IRQ + RKRE_MAX_CORES,
    RKRE_VM_MAX_SHARES = 16,
    RKRE_VM_VIRTIO_SLOTS = RKRE_VM_MAX_SHARES + 2,
};

/* The chip's own address, if that lies among our registers. */
static inline uint32_t rkre_vm_core_address(const rkre_soc *soc, uint32_t core)
{
    return RKRE_VM_REGISTERS | soc->core_addresses[core];
}

/* kernel.c */
typedef struct rkre_module {
    char *path;
    rkre_text bytes;            /* not compressed */
    const char *name, *depends; /* within `bytes` */
    bool placed;
} rkre_module;

struct rkre_kernel {
    rkre_text image; /* not compressed */
    char release[128];
    char folder[PATH_MAX]; /* of its modules; "" when there is none */
    char **files;          /* the modules in there */
    size_t file_count, file_capacity;
    rkre_module **known, **order;
    size_t known_count, known_capacity, order_count, order_capacity;
    size_t given_count; /* the first of `known` are the user's */
};

/* Puts a module in `order`, unless there is none of that name: it may be built in. */
int rkre_kernel_want(rkre_kernel *kernel, const char *name, rkre_error *err);
int rkre_kernel_want_given(rkre_kernel *kernel, rkre_error *err);
/* Module names are the same with - and with _. */
bool rkre_module_is_named(const char *name, const char *text, size_t length);

/* The folders that the machine can write to, none inside another. */
typedef struct rkre_vm_shares {
    char working[PATH_MAX], paths[RKRE_VM_MAX_SHARES][PATH_MAX];
    size_t count;
} rkre_vm_shares;

/* initrd.c */
int rkre_vm_find_shares(const rkre_vm_options *options, rkre_vm_shares *shares, rkre_error *err);
int rkre_vm_write_initrd(int fd, rkre_kernel *kernel, const rkre_vm_options *options,
                         const rkre_vm_shares *shares, rkre_error *err);

/* tree.c */
int rkre_vm_write_tree(int fd, const rkre_soc *soc, const rkre_vm_options *options,
                       rkre_error *err);

/* qemu.c */
typedef enum rkre_qemu_fd {
    RKRE_QEMU_MEMORY,
    RKRE_QEMU_KERNEL,
    RKRE_QEMU_INITRD,
    RKRE_QEMU_TREE,
    RKRE_QEMU_ERRORS,
    RKRE_QEMU_CONSOLE, /* from here on, sockets */
    RKRE_QEMU_PORT,
    RKRE_QEMU_MONITOR,
    RKRE_QEMU_TEST,
    RKRE_QEMU_FD_COUNT,
} rkre_qemu_fd;

typedef struct rkre_qemu {
    pid_t process;
    int fds[RKRE_QEMU_FD_COUNT], theirs[RKRE_QEMU_FD_COUNT];
    uint8_t *memory;
    uint64_t memory_size;
    uint64_t deadline_ns; /* 0 for none */
    rkre_text console;    /* read, and not yet taken */
} rkre_qemu;

/* Makes the memory and the empty files. Call rkre_qemu_free whatever the result. */
int rkre_qemu_prepare(rkre_qemu *qemu, const rkre_vm_options *options, rkre_error *err);
int rkre_qemu_start(rkre_qemu *qemu, const rkre_vm_options *options, const rkre_vm_shares *shares,
                    rkre_error *err);
void rkre_qemu_free(rkre_qemu *qemu);
/* Adds what has come to `console`. False once QEMU is gone. */
bool rkre_qemu_read_console(rkre_qemu *qemu);
bool rkre_qemu_is_overdue(const rkre_qemu *qemu);
/* The machine's clock stands still while it is paused. These do nothing once QEMU is gone. */
void rkre_qemu_pause(rkre_qemu *qemu);
void rkre_qemu_resume(rkre_qemu *qemu);
void rkre_qemu_interrupt(rkre_qemu *qemu, uint32_t line);

/* iommu.c: memory as one core sees it. */
typedef struct rkre_vm_space {
    const rkre_qemu *qemu;
    uint32_t directory;                /* MMU_DTE_ADDR; 0 when addresses are physical */
    struct rkre_vm_observer *observer; /* told of each page that is used; may be NULL */
    bool faulted, fault_writes;
    uint32_t fault_address;
} rkre_vm_space;

rkre_bus rkre_vm_bus(rkre_vm_space *space);
/* The bytes that are mapped from `address` on, however their pages are scattered. */
uint64_t rkre_vm_room(void *space, uint64_t address);
/* The page at `address`, or NULL. */
uint8_t *rkre_vm_page(const rkre_vm_space *space, uint64_t address, bool write);
/* The first run of mapped pages from `address` on. Its size is 0 when there is none. */
rkre_extent rkre_vm_mapped(const rkre_vm_space *space, uint64_t address);

/* observe.c: the kicks, as the events of a capture. */
typedef struct rkre_vm_observer rkre_vm_observer;

typedef struct rkre_vm_kick {
    rkre_kick kick;
    rkre_chain chain;
    uint32_t int_mask;
} rkre_vm_kick;

rkre_vm_observer *rkre_vm_observer_create(const rkre_soc *soc, const rkre_vm_options *options,
                                          rkre_error *err);
/* Gives the first failure to keep an event. */
int rkre_vm_observer_finish(rkre_vm_observer *observer, rkre_error *err);
/* Before the NPU reads or writes the page. */
void rkre_vm_observe_page(rkre_vm_observer *observer, uint32_t address, const uint8_t *page,
                          bool write);
/* Once cores that ran together have ended. */
void rkre_vm_observe_kicks(rkre_vm_observer *observer, const rkre_vm_space *space,
                           const rkre_vm_kick *const *kicks, size_t count, rkre_done done);

/* npu.c */
typedef struct rkre_vm_npu rkre_vm_npu;

/* Sets the registers to what they hold at power-on. */
rkre_vm_npu *rkre_vm_npu_create(rkre_qemu *qemu, const rkre_dict *dict,
                                const rkre_vm_options *options, rkre_error *err);
int rkre_vm_npu_finish(rkre_vm_npu *npu, rkre_error *err);
/* Answers what the drivers wrote. Gives the nanoseconds after which to call it again. */
long rkre_vm_npu_poll(rkre_vm_npu *npu);

#endif
