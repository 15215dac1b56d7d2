# The PTX interpreter holds the PTX that the build emitted.

FLAGS_tests/nvidia/ptx/built.c = -DBUILT_PTX=\"$(or $(GPU_PTX),$(BUILD)/no.ptx)\"
$(HOSTED)/obj/tests/nvidia/ptx/built.o: $(or $(GPU_PTX),$(BUILD)/no.ptx) $(BUILD)/gpu_flags

$(BUILD)/no.ptx:
	$(call step,EMPTY) : > $@

# Tests run billions of lanes through these files, which check every access for themselves. So they
# get the vectors of the machine that builds and runs them, and sanitizers only under `make fuzz`.
ISA_tests/nvidia/ptx/ := -O3 -march=native -Wno-psabi
PTX_EXECUTOR := $(addprefix tests/nvidia/ptx/,addresses collective dots lanewise memory moves races run)
$(foreach stem,$(PTX_EXECUTOR),$(eval FLAGS_$(stem).c := -O3))
$(PTX_EXECUTOR:%=$(HOSTED)/obj/%.o): private SANITIZE :=
