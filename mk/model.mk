# The model's vector paths use no library, so their check builds for every guest architecture.
MAC_SOURCES := $(wildcard npu/model/mac*.c) npu/model/lines.c core/dtype.c core/error.c
$(foreach arch,$(GUESTS),$(eval \
	$(BUILD)/tests/$(arch)/mac_check: $(patsubst %.c,$(BUILD)/guest/$(arch)/%.o,$(MAC_SOURCES))))

$(BUILD)/obj/bench/model.o: CPPFLAGS += $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags openblas))
$(BUILD)/bench/model: BENCH_LIBS = $(shell $(PKG_CONFIG) --libs openblas)

# The C name of each assumption: "no-marker" is ASSUME_NO_MARKER.
$(BUILD)/generated/assumptions.inc: npu/model/assumptions.json
	sed -n 's/^ *"name": "\(.*\)",$$/ASSUME_\1,/p' $< | tr a-z- A-Z_ | { $(update); }
lint $(call objects,$(call find,npu tests/clients bench,*.c)): | $(BUILD)/generated/assumptions.inc

# The model's loops over lines are written for the vectorizer. Without traps it may compute both
# arms of a choice; a fused multiply-add would change the rounding.
$(patsubst %,$(BUILD)/obj/npu/model/%.o,lines ew array cna): \
	override CFLAGS += -O3 -fno-trapping-math -ffp-contract=off
