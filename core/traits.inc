/* What a chip may list under "traits" in its soc.json. */

/* The CNA. */
/* The surface stride counts from the end of the rows just fetched, not from their start. */
TRAIT(SURFACE_SKIP, "surface-skip")
/* Features are fetched four rows at a time, unless GROUP_LINE_OFF is set. */
TRAIT(LINE_GROUPS, "line-groups")
/* An image's line stride counts atoms, not pixels. */
TRAIT(IMAGE_STRIDE_ATOMS, "image-stride-atoms")
/* The columns beside an int8 image read a zero that passes the converter, not the pad value. */
TRAIT(ZERO_PAD_COLUMNS, "zero-pad-columns")
/* With DATA_REUSE, the rows that tiles share stay in the CBUF and only the new ones are fetched. */
TRAIT(SHARED_ROWS, "shared-rows")
/* A single pixel is fetched and written as one run of atoms, and the DPU may reshape pixels. */
TRAIT(FOLDED_PIXELS, "folded-pixels")
/* Weights are read densely, whatever WEIGHT_BYTES says. */
TRAIT(DENSE_WEIGHTS, "dense-weights")
/* The vendor's GEMMs let weights stream through their banks, and do not keep them whole. */
TRAIT(STREAMED_WEIGHTS, "streamed-weights")
/* A group of kernels yields one atom per pixel, not two. */
TRAIT(HALF_GROUPS, "half-groups")
/* A convolution also programs and starts the block at 0x2000. */
TRAIT(MAC_BLOCK, "mac-block")
/* No way is known to fetch part of each row, */
TRAIT(WHOLE_ROWS, "whole-rows")
/* or to dilate a kernel. */
TRAIT(NO_DILATION, "no-dilation")
/* A network's own input has no gap between its surfaces. */
TRAIT(TIGHT_INPUT, "tight-input")
/* A last run of three atoms of a kernel's channels is not filled up with a fourth. */
TRAIT(SHORT_RUNS, "short-runs")
/* int8 kernels need not come in pairs. */
TRAIT(SINGLE_KERNELS, "single-kernels")
/* A depthwise int8 weight is the sum of two. */
TRAIT(SPLIT_DEPTHWISE, "split-depthwise")

/* The DPU. */
/* The last group of kernels may be partial, and the writer may take only part of each group. */
TRAIT(SHORT_GROUPS, "short-groups")
/* BS and BN operands come in blocks of channels, and EW operands by pixel or by channel. */
TRAIT(PLAIN_OPERANDS, "plain-operands")
/* BN adds and then multiplies, as BS does. */
TRAIT(BN_ADDS_FIRST, "bn-adds-first")
/* SIZE_E gives the output's group, whose stride counts from the end of its first surface. */
TRAIT(GROUP_SKIP, "group-skip")
/* Told of a single pixel, the writer takes each pixel for the next group. */
TRAIT(PIXEL_GROUPS, "pixel-groups")
/* Readers that share a cube have one address, and the second starts EW_SURF_STRIDE after it. */
TRAIT(PAIRED_READERS, "paired-readers")
/* OUTPUT_MODE can send the result on to the PPU. */
TRAIT(PPU_LINK, "ppu-link")

/* The driver. */
/* Its rocket driver polls for a task's end, and so needs no interrupt from the DPU. */
TRAIT(POLLED_JOBS, "polled-jobs")
TRAIT(BANDWIDTH_CONTROL, "bandwidth-control")
TRAIT(TRAFFIC_COUNTERS, "traffic-counters")

/* What is known of it. */
/* The dictionary has every field, so other bits are reserved. */
TRAIT(COMPLETE_MAP, "complete-map")
/* The names serve listings and diffs, but are too unsure for lint to judge a task's settings. */
TRAIT(NAMES_ONLY, "names-only")
/* The vendor writes an amount of 0 in a chain's last trailer. */
TRAIT(LAST_AMOUNT, "last-amount")
/* GEMMs can be planned: fp16 to fp32, and int8 to int32. */
TRAIT(GEMM, "gemm")
/* GEMMs take the other types too, and narrow their results. */
TRAIT(GEMM_TYPES, "gemm-types")
/* Convolutions can be planned, with conv-written.json. */
TRAIT(CONV, "conv")
/* So can fused stages and the DPU's own operators, with dpu-written.json. */
TRAIT(STAGES, "stages")
/* So can pooling, with pool-written.json. */
TRAIT(POOL, "pool")
