# The PTX interpreter holds the PTX that the build emitted.

FLAGS_tests/nvidia/ptx/built.c = -DBUILT_PTX=\"$(or $(GPU_PTX),$(BUILD)/no.ptx)\"
$(HOSTED)/obj/tests/nvidia/ptx/built.o: $(or $(GPU_PTX),$(BUILD)/no.ptx) $(BUILD)/gpu_flags

$(BUILD)/no.ptx:
	$(call step,EMPTY) : > $@
