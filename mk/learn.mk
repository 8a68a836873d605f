# `make learned` regenerates the learned parts of dict/ from captures/.
PROPOSAL := $(BUILD)/proposal

.PHONY: proposal learned
proposal: $(BUILD)/rkre
	rm -rf $(PROPOSAL) && mkdir -p $(PROPOSAL)
	$(BUILD)/rkre learn captures/rk3588/sweep.rkre -o $(PROPOSAL) > $(PROPOSAL)/rk3588.txt
	$(BUILD)/rkre learn captures/rk3568/sweep.rkre -o $(PROPOSAL) > $(PROPOSAL)/rk3568.txt
	tail -qn 1 $(PROPOSAL)/rk3588.txt $(PROPOSAL)/rk3568.txt
learned: proposal
	$(BUILD)/rkre merge --force $(PROPOSAL) dict
