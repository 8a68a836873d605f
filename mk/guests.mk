# What runs inside or beside a traced program, for this machine and for each ARM architecture that
# has a cross compiler here. It all lands in $(BUILD)/lib/rkre/ARCH/.
MACHINE := $(shell $(CC) -dumpmachine)
NATIVE := $(if $(filter arm%,$(MACHINE)),armhf,$(firstword $(subst -, ,$(MACHINE))))
GUEST_CC_aarch64 ?= aarch64-linux-gnu-gcc
GUEST_CC_armhf ?= arm-linux-gnueabihf-gcc
GUEST_CC_$(NATIVE) := $(CC)
CROSS := $(filter-out $(NATIVE),aarch64 armhf)
GUESTS ?= $(NATIVE) $(foreach arch,$(CROSS),$(if $(shell command -v $(GUEST_CC_$(arch))),$(arch)))

# No large-file or fortify macros: they rename the functions that the preloads replace.
GUEST_CFLAGS ?= -O2 -g
GUEST_FLAGS := $(BASE_FLAGS) -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS -U_TIME_BITS -fPIC \
	-fvisibility=hidden -I$(BUILD)/generated $(GUEST_CFLAGS)

guest_objects = $(patsubst %.c,$(BUILD)/guest/$(1)/%.o,$(call find,$(2),*.c))
guest_link = mkdir -p $(@D) && echo "  LD $@" && \
	$(GUEST_CC_$(1)) $(GUEST_CFLAGS) $(filter %.o,$^) $(2) -o $@

define guest_rules
$(BUILD)/guest/$(1)/%.o: %.c
	mkdir -p $$(@D) && $(GUEST_CC_$(1)) $(GUEST_FLAGS) $$(FILE_FLAGS) -MMD -MP -c $$< -o $$@
# A sanitizer calls dlsym before it can run instrumented code.
$(addprefix $(BUILD)/guest/$(1)/shim/common/,lookup.o next.o): FILE_FLAGS = -O2 -fno-sanitize=all
$(BUILD)/guest/$(1)/libdl-stub.so: $(call guest_objects,$(1),shim/stub)
	$$(call guest_link,$(1),-shared -nostdlib -Xlinker -soname=libdl.so.2)
$(BUILD)/lib/rkre/$(1)/librkre-trace.so: $(call guest_objects,$(1),shim/recorder shim/common) \
	$(BUILD)/guest/$(1)/libdl-stub.so
	$$(call guest_link,$(1),-shared $$(filter %.so,$$^))
$(BUILD)/lib/rkre/$(1)/librkre-virtual.so: $(call guest_objects,$(1),shim/client shim/common) \
	$(BUILD)/guest/$(1)/libdl-stub.so
	$$(call guest_link,$(1),-shared $$(filter %.so,$$^))
$(BUILD)/lib/rkre/$(1)/rkre-probe: $(call guest_objects,$(1),shim/probe) \
	$(BUILD)/guest/$(1)/libdl-stub.so
	$$(call guest_link,$(1),-rdynamic -Xlinker --wrap=__libc_start_main $$(filter %.so,$$^))
$(BUILD)/tests/$(1)/%: $(BUILD)/guest/$(1)/tests/clients/%.o
	$$(call guest_link,$(1),-pthread -ldl -lm)
all: $(addprefix $(BUILD)/lib/rkre/$(1)/,$(if $(wildcard shim/recorder),librkre-trace.so) \
	$(if $(wildcard shim/client),librkre-virtual.so) $(if $(wildcard shim/probe),rkre-probe))
test-programs: $(patsubst tests/clients/%.c,$(BUILD)/tests/$(1)/%,$(wildcard tests/clients/*.c))
endef
$(foreach arch,$(GUESTS),$(eval $(call guest_rules,$(arch))))
