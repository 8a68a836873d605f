/* Runs a program on a real arm64 kernel and driver under qemu-system-aarch64, with the software NPU
 * behind the registers (docs/drivers.md). */
#ifndef RKRE_VM_VM_H
#define RKRE_VM_VM_H

#include <stdio.h>

#include "core/writer.h"
#include "decode/filter.h"
#include "npu/driver.h"

/* Lists end with NULL. */
typedef struct rkre_vm_options {
    const char *const *argv;
    const char *const *sysroots; /* laid over the host's files, in order */
    const char *const *shares;   /* folders to write to, besides the working one */
    const char *const *overlays; /* for the device tree */
    const char *append;          /* to the kernel's command line, or NULL */
    uint32_t cpus, memory_gib;
    uint32_t timeout_s;    /* 0 for none */
    uint32_t kick_ms;      /* how long each kick takes */
    uint32_t slowness;     /* of the machine's clock; a power of two */
    rkre_number_set hangs; /* kicks that never end; an empty set is none */
    /* The driver whose device tree it gets, `no_iommu`, the model's options, and who is told. */
    rkre_vdriver_options npu;
    rkre_writer *capture; /* or NULL */
    FILE *console;        /* or NULL; open to append, and emptied at the first line */
} rkre_vm_options;

/* A kernel, and the modules to load, each after those that it needs. */
typedef struct rkre_kernel rkre_kernel;

/* With no `folder`, the kernel's other modules are looked for near the image and the `modules`. */
rkre_kernel *rkre_kernel_open(const char *image, const char *const *modules, const char *folder,
                              rkre_error *err);
void rkre_kernel_free(rkre_kernel *kernel);
/* The driver whose device tree the user's modules match; rocket when there are none. */
rkre_driver rkre_kernel_driver(const rkre_kernel *kernel);

/* What the registers cannot tell of a job, as RKRE_UNKNOWN_* bits. */
uint32_t rkre_vm_unknown(rkre_driver driver);

/* Returns the program's status. When the machine fails instead, -1, and `last_lines` gets the end
 * of the kernel's log. */
int rkre_vm_run(rkre_kernel *kernel, const rkre_dict *dict, const rkre_vm_options *options,
                rkre_text *last_lines, rkre_error *err);

#endif
