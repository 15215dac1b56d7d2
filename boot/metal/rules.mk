# The engine with no operating system. docs/bare-metal.md describes it.

.PHONY: metal iso run-metal metal-tools

NASM ?= nasm

METAL := $(ENGINE)-metal
ISO   := $(BUILD)/engine.iso

METAL_PLATFORM := $(patsubst %,$(BUILD)/obj/%.o, \
                    $(basename $(call find,boot/metal rt/metal,%.c %.asm)))
NOT_LINUX      := $(filter-out $(BUILD)/obj/boot/linux/% $(BUILD)/obj/rt/linux/% \
                    $(BUILD)/obj/kernels/nvidia/image.o,$(OBJECTS)) $(BUILD)/obj/boot/metal/no_gpu.o

ifneq ($(filter metal iso run-metal,$(MAKECMDGOALS)),)
  $(if $(filter x86_64,$(ARCH)),,$(error the bare-metal engine is for x86_64, not $(ARCH)))
  $(if $(call installed,$(NASM)),,$(error the bare-metal engine needs $(NASM), which is not installed))
endif

link_metal = $(call step,LINK) $(CC) $(TARGET) $(LINKER) -nostdlib -static -T boot/metal/linker.ld \
             $(LDFLAGS) -Wl,--gc-sections,--build-id=none,-z,max-page-size=4096 $(filter %.o,$^) -o $@

$(BUILD)/obj/%.o: %.asm
	$(call step,NASM) $(NASM) -f elf64 $(WERROR) $< -o $@

# With no driver to run it, the GPU's code would only be megabytes more to trust.
$(BUILD)/obj/boot/metal/no_gpu.o: kernels/nvidia/image.c $(BUILD)/flags
	$(call step,CC) $(CC) $(TARGET) $(call product_flags,$(<D)/) -MMD -MP -c $< -o $@

$(BUILD)/metal_sources: FORCE
	$(call record,$(METAL_PLATFORM))

$(METAL): $(METAL_PLATFORM) $(NOT_LINUX) boot/metal/linker.ld $(BUILD)/sources $(BUILD)/metal_sources
	$(link_metal)

metal: $(METAL) ## build ./engine-metal, which boots with no operating system; needs NASM

iso: $(METAL) $(if $(MODEL),$(DOWNLOAD)) ## write build/engine.iso, for BIOS and UEFI (ARGS is the command, MODEL, MODULES)
	@sh boot/metal/iso.sh $(ISO) $(METAL) \
	  $(if $(MODEL),'$(or $(DOWNLOAD),$(MODEL))') $(MODULES) -- $(or $(ARGS),$(if $(MODEL),run,audit))

run-metal: $(METAL) $(DOWNLOAD) ## boot it in QEMU and serve MODEL on PORT (ARGS, CPUS, MEMORY, ACCEL)
	@PORT='$(PORT)' CPUS='$(CPUS)' MEMORY='$(MEMORY)' ACCEL='$(ACCEL)' \
	  exec sh boot/metal/run.sh $(METAL) '$(or $(DOWNLOAD),$(MODEL))' $(ARGS)

clean: clean-metal
.PHONY: clean-metal
clean-metal:
	rm -f $(METAL)

# ---- For the tests ----

$(HOSTED)/library.a: $(patsubst %.c,$(HOSTED)/obj/%.o,$(wildcard rt/metal/parse/*.c))

# The platform under a main of the tests' own, which plants faults and strains threads and memory.
METAL_PROBE := $(BUILD)/tools/metal_probe

$(METAL_PROBE): $(METAL_PLATFORM) $(BUILD)/obj/tests/freestanding/metal/probe.o boot/metal/linker.ld \
                $(filter $(BUILD)/obj/rt/%,$(NOT_LINUX))
	$(link_metal)

metal-tools: $(METAL) $(METAL_PROBE)

test: $(if $(filter x86_64,$(ARCH)),$(if $(call installed,$(NASM)),metal-tools))

