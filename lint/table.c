/* Every rule: what must hold, what happens otherwise, and who found that out. */
#include "lint/check.h"

#define REFUSED RKRE_OUTCOME_REFUSED
#define HANG RKRE_OUTCOME_HANG
#define WRONG RKRE_OUTCOME_WRONG
#define UNKNOWN RKRE_OUTCOME_UNKNOWN

enum {
    RK3588 = 1 << RKRE_RK3588,
    RK3576 = 1 << RKRE_RK3576,
    ANY_SOC = (1 << RKRE_SOC_COUNT) - 1,
    RKNPU = 1 << RKRE_DRIVER_RKNPU,
    ROCKET = 1 << RKRE_DRIVER_ROCKET,
    ANY_DRIVER = RKNPU | ROCKET,
};

// clang-format off
const rkre_rule rkre_rule_table[RULE_COUNT] = {
    /* The submit. */
    [RULE_SUBMIT_ARGUMENTS] = {
        "submit-arguments", RKRE_ERROR, REFUSED, ANY_SOC, RKNPU,
        .registers = "",
        .summary = "A submit has the PC flag, a task_number above 0 and a core mask that the SoC "
                   "can start.",
        .effect = "The driver returns EINVAL; with a core mask of 5 or 6, only after the timeout.",
        .fix = "Set flag 1 and task_number, and use one core, cores 0 and 1, or all cores.",
        .source = "the rknpu driver",
    },
    [RULE_SUBCORE_SLOTS] = {
        "subcore-slots", RKRE_ERROR, HANG, ANY_SOC, RKNPU,
        .registers = "",
        .summary = "The subcore_task slots that the core mask selects hold tasks.",
        .effect = "The core is started with no tasks and the job times out.",
        .fix = "Fill slot N for core N, or slots 2 to 4 for mask 7. With mask 0, fill the slot of "
               "every core.",
        .source = "the rknpu driver",
    },
    [RULE_TASK_BUFFER] = {
        "task-buffer", RKRE_ERROR, REFUSED, ANY_SOC, RKNPU,
        .registers = "",
        .summary = "The task records lie inside a live buffer that has a kernel mapping.",
        .effect = "The driver does not check this, and the kernel can crash.",
        .fix = "Create the task buffer with flag 0x8, pass its obj_addr, and keep the range inside "
               "it.",
        .source = "the rknpu driver",
    },
    [RULE_LONG_CHAIN] = {
        "long-chain", RKRE_WARNING, UNKNOWN, ANY_SOC, RKNPU,
        .registers = "PC_TASK_CON",
        .summary = "One kick runs no more tasks than the task counter can count.",
        .effect = "The driver cuts the range into chunks and starts each from its own task record.",
        .fix = "Fill in the records at both ends of every chunk, or submit shorter ranges.",
        .source = "the rknpu driver",
    },
    [RULE_INTERRUPT_MASK] = {
        "interrupt-mask", RKRE_ERROR, HANG, ANY_SOC, RKNPU,
        .registers = "PC_INTERRUPT_MASK",
        .summary = "The last task's int_mask names its last block, and nothing else.",
        .effect = "The work is done, but the driver waits for another status and times out.",
        .fix = "Use 0x300 when the DPU writes the result, and 0xc00 when the PPU does.",
        .source = "the rknpu driver, rockchip-npu-notes",
    },
    [RULE_ROCKET_POOLING] = {
        "rocket-pooling", RKRE_WARNING, HANG, RK3588, ROCKET,
        .registers = "PC_INTERRUPT_MASK",
        .summary = "Every task under rocket ends in the DPU.",
        .effect = "Mainline rocket waits for the DPU alone, so it resets the NPU after 500 ms and "
                  "still reports success.",
        .fix = "Pool on the CPU, or use a kernel whose jobs can end on the PPU.",
        .source = "the rocket driver",
    },
    [RULE_WRONG_SOC] = {
        "wrong-soc", RKRE_ERROR, HANG, ANY_SOC, ANY_DRIVER,
        .registers = "",
        .summary = "The program was written for the SoC that runs it.",
        .effect = "The SoCs share the word format but not the registers: the job times out, or "
                  "completes and writes nothing.",
        .fix = "Generate the program for this SoC.",
        .source = "rk3588-npu, rockchip-npu-notes",
    },

    /* The words. */
    [RULE_MISSING_TRAILER] = {
        "missing-trailer", RKRE_ERROR, HANG, ANY_SOC, ANY_DRIVER,
        .registers = "PC_OPERATION_ENABLE PC_REGISTER_AMOUNTS",
        .summary = "The words that the PC fetches include the 0x0041 marker and the start word.",
        .effect = "The task never starts: the job times out with the task counter standing at it.",
        .fix = "Append the four trailer words. regcfg_amount does not count them; regcmd_count "
               "does.",
        .source = "ork-driver",
    },
    [RULE_MISSING_LINK] = {
        "missing-link", RKRE_ERROR, HANG, ANY_SOC, RKNPU,
        .registers = "PC_BASE_ADDRESS",
        .summary = "Every task but the last links to the next.",
        .effect = "The driver starts only the first task of a range, so the job hangs after this "
                  "one. rocket starts each task itself and needs no links.",
        .fix = "Write the next task's address to PC 0x10 in the first trailer word.",
        .source = "ork-driver, rockchip-npu-notes",
    },
    [RULE_LINK_AMOUNT] = {
        "link-amount", RKRE_ERROR, HANG, ANY_SOC, RKNPU,
        .registers = "PC_REGISTER_AMOUNTS",
        .summary = "Each trailer holds the next task's amount.",
        .effect = "With too few words the next task never starts; with far too many the PC runs on "
                  "into what follows.",
        .fix = "Write (words + 3) / 2 of the next body to PC 0x14, or words + 3 on the RK3566/8.",
        .source = "ork-driver, allbilly/rk3588",
    },
    [RULE_LIVE_LINK] = {
        "live-link", RKRE_WARNING, UNKNOWN, ANY_SOC, ROCKET,
        .registers = "PC_BASE_ADDRESS",
        .summary = "Tasks under rocket do not link to each other.",
        .effect = "rocket starts each task itself, and reports conflict on whether a link is then "
                  "harmless.",
        .fix = "Zero the first trailer word and the value of the second.",
        .source = "ork-driver, rockchip-npu-notes",
    },
    [RULE_TARGET_MISMATCH] = {
        "target-mismatch", RKRE_ERROR, HANG, ANY_SOC, ANY_DRIVER,
        .registers = "",
        .summary = "A word's target is the block of its register.",
        .effect = "The write does not reach its register, and the job probably hangs.",
        .fix = "Keep bits 63:48 of each word when changing its value, as in a rebase.",
        .source = "orangepi5plus-npu",
    },
    [RULE_ENABLE_MISMATCH] = {
        "enable-mismatch", RKRE_ERROR, WRONG, ANY_SOC, ANY_DRIVER,
        .registers = "PC_OPERATION_ENABLE",
        .summary = "The start word enables the blocks that the task programs, and they form a "
                   "pipeline.",
        .effect = "Nothing is written, or a block waits for input until the job times out.",
        .fix = "Use 0x0d for a matmul, 0x1d with DPU_RDMA, 0x18 for the DPU alone and 0x60 for "
               "pooling.",
        .source = "rockchip-npu-notes",
    },
    [RULE_CORE_POINTER] = {
        "core-pointer", RKRE_ERROR, HANG, RK3588, ANY_DRIVER,
        .registers = "CNA_S_POINTER CORE_S_POINTER",
        .summary = "A regcmd leaves the CNA and CORE group pointers to the kernel.",
        .effect = "The job hangs unless bits 29:28 hold the number of the core that runs it.",
        .fix = "Drop the writes to 0x1004 and 0x3004, or pin the job to a core and put its number "
               "in them.",
        .source = "rockchip-npu-notes",
    },
    [RULE_OVERWRITTEN_REGISTER] = {
        "overwritten-register", RKRE_WARNING, WRONG, ANY_SOC, ANY_DRIVER,
        .registers = "",
        .summary = "A register that a task writes twice gets the same value both times.",
        .effect = "The later write wins, so a patch to the first has no effect.",
        .fix = "Patch every write of the register, or drop the earlier one.",
        .source = "ork-driver",
    },
    [RULE_UNKNOWN_BITS] = {
        "unknown-bits", RKRE_WARNING, UNKNOWN, RK3588, ANY_DRIVER,
        .registers = "",
        .summary = "A task writes only registers and bits that the dictionary knows.",
        .effect = "What they do is not known.",
        .fix = "Clear them, or find what they do with rkre fuzz --unknown.",
        .source = "Mesa, RK3588 TRM",
    },

    /* What a task inherits. */
    [RULE_STALE_GEOMETRY] = {
        "stale-geometry", RKRE_ERROR, HANG, ANY_SOC, ANY_DRIVER,
        .registers = "DPU_S_POINTER DPU_RDMA_RDMA_S_POINTER PPU_S_POINTER PPU_RDMA_RDMA_S_POINTER",
        .summary = "A task gets its sizes and addresses from its own job.",
        .effect = "Blocks alternate between two groups of registers, so a task inherits from two "
                  "tasks back. It runs with whatever an earlier job left, and hangs or writes with "
                  "stale sizes.",
        .fix = "Start a chain with two full tasks before any delta task, or stop the toggling with "
               "0x30 in every S_POINTER.",
        .source = "rockchip-npu-notes, ork-driver",
    },
    [RULE_LEFTOVER_REGISTER] = {
        "leftover-register", RKRE_WARNING, WRONG, ANY_SOC, ANY_DRIVER,
        .registers = "",
        .summary = "A job writes every register that steers the blocks it starts.",
        .effect = "Registers outlast jobs and processes, so the result depends on what ran before.",
        .fix = "Write them in the first two tasks of the job, zeros included.",
        .source = "rockchip-npu-notes",
    },
    [RULE_DPU_POINTER] = {
        "dpu-pointer", RKRE_ERROR, WRONG, RK3588, RKNPU,
        .registers = "DPU_S_POINTER DPU_RDMA_RDMA_S_POINTER",
        .summary = "Chained DPU-only tasks each write both of their group pointers.",
        .effect = "The first result repeats.",
        .fix = "Write 0xe to 0x4004 and 0x5004 at the start of each task.",
        .source = "allbilly/rk3588",
    },
    [RULE_LUT_PINGPONG] = {
        "lut-pingpong", RKRE_ERROR, HANG, RK3588, RKNPU,
        .registers = "DPU_LUT_ACCESS_DATA PC_TASK_CON",
        .summary = "A chain that loads a LUT runs without the ping-pong flag.",
        .effect = "The PC fetches the next task while the table is loading, and the job may stall, "
                  "though not every time.",
        .fix = "Submit this range with flags 1 instead of 5.",
        .source = "ork-driver",
    },
    [RULE_STALE_REUSE] = {
        "stale-reuse", RKRE_ERROR, WRONG, RK3588, ANY_DRIVER,
        .registers = "CNA_CBUF_CON0",
        .summary = "A task reuses only weights or features that the task before left whole in "
                   "CBUF.",
        .effect = "The fetch is skipped and other data is used; with weights that did not fit, "
                  "only the last columns are right.",
        .fix = "Clear the reuse bit.",
        .source = "ork-driver, rockchip-npu-notes",
    },

    /* Sizes. */
    [RULE_FIELD_OVERFLOW] = {
        "field-overflow", RKRE_ERROR, WRONG, ANY_SOC, ANY_DRIVER,
        .registers = "CNA_DATA_SIZE0 CNA_DATA_SIZE2 CNA_CONV_CON2 CNA_WEIGHT_SIZE2 "
                     "DPU_DATA_CUBE_WIDTH DPU_DATA_CUBE_HEIGHT DPU_DATA_CUBE_CHANNEL "
                     "DPU_DATA_CUBE_NOTCH_ADDR PPU_POOLING_KERNEL_CFG PPU_POOLING_PADDING_CFG "
                     "DPU_RDMA_RDMA_DATA_CUBE_WIDTH DPU_RDMA_RDMA_DATA_CUBE_CHANNEL "
                     "PPU_DATA_CUBE_IN_WIDTH PPU_DATA_CUBE_IN_HEIGHT PPU_DATA_CUBE_IN_CHANNEL",
        .summary = "Every size fits its field.",
        .effect = "The field wraps, and the result is wrong with no error.",
        .fix = "Split the work: on the RK3588 a task has at most 2047 rows or columns of input, "
               "8192 output channels, a pooling window of 16 and pooling pads of 7.",
        .source = "rockchip-npu-notes, ork-driver",
    },
    [RULE_ZERO_SIZE] = {
        "zero-size", RKRE_ERROR, HANG, ANY_SOC, ANY_DRIVER,
        .registers = "CNA_DATA_SIZE0 CNA_DATA_SIZE1 CNA_WEIGHT_SIZE2 CNA_CONV_CON3",
        .summary = "A convolution's sizes and strides are not 0.",
        .effect = "No data reaches the next block, which waits for it.",
        .fix = "CNA sizes are plain counts; only those of the CORE, DPU and PPU are stored minus "
               "one.",
        .source = "RK3588 TRM",
    },
    [RULE_SIZE_MISMATCH] = {
        "size-mismatch", RKRE_WARNING, UNKNOWN, ANY_SOC, ANY_DRIVER,
        .registers = "CNA_DATA_SIZE2 CNA_DATA_SIZE3 CNA_WEIGHT_SIZE0 CNA_WEIGHT_SIZE1 "
                     "CNA_FC_DATA_SIZE0 CNA_FC_DATA_SIZE1 CORE_DATAOUT_SIZE_0 CORE_DATAOUT_SIZE_1 "
                     "DPU_WDMA_SIZE_0 DPU_WDMA_SIZE_1",
        .summary = "Sizes that several blocks repeat agree.",
        .effect = "The blocks count different amounts of data, so one may wait or write to the "
                  "wrong place.",
        .fix = "Derive all copies from one shape.",
        .source = "ork-driver",
    },

    /* The convolution. */
    [RULE_PRECISION_CODE] = {
        "precision-code", RKRE_ERROR, WRONG, RK3588, ANY_DRIVER,
        .registers = "CNA_CONV_CON1 CORE_MISC_CFG DPU_DATA_FORMAT",
        .summary = "Each block gets a precision that it has: int32 and fp32 in the DPU alone, tf32 "
                   "in the CNA and CORE alone.",
        .effect = "Nothing is written.",
        .fix = "For tf32, set the CNA and CORE to 7 and the DPU to 5.",
        .source = "rockchip-npu-notes, RK3588 TRM",
    },
    [RULE_MODE_MISMATCH] = {
        "mode-mismatch", RKRE_WARNING, UNKNOWN, RK3588, ANY_DRIVER,
        .registers = "CNA_CONV_CON1 CORE_MISC_CFG DPU_FEATURE_MODE_CFG DPU_DATA_FORMAT",
        .summary = "The blocks of a convolution agree on its precision and on whether it is "
                   "depthwise.",
        .effect = "One block reads what the other sends as something else.",
        .fix = "Set every copy alike.",
        .source = "rockchip-npu-notes",
    },
    [RULE_MISSING_CONVERTER] = {
        "missing-converter", RKRE_ERROR, WRONG, RK3588, ANY_DRIVER,
        .registers = "CORE_MISC_CFG DPU_OUT_CVT_SCALE",
        .summary = "int16 input and int8 output have QD_EN, and fp16 output has FP32TOFP16_EN.",
        .effect = "The output is not converted.",
        .fix = "Set the bit.",
        .source = "rockchip-npu-notes",
    },
    [RULE_CBUF_OVERFLOW] = {
        "cbuf-overflow", RKRE_ERROR, WRONG, RK3588 | RK3576, ANY_DRIVER,
        .registers = "CNA_CBUF_CON0 CNA_CBUF_CON1",
        .summary = "The features, with each row rounded up to 64 bytes, fit the data banks.",
        .effect = "The result is wrong from the first row that does not fit, with no error.",
        .fix = "Give the features more banks, or split the rows over more tasks.",
        .source = "ork-driver, rockchip-npu-notes",
    },
    [RULE_CBUF_SPLIT] = {
        "cbuf-split", RKRE_ERROR, WRONG, RK3588, ANY_DRIVER,
        .registers = "CNA_CBUF_CON0",
        .summary = "Features and weights each have a bank, and the banks add up to all of CBUF.",
        .effect = "With no bank left for one of them the result is wrong; other sums have not been "
                  "measured.",
        .fix = "Set WEIGHT_BANK to 12 minus DATA_BANK.",
        .source = "ork-driver",
    },
    [RULE_WEIGHT_BANKS] = {
        "weight-banks", RKRE_WARNING, UNKNOWN, RK3588, ANY_DRIVER,
        .registers = "CNA_CBUF_CON0",
        .summary = "One group of kernels fits the weight banks.",
        .effect = "The vendor always leaves that much room.",
        .fix = "Give the weights more banks, and split the rows over more tasks.",
        .source = "librknnrt, rk3588-npu",
    },
    [RULE_FC_DATA_BANK] = {
        "fc-data-bank", RKRE_ERROR, WRONG, RK3588, ANY_DRIVER,
        .registers = "CNA_CBUF_CON0",
        .summary = "FC_DATA_BANK is 0.",
        .effect = "The result is wrong.",
        .fix = "Clear it.",
        .source = "rockchip-npu-notes",
    },
    [RULE_DATA_ENTRIES] = {
        "data-entries", RKRE_WARNING, UNKNOWN, RK3588, ANY_DRIVER,
        .registers = "CNA_CBUF_CON1",
        .summary = "DATA_ENTRIES covers one row of features.",
        .effect = "Rows would overlap in CBUF.",
        .fix = "Set it to width x channels x bytes per element, in 64-byte entries, rounded up.",
        .source = "ork-driver, rk3588-npu",
    },
    [RULE_PARTIAL_GROUP] = {
        "partial-group", RKRE_ERROR, HANG, RK3588, ANY_DRIVER,
        .registers = "CNA_DATA_SIZE1 CNA_WEIGHT_SIZE2 DPU_DATA_CUBE_CHANNEL",
        .summary = "K and N are whole groups.",
        .effect = "With int8 output a partial group of kernels hangs. Otherwise the result is "
                  "wrong if the weights were packed in whole groups.",
        .fix = "Pad K to 32 (16 for tf32), and N to 64 for int4, 32 for int8 and otherwise 16.",
        .source = "rockchip-npu-notes",
    },
    [RULE_SURFACE_STRIDE] = {
        "surface-stride", RKRE_WARNING, WRONG, RK3588, ANY_DRIVER,
        .registers = "CNA_DMA_CON2",
        .summary = "In the native layout SURF_STRIDE is width x (height - 4), negative below 4 "
                   "rows.",
        .effect = "Channels past the first atom are read from the wrong place. Sources disagree on "
                  "heights below 4.",
        .fix = "Write the negative value rather than 0, or pad each surface to 4 rows.",
        .source = "ork-driver, rk3588-npu, rockchip-npu-notes",
    },
    [RULE_INT4_SATURATION] = {
        "int4-saturation", RKRE_WARNING, WRONG, RK3588, ANY_DRIVER,
        .registers = "DPU_DATA_FORMAT",
        .summary = "int4 sums fit the int16 output.",
        .effect = "A larger sum saturates silently.",
        .fix = "Split K, or make sure that the data keeps each sum within 32767.",
        .source = "rockchip-npu-notes",
    },
    [RULE_PAD_VALUE] = {
        "pad-value", RKRE_ERROR, WRONG, RK3588, ANY_DRIVER,
        .registers = "CNA_PAD_CON1",
        .summary = "An int8 depthwise convolution has its pad byte in every byte of PAD_VALUE.",
        .effect = "The borders of some channels are wrong.",
        .fix = "Multiply the byte by 0x01010101.",
        .source = "rockchip-npu-notes",
    },
    [RULE_MAC_GATING] = {
        "mac-gating", RKRE_ERROR, WRONG, RK3588, ANY_DRIVER,
        .registers = "CORE_MAC_GATING",
        .summary = "Bits 11, 23 and 24 of the MAC gating stay set.",
        .effect = "Without bit 11 or 23 half of the lanes are constant; without bit 24 the job "
                  "hangs.",
        .fix = "Leave the register at 0x07800800.",
        .source = "rockchip-npu-notes",
    },

    /* The DPU and PPU. */
    [RULE_SIZE_E] = {
        "size-e", RKRE_ERROR, HANG, RK3588, ANY_DRIVER,
        .registers = "DPU_BS_OW_CFG",
        .summary = "All three SIZE_E fields hold the atoms that a kernel group yields per pixel, "
                   "minus one.",
        .effect = "Too small leaves channels unwritten; too large hangs after one partial write.",
        .fix = "Use kernels per group / output elements per atom - 1.",
        .source = "rockchip-npu-notes",
    },
    [RULE_NOTCH_HALVES] = {
        "notch-halves", RKRE_ERROR, WRONG, RK3588, ANY_DRIVER,
        .registers = "DPU_DATA_CUBE_NOTCH_ADDR",
        .summary = "Both halves of the notch are equal.",
        .effect = "The result is wrong, and is written outside the tile.",
        .fix = "Write the same gap to both.",
        .source = "rockchip-npu-notes",
    },
    [RULE_DPU_WIDTH] = {
        "dpu-width", RKRE_WARNING, WRONG, RK3588, ANY_DRIVER,
        .registers = "DPU_DATA_CUBE_WIDTH",
        .summary = "A DPU-only task stays well below the largest width, 8192.",
        .effect = "Near the limit of the field the tail is wrong; it was seen at 8191.",
        .fix = "Split the row, or fold it into several; 4096 is safe.",
        .source = "rockchip-npu-notes",
    },
    [RULE_ORIGINAL_CHANNELS] = {
        "original-channels", RKRE_WARNING, WRONG, RK3588, ANY_DRIVER,
        .registers = "DPU_DATA_CUBE_CHANNEL",
        .summary = "ORIG_CHANNEL equals CHANNEL in a DPU-only task.",
        .effect = "At 0 only the first lane is right.",
        .fix = "Set both, unless the other channels are padding.",
        .source = "rockchip-npu-notes",
    },
    [RULE_READER_UNFED] = {
        "reader-unfed", RKRE_ERROR, HANG, RK3588, ANY_DRIVER,
        .registers = "DPU_RDMA_RDMA_FEATURE_MODE_CFG DPU_FEATURE_MODE_CFG",
        .summary = "The DPU takes its main input from the block that runs, and the main reader is "
                   "either used or disabled.",
        .effect = "The reader waits for ever, and the hang can outlast the job.",
        .fix = "Beside a convolution set MRDMA_DISABLE (0x5044 = 0x7810); without one set "
               "FLYING_MODE in 0x400c and 0x5044.",
        .source = "rockchip-npu-notes, ork-driver",
    },
    [RULE_OPERAND_UNFED] = {
        "operand-unfed", RKRE_ERROR, HANG, RK3588, ANY_DRIVER,
        .registers = "DPU_BS_CFG DPU_BN_CFG DPU_EW_CFG DPU_RDMA_RDMA_BRDMA_CFG "
                     "DPU_RDMA_RDMA_NRDMA_CFG DPU_RDMA_RDMA_ERDMA_CFG",
        .summary = "A stage that takes an operand from memory has a reader that fetches it.",
        .effect = "The DPU waits for ever, and the hang can outlast the job.",
        .fix = "Enable DPU_RDMA (bit 4 of the start word) and the reader of that stage, or take "
               "the operand from its register.",
        .source = "rockchip-npu-notes, ork-driver",
    },
    [RULE_COMBINE_ALONE] = {
        "combine-alone", RKRE_ERROR, HANG, RK3588, ANY_DRIVER,
        .registers = "DPU_RDMA_RDMA_FEATURE_MODE_CFG",
        .summary = "Bit 0 of COMB_USE is clear in a DPU-only task.",
        .effect = "The DPU gets no main input, and the job hangs.",
        .fix = "Clear COMB_USE; 5 is for adding a tensor to a convolution.",
        .source = "rockchip-npu-notes",
    },
    [RULE_EW_CONVERTER] = {
        "ew-converter", RKRE_ERROR, HANG, RK3588, ANY_DRIVER,
        .registers = "DPU_EW_CFG",
        .summary = "An fp16 add keeps the EW operand converter, and an fp16 multiply bypasses it.",
        .effect = "The add is wrong; the multiply hangs.",
        .fix = "Use 0x108202c0 to add and 0x108003c4 to multiply.",
        .source = "rockchip-npu-notes",
    },
    [RULE_EW_IN_PLACE] = {
        "ew-in-place", RKRE_ERROR, WRONG, RK3588, ANY_DRIVER,
        .registers = "DPU_RDMA_RDMA_SRC_BASE_ADDR DPU_DST_BASE_ADDR",
        .summary = "A tensor that is added to a convolution is not also its output.",
        .effect = "The result is wrong.",
        .fix = "Alternate between two buffers.",
        .source = "rockchip-npu-notes",
    },
    [RULE_BN_FROM_MEMORY] = {
        "bn-from-memory", RKRE_WARNING, HANG, RK3588, ANY_DRIVER,
        .registers = "DPU_BN_CFG DPU_BN_MUL_CFG",
        .summary = "The BN stage takes no operand from memory.",
        .effect = "It hung in the one setup that was tried.",
        .fix = "Use the BS stage for per-channel operands.",
        .source = "rockchip-npu-notes",
    },
    [RULE_OUTPUT_SCALE] = {
        "output-scale", RKRE_ERROR, WRONG, RK3588, ANY_DRIVER,
        .registers = "DPU_OUT_CVT_SCALE",
        .summary = "The output scale is at most 0x7fff.",
        .effect = "The scale is signed, so the output is negated.",
        .fix = "Halve the scale and lower the shift by one.",
        .source = "rockchip-npu-notes",
    },
    [RULE_NEGATIVE_SHIFT] = {
        "negative-shift", RKRE_ERROR, WRONG, RK3588, ANY_DRIVER,
        .registers = "DPU_BS_MUL_CFG DPU_DATA_FORMAT",
        .summary = "An integer BS multiply has its shift set for negative products too.",
        .effect = "Negative values are scaled wrongly.",
        .fix = "Write the shift to BS_MUL_SHIFT_VALUE_NEG as well.",
        .source = "rockchip-npu-notes",
    },
    [RULE_LUT_TABLE] = {
        "lut-table", RKRE_WARNING, WRONG, RK3588, ANY_DRIVER,
        .registers = "DPU_LUT_ACCESS_DATA DPU_OUT_CVT_OFFSET",
        .summary = "An fp16 LUT has no entry of 0, no flat run, and no negative output offset.",
        .effect = "Inputs in such a stretch, or near 0 with a negative offset, give spikes of 4 to "
                  "128.",
        .fix = "Keep entries at 1 or more and rising or falling, or compute the function in two "
               "passes.",
        .source = "rockchip-npu-notes",
    },
    [RULE_POOLING_SETUP] = {
        "pooling-setup", RKRE_ERROR, WRONG, RK3588, ANY_DRIVER,
        .registers = "PPU_POOLING_KERNEL_CFG PPU_RDMA_RDMA_DATA_FORMAT",
        .summary = "The PPU reader has an element size, and an fp16 average has a window of at "
                   "least 2 each way.",
        .effect = "The result is wrong.",
        .fix = "Write 1 (8 bits) or 2 (16 bits) to 0x7030. 65536 / 1 does not fit fp16, so average "
               "with a larger window.",
        .source = "rockchip-npu-notes",
    },

    /* Memory. */
    [RULE_MISALIGNED_ADDRESS] = {
        "misaligned-address", RKRE_ERROR, WRONG, ANY_SOC, ANY_DRIVER,
        .registers = "PC_BASE_ADDRESS CNA_DCOMP_ADDR0 DPU_DST_BASE_ADDR PPU_DST_BASE_ADDR",
        .summary = "Regcmds, weights and outputs start at a multiple of 16.",
        .effect = "The low bits do not exist, so the access starts earlier.",
        .fix = "Align the address.",
        .source = "RK3588 TRM",
    },
    [RULE_UNMAPPED_ADDRESS] = {
        "unmapped-address", RKRE_ERROR, HANG, ANY_SOC, ANY_DRIVER,
        .registers = "CNA_FEATURE_DATA_ADDR CNA_DCOMP_ADDR0 DPU_DST_BASE_ADDR "
                     "DPU_RDMA_RDMA_SRC_BASE_ADDR DPU_RDMA_RDMA_BS_BASE_ADDR "
                     "DPU_RDMA_RDMA_BN_BASE_ADDR DPU_RDMA_RDMA_EW_BASE_ADDR PPU_DST_BASE_ADDR "
                     "PPU_RDMA_RDMA_SRC_BASE_ADDR",
        .summary = "Every address in use lies in a live buffer of the job's domain.",
        .effect = "The IOMMU faults and stalls, and the job hangs.",
        .fix = "Use the dma_addr of a buffer that outlives the job. When relocating, move each "
               "word once: task records can share a regcmd.",
        .source = "rockchip-npu-notes, orangepi5plus-npu",
    },
    [RULE_BUFFER_OVERRUN] = {
        "buffer-overrun", RKRE_ERROR, HANG, ANY_SOC, ANY_DRIVER,
        .registers = "CNA_DMA_CON1 CNA_DMA_CON2 DPU_DST_SURF_STRIDE DPU_SURFACE_ADD "
                     "DPU_DATA_CUBE_NOTCH_ADDR",
        .summary = "Every read and write stays inside its buffer.",
        .effect = "It reaches a neighbouring buffer, or an unmapped page, where the IOMMU stalls "
                  "and the job hangs.",
        .fix = "Enlarge the buffer or correct the sizes and strides. In the native layout "
               "librknnrt steps as if M were rounded up to 4.",
        .source = "rockchip-npu-notes, librknnrt",
    },
    [RULE_PROGRAM_OVERWRITTEN] = {
        "program-overwritten", RKRE_ERROR, HANG, ANY_SOC, ANY_DRIVER,
        .registers = "DPU_DST_BASE_ADDR PPU_DST_BASE_ADDR",
        .summary = "No output lies over the job's regcmds or task records.",
        .effect = "Later tasks, or the next run, execute the output as commands.",
        .fix = "Move the output.",
        .source = "RK3588 TRM",
    },
    [RULE_OUTPUT_OVERLAP] = {
        "output-overlap", RKRE_WARNING, WRONG, ANY_SOC, ANY_DRIVER,
        .registers = "DPU_DST_SURF_STRIDE DPU_SURFACE_ADD PPU_DST_SURF_STRIDE",
        .summary = "The strides of an output leave room for all of it.",
        .effect = "Later channels overwrite earlier ones.",
        .fix = "Correct the surface and group strides.",
        .source = "RK3588 TRM",
    },
    [RULE_MISSING_SYNC] = {
        "missing-sync", RKRE_ERROR, WRONG, ANY_SOC, ANY_DRIVER,
        .registers = "",
        .summary = "What the CPU wrote to a cached buffer is synced to the device before a job "
                   "uses it, outputs included.",
        .effect = "The NPU reads stale data, or dirty cache lines later overwrite its result.",
        .fix = "Call MEM_SYNC with flag 1, or FINI_BO under rocket, after the last write.",
        .source = "ork-driver",
    },
    [RULE_MISSING_READ_SYNC] = {
        "missing-read-sync", RKRE_WARNING, WRONG, ANY_SOC, ANY_DRIVER,
        .registers = "",
        .summary = "A cached output is synced from the device before the CPU reads it.",
        .effect = "The CPU may read what its cache held before the job.",
        .fix = "Call MEM_SYNC with flag 2, or PREP_BO under rocket, after the job.",
        .source = "the rknpu driver",
    },
};
// clang-format on
