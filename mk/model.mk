# The model's vector paths use no library, so their check builds for every guest architecture.
MAC_SOURCES := $(wildcard npu/model/mac*.c)
$(foreach arch,$(GUESTS),$(eval \
	$(BUILD)/tests/$(arch)/mac_check: $(patsubst %.c,$(BUILD)/guest/$(arch)/%.o,$(MAC_SOURCES))))

$(BUILD)/obj/bench/model.o: CPPFLAGS += $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags openblas))
$(BUILD)/bench/model: BENCH_LIBS = $(shell $(PKG_CONFIG) --libs openblas)
