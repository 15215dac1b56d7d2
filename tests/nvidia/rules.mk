# The engine with a simulated GPU: the product's own objects, but with driver/ in the place of
# rt/linux/device.c. docs/gpu-simulator.md describes it.

SIMULATED := $(BUILD)/simulated

SIMULATOR_SOURCES := $(filter-out %_test.c tests/nvidia/driver/rig.c tests/nvidia/ptx/built.c, \
                       $(wildcard tests/nvidia/driver/*.c tests/nvidia/ptx/*.c))

$(SIMULATED)/engine: $(filter-out %/rt/linux/device.o,$(OBJECTS)) linker.ld $(BUILD)/sources \
                     $(SIMULATOR_SOURCES:%.c=$(BUILD)/obj/%.o)
	$(link_product) -Wl,--undefined=os_device_open

# Each cubin and its PTX, after a line with its length. It is empty without the GPU tools.
$(SIMULATED)/kernels: $(if $(GPU_HEADER),$(foreach stem,$(GPU_STEMS),$(stem).cubin $(stem).ptx)) \
                      $(GPU_HEADER) $(BUILD)/gpu_flags
	$(call step,JOIN) for file in $(filter %.cubin %.ptx,$^); do wc -c < $$file; cat $$file; done > $@

FLAGS_tests/nvidia/driver/kernels.c = -DBUILT_FILES=\"$(SIMULATED)/kernels\"
$(call embeds,tests/nvidia/driver/kernels.c): $(SIMULATED)/kernels

.PHONY: simulated
simulated: $(SIMULATED)/engine ## build build/simulated/engine, whose GPU is a simulator

test: simulated
