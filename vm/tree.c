/* The device tree: what is needed of QEMU's board, and the NPU as the chosen driver expects it. */
#include <libfdt.h>
#include <stdlib.h>

#include "core/file.h"
#include "core/util.h"
#include "vm/machine.h"

enum {
    TREE_BYTES = 1 << 20,
    GIC = 0x08000000,
    GIC_CPU = 0x08010000,
    UART = 0x09000000,
    UART_IRQ = 1,
    VIRTIO = 0x0a000000,
    VIRTIO_SIZE = 0x200,
    VIRTIO_IRQ = 16,
    MMU_SIZE = 0x100,
    CLOCK_HZ = 1000000000,
    TIMER_HZ = 62500000, /* of QEMU's Cortex-A72 */
    NPU_MICROVOLTS = 800000,
    /* The cells of an interrupt. */
    SHARED = 0,
    PRIVATE = 1,
    EDGE = 1,
    LEVEL = 4,
};

enum {
    HANDLE_GIC = 1,
    HANDLE_CLOCK,
    HANDLE_RESETS,
    HANDLE_SUPPLY,
    HANDLE_POINTS,
    HANDLE_MMU, /* and on, for each core */
};

typedef struct cells {
    fdt32_t items[32];
    size_t count;
} cells;

/* The sequence cannot run out of room, and fdt_finish tells of any other failure. */
#define VALUES(...)                                                                                \
    (const uint32_t[]){__VA_ARGS__}, sizeof((const uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t)
#define ADD(list, ...) add_cells(list, VALUES(__VA_ARGS__))
#define CELLS(tree, name, ...) put_values(tree, name, VALUES(__VA_ARGS__))
#define STRINGS(tree, name, text) fdt_property(tree, name, text, sizeof(text))

static void add_cells(cells *list, const uint32_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        list->items[list->count++] = cpu_to_fdt32(values[i]);
}

static void put_cells(void *tree, const char *name, const cells *list)
{
    fdt_property(tree, name, list->items, (int)(list->count * sizeof *list->items));
}

static void put_values(void *tree, const char *name, const uint32_t *values, size_t count)
{
    cells list = {.count = 0};
    add_cells(&list, values, count);
    put_cells(tree, name, &list);
}

static void put_flag(void *tree, const char *name)
{
    fdt_property(tree, name, "", 0);
}

static void begin_at(void *tree, const char *name, uint32_t address)
{
    char full[48];
    snprintf(full, sizeof full, "%s@%x", name, address);
    fdt_begin_node(tree, full);
}

static void add_processors(void *tree, uint32_t count, uint32_t slowness)
{
    fdt_begin_node(tree, "cpus");
    CELLS(tree, "#address-cells", 1);
    CELLS(tree, "#size-cells", 0);
    for (uint32_t cpu = 0; cpu < count; cpu++) {
        begin_at(tree, "cpu", cpu);
        STRINGS(tree, "device_type", "cpu");
        STRINGS(tree, "compatible", "arm,cortex-a72");
        STRINGS(tree, "enable-method", "psci");
        CELLS(tree, "reg", cpu);
        fdt_end_node(tree);
    }
    fdt_end_node(tree);

    uint32_t flags = ((1U << count) - 1) << 8 | LEVEL;
    fdt_begin_node(tree, "timer");
    STRINGS(tree, "compatible", "arm,armv8-timer");
    CELLS(tree, "interrupts", PRIVATE, 13, flags, PRIVATE, 14, flags, PRIVATE, 11, flags, PRIVATE,
          10, flags);
    put_flag(tree, "always-on");
    /* A kernel that takes the timer for faster than it is sees less time pass. */
    if (slowness > 1)
        CELLS(tree, "clock-frequency", TIMER_HZ * slowness);
    fdt_end_node(tree);

    begin_at(tree, "interrupt-controller", GIC);
    STRINGS(tree, "compatible", "arm,cortex-a15-gic");
    CELLS(tree, "reg", 0, GIC, 0, 0x10000, 0, GIC_CPU, 0, 0x10000);
    put_flag(tree, "interrupt-controller");
    CELLS(tree, "#interrupt-cells", 3);
    CELLS(tree, "phandle", HANDLE_GIC);
    fdt_end_node(tree);
}

/* QEMU adds the memory, the firmware's calls and the command line. */
static void add_board(void *tree)
{
    fdt_begin_node(tree, "clock");
    STRINGS(tree, "compatible", "fixed-clock");
    CELLS(tree, "#clock-cells", 0);
    CELLS(tree, "clock-frequency", CLOCK_HZ);
    CELLS(tree, "phandle", HANDLE_CLOCK);
    fdt_end_node(tree);

    begin_at(tree, "serial", UART);
    STRINGS(tree, "compatible", "arm,pl011\0arm,primecell");
    CELLS(tree, "reg", 0, UART, 0, RKRE_PAGE);
    CELLS(tree, "interrupts", SHARED, UART_IRQ, LEVEL);
    CELLS(tree, "clocks", HANDLE_CLOCK, HANDLE_CLOCK);
    STRINGS(tree, "clock-names", "uartclk\0apb_pclk");
    fdt_end_node(tree);

    for (uint32_t slot = 0; slot < RKRE_VM_VIRTIO_SLOTS; slot++) {
        begin_at(tree, "virtio", VIRTIO + slot * VIRTIO_SIZE);
        STRINGS(tree, "compatible", "virtio,mmio");
        CELLS(tree, "reg", 0, VIRTIO + slot * VIRTIO_SIZE, 0, VIRTIO_SIZE);
        CELLS(tree, "interrupts", SHARED, VIRTIO_IRQ + slot, EDGE);
        put_flag(tree, "dma-coherent");
        fdt_end_node(tree);
    }

    fdt_begin_node(tree, "reserved-memory");
    CELLS(tree, "#address-cells", 2);
    CELLS(tree, "#size-cells", 2);
    put_flag(tree, "ranges");
    begin_at(tree, "registers", RKRE_VM_REGISTERS);
    CELLS(tree, "reg", 0, RKRE_VM_REGISTERS, 0, 0U - RKRE_VM_REGISTERS);
    put_flag(tree, "no-map");
    fdt_end_node(tree);
    fdt_end_node(tree);
}

/* The resets, and a supply with one operating point, which forks of rocket ask for. */
static void add_power(void *tree)
{
    begin_at(tree, "reset-controller", RKRE_VM_RESETS);
    STRINGS(tree, "compatible", "snps,dw-low-reset");
    CELLS(tree, "reg", 0, RKRE_VM_RESETS, 0, 4 * RKRE_MAX_CORES);
    CELLS(tree, "#reset-cells", 1);
    CELLS(tree, "phandle", HANDLE_RESETS);
    fdt_end_node(tree);

    fdt_begin_node(tree, "opp-table");
    STRINGS(tree, "compatible", "operating-points-v2");
    CELLS(tree, "phandle", HANDLE_POINTS);
    fdt_begin_node(tree, "opp-1000000000");
    CELLS(tree, "opp-hz", 0, CLOCK_HZ);
    CELLS(tree, "opp-microvolt", NPU_MICROVOLTS);
    fdt_end_node(tree);
    fdt_end_node(tree);

    fdt_begin_node(tree, "regulator");
    STRINGS(tree, "compatible", "regulator-fixed");
    STRINGS(tree, "regulator-name", "vdd_npu");
    CELLS(tree, "regulator-min-microvolt", NPU_MICROVOLTS);
    CELLS(tree, "regulator-max-microvolt", NPU_MICROVOLTS);
    put_flag(tree, "regulator-always-on");
    CELLS(tree, "phandle", HANDLE_SUPPLY);
    fdt_end_node(tree);
}

/* The cores that one node stands for. */
typedef struct cores {
    const rkre_soc *soc;
    uint32_t first, count;
} cores;

static void add_mmu(void *tree, cores of)
{
    cells places = {.count = 0}, lines = {.count = 0};
    for (uint32_t core = of.first; core < of.first + of.count; core++) {
        ADD(&places, 0, rkre_vm_core_address(of.soc, core) + RKRE_VM_MMU_OFFSET, 0, MMU_SIZE);
        ADD(&lines, SHARED, RKRE_VM_MMU_IRQ + core, EDGE);
    }
    begin_at(tree, "iommu", rkre_vm_core_address(of.soc, of.first) + RKRE_VM_MMU_OFFSET);
    STRINGS(tree, "compatible", "rockchip,rk3568-iommu\0rockchip,iommu-v2");
    put_cells(tree, "reg", &places);
    put_cells(tree, "interrupts", &lines);
    CELLS(tree, "clocks", HANDLE_CLOCK, HANDLE_CLOCK);
    STRINGS(tree, "clock-names", "aclk\0iface");
    CELLS(tree, "#iommu-cells", 0);
    put_flag(tree, "rockchip,disable-mmu-reset");
    CELLS(tree, "phandle", HANDLE_MMU + of.first);
    fdt_end_node(tree);
}

static void put_rknpu(void *tree, cores of)
{
    static const char names[] = "npu0_irq\0npu1_irq\0npu2_irq";
    cells places = {.count = 0};
    for (uint32_t core = 0; core < of.count; core++)
        ADD(&places, 0, rkre_vm_core_address(of.soc, core), 0, RKRE_VM_MMU_OFFSET);
    put_cells(tree, "reg", &places);
    if (of.count == 1)
        STRINGS(tree, "interrupt-names", "npu_irq");
    else
        fdt_property(tree, "interrupt-names", names, (int)(of.count * sizeof "npu0_irq"));
    /* By this name the driver knows a part that lacks a core. */
    if (of.count < rkre_soc_at(of.soc->id)->cores)
        STRINGS(tree, "nvmem-cell-names", "cores");
}

static void put_rocket(void *tree, cores of)
{
    uint32_t at = rkre_vm_core_address(of.soc, of.first);
    CELLS(tree, "reg", 0, at, 0, RKRE_PAGE, 0, at + 0x1000, 0, RKRE_PAGE, 0, at + 0x3000, 0,
          RKRE_PAGE);
    STRINGS(tree, "reg-names", "pc\0cna\0core");
    STRINGS(tree, "reset-names", "srst_a\0srst_h");
    CELLS(tree, "npu-supply", HANDLE_SUPPLY);
    CELLS(tree, "sram-supply", HANDLE_SUPPLY);
    CELLS(tree, "operating-points-v2", HANDLE_POINTS);
}

static void add_npu(void *tree, cores of, const rkre_vdriver_options *npu)
{
    bool rocket = npu->driver == RKRE_DRIVER_ROCKET;
    char compatible[64];
    cells lines = {.count = 0}, resets = {.count = 0};
    for (uint32_t core = of.first; core < of.first + of.count; core++) {
        ADD(&lines, SHARED, RKRE_VM_CORE_IRQ + core, EDGE);
        ADD(&resets, HANDLE_RESETS, 32 * core, HANDLE_RESETS, 32 * core + 1);
    }
    if (!npu->no_iommu)
        add_mmu(tree, of);
    begin_at(tree, "npu", rkre_vm_core_address(of.soc, of.first));
    snprintf(compatible, sizeof compatible, "rockchip,%s-%s", of.soc->name,
             rocket ? "rknn-core" : "rknpu");
    fdt_property_string(tree, "compatible", compatible);
    (rocket ? put_rocket : put_rknpu)(tree, of);
    put_cells(tree, "interrupts", &lines);
    put_cells(tree, "resets", &resets);
    CELLS(tree, "clocks", HANDLE_CLOCK, HANDLE_CLOCK, HANDLE_CLOCK, HANDLE_CLOCK);
    STRINGS(tree, "clock-names", "aclk\0hclk\0npu\0pclk");
    if (!npu->no_iommu)
        CELLS(tree, "iommus", HANDLE_MMU + of.first);
    fdt_end_node(tree);
}

static int build(void *tree, const rkre_soc *soc, const rkre_vm_options *options)
{
    char compatible[64];
    fdt_create(tree, TREE_BYTES);
    fdt_finish_reservemap(tree);
    fdt_begin_node(tree, "");
    int length = snprintf(compatible, sizeof compatible, "rkre,vm%crockchip,%s", 0, soc->part);
    fdt_property(tree, "compatible", compatible, length + 1);
    STRINGS(tree, "model", "rkre vm");
    CELLS(tree, "#address-cells", 2);
    CELLS(tree, "#size-cells", 2);
    CELLS(tree, "interrupt-parent", HANDLE_GIC);
    add_processors(tree, options->cpus, options->slowness);
    add_board(tree);
    add_power(tree);
    if (options->npu.driver == RKRE_DRIVER_RKNPU)
        add_npu(tree, (cores){soc, 0, soc->cores}, &options->npu);
    else
        for (uint32_t core = 0; core < soc->rocket_cores; core++)
            add_npu(tree, (cores){soc, core, 1}, &options->npu);
    fdt_end_node(tree);
    int result = fdt_finish(tree);
    return result < 0 ? result : fdt_open_into(tree, tree, TREE_BYTES);
}

static int apply_overlay(void *tree, const char *path, rkre_error *err)
{
    rkre_text overlay = {0};
    int result = rkre_file_read(path, TREE_BYTES, &overlay, err);
    if (result == 0 && (overlay.length < sizeof(struct fdt_header) ||
                        fdt_check_full(overlay.bytes, overlay.length) < 0))
        result = rkre_fail(err, "%s: not a compiled device tree overlay; dtc makes one", path);
    int applied = result < 0 ? 0 : fdt_overlay_apply(tree, overlay.bytes);
    if (applied < 0)
        result = rkre_fail(err, "%s: does not apply (%s); name its targets by their paths", path,
                           fdt_strerror(applied));
    rkre_text_free(&overlay);
    return result;
}

int rkre_vm_write_tree(int fd, const rkre_soc *soc, const rkre_vm_options *options, rkre_error *err)
{
    void *tree = malloc(TREE_BYTES);
    int result = tree && build(tree, soc, options) == 0 ? 0 : rkre_fail_memory(err);
    for (const char *const *overlay = options->overlays; result == 0 && *overlay; overlay++)
        result = apply_overlay(tree, *overlay, err);
    if (result == 0 &&
        (fdt_pack(tree) < 0 || rkre_file_write_all(fd, tree, fdt_totalsize(tree)) < 0))
        result = rkre_fail_errno(err, "cannot write the device tree");
    free(tree);
    return result;
}
