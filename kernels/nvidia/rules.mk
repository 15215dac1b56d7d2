# The GPU kernels: device/NAME.c -> NAME.ptx -> NAME.cubin -> NAME.h, and from those programs.h,
# which image.c is compiled with. docs/gpu-build.md describes each step.

GPU_CC ?= clang
PTXAS  ?= $(or $(call installed,ptxas),/usr/local/cuda/bin/ptxas)

# Nothing here depends on CC, OPT or CFLAGS, so the trees below build/ share one folder.
GPU_BUILD ?= $(if $(filter $(CURDIR)/build/%,$(abspath $(BUILD))/),build,$(BUILD))/nvidia
export GPU_BUILD

GPU_SOURCES := $(sort $(wildcard kernels/nvidia/device/*.c))
GPU_STEMS   := $(GPU_SOURCES:kernels/nvidia/device/%.c=$(GPU_BUILD)/%)

# Clang 14 does not know sm_90, and ptxas takes the PTX of any earlier chip.
GPU_TARGET := --target=nvptx64-nvidia-cuda -march=sm_86 -Xclang -target-feature -Xclang +ptx71
# No inline assembly may move to where fewer lanes run it.
gpu_flags = $(GPU_TARGET) -std=c11 -I. -Wall -Wextra -Wconversion -Wshadow -Wvla $(WERROR) \
            -fsigned-char -ffreestanding -nostdlibinc -fno-jump-tables -O2 \
            -Xclang -fconvergent-functions
GPU_BACK_END := $(GPU_TARGET) -O2 -mllvm -inline-threshold=1000000
PTXAS_FLAGS  := -arch=sm_90 -O3
# Two blocks of FEW_WARPS on a multiprocessor. Left alone, ptxas saves registers by loading late.
PTXAS_FLAGS_product_few := --maxntid 256,1,1 --minnctapersm 2

# Each is empty unless the tool is there and knows the target.
GPU_CC_VERSION := $(shell $(GPU_CC) $(GPU_TARGET) -S -xc /dev/null -o - > /dev/null 2>&1 && \
                    $(GPU_CC) --version | sed q)
PTXAS_VERSION  := $(if $(PTXAS),$(shell $(PTXAS) -arch=sm_90 --version 2> /dev/null | grep release))

GPU_TOOLS_LACK := $(if $(GPU_CC_VERSION),,CLANG) $(if $(PTXAS_VERSION),,PTXAS)
GPU_LACKS := $(strip $(if $(filter x86_64,$(ARCH)),$(GPU_TOOLS_LACK),X86))
GPU_HEADER := $(if $(GPU_LACKS),,$(if $(GPU_SOURCES),$(GPU_BUILD)/programs.h))
GPU_PTX    := $(if $(GPU_HEADER),$(GPU_BUILD)/programs.ptx)

ifneq ($(filter dist,$(MAKECMDGOALS)),)
  $(if $(GPU_CC_VERSION),,$(error make dist needs Clang 14 or later for the GPU kernels, and \
    '$(GPU_CC)' is not that: set GPU_CC))
  $(if $(PTXAS_VERSION),,$(error make dist needs ptxas of CUDA 12 or later for the GPU kernels, and \
    '$(PTXAS)' is not that: set PTXAS))
endif

# Without the tools, what an earlier build left is not remade.
ifneq ($(GPU_HEADER),)
.SECONDARY: $(GPU_STEMS:=.ptx) $(GPU_STEMS:=.cubin)

$(GPU_BUILD)/flags: FORCE
	$(call record,$(GPU_CC_VERSION) $(PTXAS_VERSION) $(filter-out -W%,$(gpu_flags)) $(GPU_BACK_END) \
	  $(PTXAS_FLAGS) $(PTXAS_FLAGS_product_few))

$(GPU_BUILD)/sources: FORCE
	$(call record,$(GPU_SOURCES))

# C has no word for a kernel in Clang 14, so the functions named k_... become kernels in LLVM's text.
$(GPU_BUILD)/%.ptx: kernels/nvidia/device/%.c kernels/nvidia/check_ptx.awk $(GPU_BUILD)/flags
	$(call step,PTX) $(GPU_CC) $(gpu_flags) -Xclang -disable-llvm-passes -S -emit-llvm \
	  -MMD -MP -MT $@ -MF $(@:.ptx=.d) $< -o $(@:.ptx=.ll)
	@sed '/^define /s/ void @k_/ ptx_kernel&/' $(@:.ptx=.ll) | \
	  $(GPU_CC) $(GPU_BACK_END) -S -x ir - -o $@
	@awk -v source=$< -f kernels/nvidia/check_ptx.awk $@

$(GPU_BUILD)/%.cubin: $(GPU_BUILD)/%.ptx
	$(call step,PTXAS) $(PTXAS) $(PTXAS_FLAGS) $(PTXAS_FLAGS_$*) $< -o $@

$(GPU_STEMS:=.h): %.h: %.cubin kernels/nvidia/unpack_cubin.awk
	$(call step,UNPACK) od -A n -v -t u4 $< | awk -v source=$< -f kernels/nvidia/unpack_cubin.awk > $@

$(GPU_BUILD)/programs.h: $(GPU_STEMS:=.h) $(GPU_BUILD)/sources
	$(call step,JOIN) { echo '#include <stdint.h>'; sed '/^PROGRAM/d' $(filter %.h,$^); \
	  printf '#define GPU_PROGRAMS(PROGRAM)'; \
	  sed -n 's/^PROGRAM/ &/p' $(filter %.h,$^) | tr -d '\n'; echo; } > $@

$(GPU_BUILD)/programs.ptx: $(GPU_STEMS:=.ptx) $(GPU_BUILD)/sources
	$(call step,JOIN) cat $(filter %.ptx,$^) > $@
endif

FLAGS_kernels/nvidia/image.c := $(GPU_LACKS:%=-DGPU_LACKS_%) $(addprefix -include ,$(GPU_HEADER))

$(BUILD)/gpu_flags: FORCE
	$(call record,$(FLAGS_kernels/nvidia/image.c))

$(call embeds,kernels/nvidia/image.c) $(BUILD)/lint/kernels/nvidia/image.c.ok: \
  $(GPU_HEADER) $(BUILD)/gpu_flags

# Before a second make could build the same files at the same time.
other: $(GPU_HEADER)

.PHONY: gpu-kernels
gpu-kernels: $(GPU_HEADER) ## compile and check the GPU kernels alone, and list what each uses
	$(if $(GPU_HEADER),,$(error no GPU kernels can be built here: see docs/gpu-build.md))
	@printf '%-28s %9s %9s %9s %10s\n' kernel registers barriers shared parameters
	@sed -n 's/^PROGRAM//p' $(GPU_STEMS:=.h) | tr -d '(,)' | xargs printf '%-28s %9s %9s %9s %10s\n'

-include $(wildcard $(GPU_STEMS:=.d))
