/* The fields that decode/operation.h and lint reason about, found by name in a dictionary. One that
 * the dictionary lacks is NULL, which dict/regfile.h reads as 0. */
#ifndef RKRE_DECODE_FIELDS_H
#define RKRE_DECODE_FIELDS_H

#include "dict/dict.h"

#define RKRE_NAMED_FIELDS(X)                                                                       \
    X(nonalign_dma, "CNA_CONV_CON1.NONALIGN_DMA")                                                  \
    X(group_line_off, "CNA_CONV_CON1.GROUP_LINE_OFF")                                              \
    X(deconv, "CNA_CONV_CON1.DECONV")                                                              \
    X(argb_in, "CNA_CONV_CON1.ARGB_IN")                                                            \
    X(cna_precision, "CNA_CONV_CON1.PROC_PRECISION")                                               \
    X(cna_in_precision, "CNA_CONV_CON1.IN_PRECISION")                                              \
    X(conv_mode, "CNA_CONV_CON1.CONV_MODE")                                                        \
    X(grains, "CNA_CONV_CON2.FEATURE_GRAINS")                                                      \
    X(nn_mode, "CNA_CONV_CON3.NN_MODE")                                                            \
    X(dilation_y, "CNA_CONV_CON3.ATROUS_Y_DILATION")                                               \
    X(dilation_x, "CNA_CONV_CON3.ATROUS_X_DILATION")                                               \
    X(stride_y, "CNA_CONV_CON3.CONV_Y_STRIDE")                                                     \
    X(stride_x, "CNA_CONV_CON3.CONV_X_STRIDE")                                                     \
    X(in_width, "CNA_DATA_SIZE0.DATAIN_WIDTH")                                                     \
    X(in_height, "CNA_DATA_SIZE0.DATAIN_HEIGHT")                                                   \
    X(in_channels_real, "CNA_DATA_SIZE1.DATAIN_CHANNEL_REAL")                                      \
    X(in_channels, "CNA_DATA_SIZE1.DATAIN_CHANNEL")                                                \
    X(cna_out_width, "CNA_DATA_SIZE2.DATAOUT_WIDTH")                                               \
    X(cna_out_pixels, "CNA_DATA_SIZE3.DATAOUT_ATOMICS")                                            \
    X(weight_bytes, "CNA_WEIGHT_SIZE0.WEIGHT_BYTES")                                               \
    X(kernel_bytes, "CNA_WEIGHT_SIZE1.WEIGHT_BYTES_PER_KERNEL")                                    \
    X(kernel_width, "CNA_WEIGHT_SIZE2.WEIGHT_WIDTH")                                               \
    X(kernel_height, "CNA_WEIGHT_SIZE2.WEIGHT_HEIGHT")                                             \
    X(kernels, "CNA_WEIGHT_SIZE2.WEIGHT_KERNELS")                                                  \
    X(weight_reuse, "CNA_CBUF_CON0.WEIGHT_REUSE")                                                  \
    X(data_reuse, "CNA_CBUF_CON0.DATA_REUSE")                                                      \
    X(fc_data_bank, "CNA_CBUF_CON0.FC_DATA_BANK")                                                  \
    X(weight_bank, "CNA_CBUF_CON0.WEIGHT_BANK")                                                    \
    X(data_bank, "CNA_CBUF_CON0.DATA_BANK")                                                        \
    X(data_entries, "CNA_CBUF_CON1.DATA_ENTRIES")                                                  \
    X(cvt_bypass, "CNA_CVT_CON0.CVT_BYPASS")                                                       \
    X(fc_skip, "CNA_FC_CON0.FC_SKIP_EN")                                                           \
    X(pad_left, "CNA_PAD_CON0.PAD_LEFT")                                                           \
    X(pad_top, "CNA_PAD_CON0.PAD_TOP")                                                             \
    X(pad_value, "CNA_PAD_CON1.PAD_VALUE")                                                         \
    X(feature_address, "CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR")                                  \
    X(line_stride, "CNA_DMA_CON1.LINE_STRIDE")                                                     \
    X(surface_stride, "CNA_DMA_CON2.SURF_STRIDE")                                                  \
    X(dma_width, "CNA_FC_DATA_SIZE0.DMA_WIDTH")                                                    \
    X(dma_height, "CNA_FC_DATA_SIZE0.DMA_HEIGHT")                                                  \
    X(dma_channels, "CNA_FC_DATA_SIZE1.DMA_CHANNEL")                                               \
    X(decompress, "CNA_DCOMP_CTRL.DECOMP_CONTROL")                                                 \
    X(weight_address, "CNA_DCOMP_ADDR0.DECOMPRESS_ADDR0")                                          \
    X(mac_gating, "CORE_MAC_GATING.SLCG_OP_EN")                                                    \
    X(core_precision, "CORE_MISC_CFG.PROC_PRECISION")                                              \
    X(depthwise, "CORE_MISC_CFG.DW_EN")                                                            \
    X(quantize, "CORE_MISC_CFG.QD_EN")                                                             \
    X(core_height, "CORE_DATAOUT_SIZE_0.DATAOUT_HEIGHT")                                           \
    X(core_width, "CORE_DATAOUT_SIZE_0.DATAOUT_WIDTH")                                             \
    X(core_channels, "CORE_DATAOUT_SIZE_1.DATAOUT_CHANNEL")                                        \
    X(transpose, "DPU_FEATURE_MODE_CFG.TP_EN")                                                     \
    X(regroup, "DPU_FEATURE_MODE_CFG.RGP_TYPE")                                                    \
    X(dpu_nonalign, "DPU_FEATURE_MODE_CFG.NONALIGN")                                               \
    X(dpu_conv_mode, "DPU_FEATURE_MODE_CFG.CONV_MODE")                                             \
    X(output_mode, "DPU_FEATURE_MODE_CFG.OUTPUT_MODE")                                             \
    X(dpu_from_memory, "DPU_FEATURE_MODE_CFG.FLYING_MODE")                                         \
    X(out_precision, "DPU_DATA_FORMAT.OUT_PRECISION")                                              \
    X(dpu_in_precision, "DPU_DATA_FORMAT.IN_PRECISION")                                            \
    X(bs_shift_negative, "DPU_DATA_FORMAT.BS_MUL_SHIFT_VALUE_NEG")                                 \
    X(multi_surface_out, "DPU_DATA_FORMAT.MC_SURF_OUT")                                            \
    X(dpu_precision, "DPU_DATA_FORMAT.PROC_PRECISION")                                             \
    X(output_address, "DPU_DST_BASE_ADDR.DST_BASE_ADDR")                                           \
    X(output_stride, "DPU_DST_SURF_STRIDE.DST_SURF_STRIDE")                                        \
    X(out_width, "DPU_DATA_CUBE_WIDTH.WIDTH")                                                      \
    X(minmax, "DPU_DATA_CUBE_HEIGHT.MINMAX_CTL")                                                   \
    X(out_height, "DPU_DATA_CUBE_HEIGHT.HEIGHT")                                                   \
    X(notch_1, "DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_1")                                            \
    X(notch_0, "DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_0")                                            \
    X(out_channels_real, "DPU_DATA_CUBE_CHANNEL.ORIG_CHANNEL")                                     \
    X(out_channels, "DPU_DATA_CUBE_CHANNEL.CHANNEL")                                               \
    X(bs_alu_source, "DPU_BS_CFG.BS_ALU_SRC")                                                      \
    X(bs_prelu, "DPU_BS_CFG.BS_MUL_PRELU")                                                         \
    X(bs_mul_bypass, "DPU_BS_CFG.BS_MUL_BYPASS")                                                   \
    X(bs_alu_bypass, "DPU_BS_CFG.BS_ALU_BYPASS")                                                   \
    X(bs_bypass, "DPU_BS_CFG.BS_BYPASS")                                                           \
    X(bs_shift, "DPU_BS_MUL_CFG.BS_MUL_SHIFT_VALUE")                                               \
    X(bs_mul_source, "DPU_BS_MUL_CFG.BS_MUL_SRC")                                                  \
    X(transpose_original, "DPU_BS_OW_CFG.TP_ORG_EN")                                               \
    X(size_e_2, "DPU_BS_OW_CFG.SIZE_E_2")                                                          \
    X(size_e_1, "DPU_BS_OW_CFG.SIZE_E_1")                                                          \
    X(size_e_0, "DPU_BS_OW_CFG.SIZE_E_0")                                                          \
    X(zero_point_bypass, "DPU_BS_OW_CFG.OD_BYPASS")                                                \
    X(zero_point_source, "DPU_BS_OW_CFG.OW_SRC")                                                   \
    X(write_channels, "DPU_WDMA_SIZE_0.CHANNEL_WDMA")                                              \
    X(write_height, "DPU_WDMA_SIZE_1.HEIGHT_WDMA")                                                 \
    X(write_width, "DPU_WDMA_SIZE_1.WIDTH_WDMA")                                                   \
    X(bn_alu_source, "DPU_BN_CFG.BN_ALU_SRC")                                                      \
    X(bn_mul_bypass, "DPU_BN_CFG.BN_MUL_BYPASS")                                                   \
    X(bn_alu_bypass, "DPU_BN_CFG.BN_ALU_BYPASS")                                                   \
    X(bn_bypass, "DPU_BN_CFG.BN_BYPASS")                                                           \
    X(bn_mul_source, "DPU_BN_MUL_CFG.BN_MUL_SRC")                                                  \
    X(ew_algorithm, "DPU_EW_CFG.EW_ALU_ALGO")                                                      \
    X(ew_convert_bypass, "DPU_EW_CFG.EW_OP_CVT_BYPASS")                                            \
    X(lut_bypass, "DPU_EW_CFG.EW_LUT_BYPASS")                                                      \
    X(ew_source, "DPU_EW_CFG.EW_OP_SRC")                                                           \
    X(ew_multiplies, "DPU_EW_CFG.EW_OP_TYPE")                                                      \
    X(ew_op_bypass, "DPU_EW_CFG.EW_OP_BYPASS")                                                     \
    X(ew_bypass, "DPU_EW_CFG.EW_BYPASS")                                                           \
    X(out_offset, "DPU_OUT_CVT_OFFSET.OUT_CVT_OFFSET")                                             \
    X(to_fp16, "DPU_OUT_CVT_SCALE.FP32TOFP16_EN")                                                  \
    X(out_scale, "DPU_OUT_CVT_SCALE.OUT_CVT_SCALE")                                                \
    X(group_stride, "DPU_SURFACE_ADD.SURF_ADD")                                                    \
    X(lut_write, "DPU_LUT_ACCESS_CFG.LUT_ACCESS_TYPE")                                             \
    X(lut_data, "DPU_LUT_ACCESS_DATA.LUT_ACCESS_DATA")                                             \
    X(read_width, "DPU_RDMA_RDMA_DATA_CUBE_WIDTH.WIDTH")                                           \
    X(ew_line_gap, "DPU_RDMA_RDMA_DATA_CUBE_HEIGHT.EW_LINE_NOTCH_ADDR")                            \
    X(read_height, "DPU_RDMA_RDMA_DATA_CUBE_HEIGHT.HEIGHT")                                        \
    X(read_channels, "DPU_RDMA_RDMA_DATA_CUBE_CHANNEL.CHANNEL")                                    \
    X(main_address, "DPU_RDMA_RDMA_SRC_BASE_ADDR.SRC_BASE_ADDR")                                   \
    X(bs_use, "DPU_RDMA_RDMA_BRDMA_CFG.BRDMA_DATA_USE")                                            \
    X(bs_address, "DPU_RDMA_RDMA_BS_BASE_ADDR.BS_BASE_ADDR")                                       \
    X(bs_group_use, "DPU_RDMA_RDMA_BRDMA_CFG.BRDMA_GROUP_USE")                                     \
    X(bs_second_address, "DPU_RDMA_RDMA_BS_BASE_ADDR1.BS_BASE_ADDR1")                              \
    X(bn_use, "DPU_RDMA_RDMA_NRDMA_CFG.NRDMA_DATA_USE")                                            \
    X(bn_address, "DPU_RDMA_RDMA_BN_BASE_ADDR.BN_BASE_ADDR")                                       \
    X(ew_mode, "DPU_RDMA_RDMA_ERDMA_CFG.ERDMA_DATA_MODE")                                          \
    X(ew_nonalign, "DPU_RDMA_RDMA_ERDMA_CFG.ERDMA_NONALIGN")                                       \
    X(ew_size, "DPU_RDMA_RDMA_ERDMA_CFG.ERDMA_DATA_SIZE")                                          \
    X(ew_disable, "DPU_RDMA_RDMA_ERDMA_CFG.ERDMA_DISABLE")                                         \
    X(ew_address, "DPU_RDMA_RDMA_EW_BASE_ADDR.EW_BASE_ADDR")                                       \
    X(main_precision, "DPU_RDMA_RDMA_FEATURE_MODE_CFG.IN_PRECISION")                               \
    X(combine, "DPU_RDMA_RDMA_FEATURE_MODE_CFG.COMB_USE")                                          \
    X(main_disable, "DPU_RDMA_RDMA_FEATURE_MODE_CFG.MRDMA_DISABLE")                                \
    X(read_conv_mode, "DPU_RDMA_RDMA_FEATURE_MODE_CFG.CONV_MODE")                                  \
    X(main_from_memory, "DPU_RDMA_RDMA_FEATURE_MODE_CFG.FLYING_MODE")                              \
    X(main_line_gap, "DPU_RDMA_RDMA_SRC_DMA_CFG.LINE_NOTCH_ADDR")                                  \
    X(unpooling, "DPU_RDMA_RDMA_SRC_DMA_CFG.UNPOOLING_EN")                                         \
    X(main_surface_gap, "DPU_RDMA_RDMA_SURF_NOTCH.SURF_NOTCH_ADDR")                                \
    X(ew_surface_gap, "DPU_RDMA_RDMA_EW_SURF_NOTCH.EW_SURF_NOTCH")                                 \
    X(pool_in_width, "PPU_DATA_CUBE_IN_WIDTH.CUBE_IN_WIDTH")                                       \
    X(pool_in_height, "PPU_DATA_CUBE_IN_HEIGHT.CUBE_IN_HEIGHT")                                    \
    X(pool_in_channels, "PPU_DATA_CUBE_IN_CHANNEL.CUBE_IN_CHANNEL")                                \
    X(pool_width, "PPU_DATA_CUBE_OUT_WIDTH.CUBE_OUT_WIDTH")                                        \
    X(pool_height, "PPU_DATA_CUBE_OUT_HEIGHT.CUBE_OUT_HEIGHT")                                     \
    X(pool_channels, "PPU_DATA_CUBE_OUT_CHANNEL.CUBE_OUT_CHANNEL")                                 \
    X(pool_notch, "PPU_OPERATION_MODE_CFG.NOTCH_ADDR")                                             \
    X(pool_from_memory, "PPU_OPERATION_MODE_CFG.FLYING_MODE")                                      \
    X(pool_method, "PPU_OPERATION_MODE_CFG.POOLING_METHOD")                                        \
    X(pool_stride_y, "PPU_POOLING_KERNEL_CFG.KERNEL_STRIDE_HEIGHT")                                \
    X(pool_stride_x, "PPU_POOLING_KERNEL_CFG.KERNEL_STRIDE_WIDTH")                                 \
    X(pool_kernel_height, "PPU_POOLING_KERNEL_CFG.KERNEL_HEIGHT")                                  \
    X(pool_kernel_width, "PPU_POOLING_KERNEL_CFG.KERNEL_WIDTH")                                    \
    X(pool_pad_bottom, "PPU_POOLING_PADDING_CFG.PAD_BOTTOM")                                       \
    X(pool_pad_right, "PPU_POOLING_PADDING_CFG.PAD_RIGHT")                                         \
    X(pool_pad_top, "PPU_POOLING_PADDING_CFG.PAD_TOP")                                             \
    X(pool_pad_left, "PPU_POOLING_PADDING_CFG.PAD_LEFT")                                           \
    X(pool_address, "PPU_DST_BASE_ADDR.DST_BASE_ADDR")                                             \
    X(pool_output_stride, "PPU_DST_SURF_STRIDE.DST_SURF_STRIDE")                                   \
    X(pool_precision, "PPU_DATA_FORMAT.PROC_PRECISION")                                            \
    X(pool_nonalign, "PPU_MISC_CTRL.NONALIGN")                                                     \
    X(pool_read_width, "PPU_RDMA_RDMA_CUBE_IN_WIDTH.CUBE_IN_WIDTH")                                \
    X(pool_read_height, "PPU_RDMA_RDMA_CUBE_IN_HEIGHT.CUBE_IN_HEIGHT")                             \
    X(pool_read_channels, "PPU_RDMA_RDMA_CUBE_IN_CHANNEL.CUBE_IN_CHANNEL")                         \
    X(pool_read_address, "PPU_RDMA_RDMA_SRC_BASE_ADDR.SRC_BASE_ADDR")                              \
    X(pool_line_stride, "PPU_RDMA_RDMA_SRC_LINE_STRIDE.SRC_LINE_STRIDE")                           \
    X(pool_surface_stride, "PPU_RDMA_RDMA_SRC_SURF_STRIDE.SRC_SURF_STRIDE")                        \
    X(pool_element_size, "PPU_RDMA_RDMA_DATA_FORMAT.IN_PRECISION")

typedef struct rkre_fields {
#define RKRE_MEMBER(member, name) const rkre_field *member;
    RKRE_NAMED_FIELDS(RKRE_MEMBER)
#undef RKRE_MEMBER
} rkre_fields;

void rkre_fields_find(rkre_fields *fields, const rkre_dict *dict);

#endif
