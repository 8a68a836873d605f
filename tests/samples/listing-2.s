.rkre 2
.soc rk3568
.driver rknpu
.label m=5
.label k=32
.label n=32
.label dtype=0
.label bits=8
.label ac_native=1
.label b_native=1
.label core_mask=0
.buffer id=1 address=0xffffe000 size=4096 handle=1 flags=0x403 role=regcmd
.buffer id=2 address=0xffffd000 size=4096 handle=2 flags=0x40b role=tasks
.buffer id=3 address=0xffffc000 size=4096 handle=3 flags=0x403 role=a
.buffer id=4 address=0xffffb000 size=4096 handle=4 flags=0x403 role=b
.buffer id=5 address=0xffffa000 size=4096 handle=5 flags=0x403 role=c

.submit id=0 flags=0x5 timeout=6000 task_start=0 task_number=1 task_buffer=2

.task index=0 enable_mask=0xf int_mask=0x300 int_clear=0x1ffff address=buf1+0x0  # int8 GEMM 5x32x32, native
    CNA_S_POINTER                     POINTER_PP_MODE=1 EXECUTER_PP_EN=1 POINTER_PP_EN=1
    MAC_S_POINTER                     POINTER_PP_MODE=1 EXECUTER_PP_EN=1 POINTER_PP_EN=1
    CORE_S_POINTER                    POINTER_PP_MODE=1 EXECUTER_PP_EN=1 POINTER_PP_EN=1
    DPU_S_POINTER                     POINTER_PP_MODE=1 EXECUTER_PP_EN=1 POINTER_PP_EN=1
    CNA_CONV_CON1                     0
    CNA_CONV_CON2                     FEATURE_GRAINS=1
    CNA_CONV_CON3                     CONV_Y_STRIDE=1 CONV_X_STRIDE=1
    CNA_CONV_CON4                     0
    CNA_DATA_SIZE0                    DATAIN_WIDTH=5 DATAIN_HEIGHT=1
    CNA_DATA_SIZE1                    DATAIN_CHANNEL_REAL=31 DATAIN_CHANNEL=32
    CNA_DATA_SIZE2                    DATAOUT_WIDTH=5
    CNA_DATA_SIZE3                    DATAOUT_ATOMICS=5
    CNA_WEIGHT_SIZE0                  WEIGHT_BYTES=1024
    CNA_WEIGHT_SIZE1                  WEIGHT_BYTES_PER_KERNEL=32
    CNA_WEIGHT_SIZE2                  WEIGHT_WIDTH=1 WEIGHT_HEIGHT=1 WEIGHT_KERNELS=32
    CNA_CBUF_CON0                     WEIGHT_BANK=7 DATA_BANK=1
    CNA_CBUF_CON1                     ROW_WIDTH=5 DATA_ENTRIES=5
    CNA_CVT_CON0                      DATA_SIGN=1 CVT_TYPE=1
    CNA_CVT_CON1                      CVT_SCALE0=1
    CNA_CVT_CON2                      CVT_SCALE1=1
    CNA_CVT_CON3                      CVT_SCALE2=1
    CNA_CVT_CON4                      CVT_SCALE3=1
    CNA_FC_CON0                       0
    CNA_FC_CON1                       0
    CNA_PAD_CON0                      0
    CNA_FEATURE_DATA_ADDR             FEATURE_BASE_ADDR=buf3+0x0
    CNA_FC_CON2                       0
    CNA_DMA_CON0                      UNKNOWN_20=1 WEIGHT_BURST_LEN=7 FETCH_PIXEL_LEN=28 DATA_BURST_LEN=7
    CNA_DMA_CON1                      LINE_STRIDE=5
    CNA_DMA_CON2                      SURF_STRIDE=8
    CNA_FC_DATA_SIZE0                 DMA_WIDTH=5 DMA_HEIGHT=1
    CNA_FC_DATA_SIZE1                 DMA_CHANNEL=32
    CNA_DCOMP_CTRL                    0
    CNA_DCOMP_REGNUM                  0
    CNA_DCOMP_ADDR0                   DECOMPRESS_ADDR0=buf4+0x0
    CNA_DCOMP_ADDR1                   0
    CNA_DCOMP_ADDR2                   0
    CNA_DCOMP_ADDR3                   0
    CNA_DCOMP_ADDR4                   0
    CNA_DCOMP_ADDR5                   0
    CNA_DCOMP_ADDR6                   0
    CNA_DCOMP_ADDR7                   0
    CNA_DCOMP_AMOUNT0                 0
    CNA_DCOMP_AMOUNT1                 0
    CNA_DCOMP_AMOUNT2                 0
    CNA_DCOMP_AMOUNT3                 0
    CNA_DCOMP_AMOUNT4                 0
    CNA_DCOMP_AMOUNT5                 0
    CNA_DCOMP_AMOUNT6                 0
    CNA_DCOMP_AMOUNT7                 0
    CNA_1210                          0
    CNA_1214                          0
    CNA_1218                          0
    CNA_121C                          0
    CNA_1220                          0
    CNA_1224                          0
    CNA_1228                          0
    CNA_122C                          0
    CNA_1230                          0
    MAC_MISC_CFG                      QD_EN=1
    CORE_MISC_CFG                     0
    CORE_DATAOUT_SIZE_0               DATAOUT_WIDTH=4
    CORE_DATAOUT_SIZE_1               DATAOUT_CHANNEL=31
    CORE_302C                         0
    DPU_FEATURE_MODE_CFG              BURST_LEN=burst16 OUTPUT_MODE=memory
    DPU_DATA_FORMAT                   OUT_PRECISION=int32
    DPU_OFFSET_PEND                   0
    DPU_DST_BASE_ADDR                 DST_BASE_ADDR=buf5+0x0
    DPU_DST_SURF_STRIDE               DST_SURF_STRIDE=16
    DPU_DATA_CUBE_WIDTH               WIDTH=4
    DPU_DATA_CUBE_HEIGHT              0
    DPU_DATA_CUBE_NOTCH_ADDR          0
    DPU_DATA_CUBE_CHANNEL             ORIG_CHANNEL=31 CHANNEL=31
    DPU_BS_CFG                        BS_RELU_BYPASS=1 BS_MUL_BYPASS=1 BS_ALU_BYPASS=1 BS_BYPASS=1
    DPU_BS_ALU_CFG                    0
    DPU_BS_MUL_CFG                    0
    DPU_BS_RELUX_CMP_VALUE            0
    DPU_BS_OW_CFG                     SIZE_E_2=3 SIZE_E_1=3 SIZE_E_0=3
    DPU_BS_OW_OP                      0
    DPU_BN_CFG                        BN_RELU_BYPASS=1 BN_MUL_BYPASS=1 BN_ALU_BYPASS=1 BN_BYPASS=1
    DPU_BN_ALU_CFG                    0
    DPU_BN_MUL_CFG                    0
    DPU_BN_RELUX_CMP_VALUE            0
    DPU_EW_CFG                        EW_RELU_BYPASS=1 EW_OP_CVT_BYPASS=1 EW_LUT_BYPASS=1 EW_OP_BYPASS=1 EW_BYPASS=1
    DPU_EW_CVT_OFFSET_VALUE           0
    DPU_EW_CVT_SCALE_VALUE            EW_OP_CVT_SCALE=1
    DPU_EW_RELUX_CMP_VALUE            0
    DPU_OUT_CVT_OFFSET                0
    DPU_OUT_CVT_SCALE                 OUT_CVT_SCALE=1
    DPU_OUT_CVT_SHIFT                 0
    DPU_EW_OP_VALUE_0                 0
    DPU_EW_OP_VALUE_1                 0
    DPU_EW_OP_VALUE_2                 0
    DPU_EW_OP_VALUE_3                 0
    DPU_EW_OP_VALUE_4                 0
    DPU_EW_OP_VALUE_5                 0
    DPU_EW_OP_VALUE_6                 0
    DPU_EW_OP_VALUE_7                 0
    DPU_SURFACE_ADD                   SURF_ADD=64
    DPU_UNKNOWN_40C4                  0
    DPU_LUT_ACCESS_CFG                0
    DPU_LUT_ACCESS_DATA               0
    DPU_LUT_CFG                       0
    DPU_LUT_INFO                      0
    DPU_LUT_LE_START                  0
    DPU_LUT_LE_END                    0
    DPU_LUT_LO_START                  0
    DPU_LUT_LO_END                    0
    DPU_LUT_LE_SLOPE_SCALE            0
    DPU_LUT_LE_SLOPE_SHIFT            0
    DPU_LUT_LO_SLOPE_SCALE            0
    DPU_LUT_LO_SLOPE_SHIFT            0
  .trailer
    .nop
    .nop
    .marker
    .start 0xf
