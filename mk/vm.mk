# The first program of `rkre vm`'s machine, and the tests against real kernel drivers.
$(BUILD)/lib/rkre/aarch64/rkre-init: $(call guest_objects,aarch64,shim/init)
	$(call guest_link,aarch64,-static -s)
all: $(if $(filter aarch64,$(GUESTS)),$(BUILD)/lib/rkre/aarch64/rkre-init)

# KERNEL_MODULES names further drivers to test, as IMAGE:MODULE pairs.
KERNEL_FOLDER ?= $(abspath $(BUILD))/kernel
.PHONY: test-kernel kernel-programs
kernel-programs: test-programs $(SYSROOT)/usr/include/libfdt.h
	+$(build-arm64) $(addprefix $(BUILD)/arm64/,rkre tests/tools/kernel_jobs)
test-kernel:
	sh tools/packages.sh build arm test kernel
	sh tools/kernel.sh $(KERNEL_FOLDER)
	+$(again) kernel-programs
	RKRE_BUILD=$(abspath $(BUILD)) RKRE_KERNEL=$(abspath $(KERNEL_FOLDER)) \
		RKRE_MODULES="$(KERNEL_MODULES)" $(PYTHON) -m pytest -q tests/kernel_suite.py $(PYTEST_FLAGS)
