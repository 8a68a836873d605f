# The stand-in driver of bench/recorder.py.
$(BUILD)/bench/recorder_driver.so: $(BUILD)/guest/$(NATIVE)/bench/recorder_driver.o
	$(call guest_link,$(NATIVE),-shared)
