# `make help` lists the targets. Sources are found by their place; docs/development.md has the map.

# The architecture is the compiler's own, unless ARCH asks for the other.
CC_ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2> /dev/null || uname -m)))
ARCH    ?= $(CC_ARCH)
ARCHES  := x86_64 aarch64
ifneq ($(words $(ARCH)) $(filter $(ARCHES),$(ARCH)),1 $(ARCH))
  $(error unknown ARCH '$(ARCH)': choose one of $(ARCHES))
endif
IS_CLANG := $(findstring clang,$(shell $(CC) --version 2> /dev/null))

ifneq ($(ARCH),$(CC_ARCH))
  BUILD ?= build/$(ARCH)
  ifneq ($(IS_CLANG),)
    TARGET := --target=$(ARCH)-linux-gnu
    LINKER := -fuse-ld=lld
  else ifeq ($(origin CC),default)
    CC := $(ARCH)-linux-gnu-gcc
  else
    $(error $(CC) compiles for $(CC_ARCH), not $(ARCH): set CC to $(ARCH)-linux-gnu-gcc or clang)
  endif
endif

BUILD   ?= build
PREFIX  ?= /usr/local
PYTHON  ?= python3
MODELS  ?= .models
DATA    ?= ../shared/data
SECONDS ?= 60

ENGINE := $(if $(filter build,$(BUILD)),engine,$(BUILD)/engine)
HOSTED := $(BUILD)/hosted

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.PHONY: bench all install dist run models hosted tools other aarch64 unit test fuzz clean help FORCE

# $(call find,FOLDERS,PATTERNS): every matching file below the folders.
find = $(sort $(foreach path,$(wildcard $(addsuffix /*,$1)), \
         $(filter $2,$(path)) $(call find,$(path),$2)))
# $(call record,TEXT): keeps the target holding the text, so that it is newer only after a change.
record = @mkdir -p $(@D); echo '$1' | cmp -s - $@ || echo '$1' > $@
# $(call step,NAME): begins a recipe with one short line, or with the command itself under V=1.
step = @mkdir -p $(@D); $(if $(V),set -x;,printf '  %-6s %s\n' $1 $@;)

all: $(ENGINE) ## build ./engine (CC=clang, ARCH=aarch64, OPT=-O0, BUILD=folder, V=1)

# ---- The product ----

PRODUCT_FOLDERS := boot net int tok kernels gguf rt

# The folders that only one architecture builds.
FOLDERS_x86_64  := %/x86/ kernels/avx% kernels/amx/
FOLDERS_aarch64 := %/aarch64/ kernels/neon/
arch_of = $(firstword $(foreach arch,$(ARCHES),$(if $(filter $(FOLDERS_$(arch)),$(dir $1)),$(arch))) \
            $(ARCH))
for_this_arch = $(strip $(foreach file,$1,$(if $(filter $(ARCH),$(call arch_of,$(file))),$(file))))

# These are not for Linux on the CPU, and have rules of their own.
ELSEWHERE := kernels/nvidia/device/% boot/metal/% rt/metal/%

SOURCES := $(filter-out $(ELSEWHERE),$(call for_this_arch,$(call find,$(PRODUCT_FOLDERS),%.c)))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)

# WERROR= lets a compiler with newer warnings through.
WERROR       ?= -Werror
COMMON       := -std=c11 -I. -Wall -Wextra -Wconversion -Wshadow -Wvla $(WERROR) \
                -fsigned-char -fno-pie -ffunction-sections -fdata-sections
CC_INCLUDE   := $(shell $(CC) -print-file-name=include)
# The two macros keep GCC's <immintrin.h> and <limits.h> from reaching for libc's headers.
FREESTANDING := -ffreestanding -nostdinc -isystem $(CC_INCLUDE) \
                -D_MM_MALLOC_H_INCLUDED -D_LIBC_LIMITS_H_ -U_FORTIFY_SOURCE \
                -fno-stack-protector -fstack-clash-protection -fno-asynchronous-unwind-tables -O2
BASE_x86_64  := -march=x86-64 -fcf-protection=none
# Outline atomics would call libgcc. Clang before 18 has no stack probes here, and warns of it.
BASE_aarch64 := -march=armv8-a -mno-outline-atomics -mbranch-protection=none \
                -mfix-cortex-a53-835769 -Wno-unused-command-line-argument
LINK_aarch64 := -Wl,--fix-cortex-a53-843419,-z,max-page-size=65536

# Vector registers are allowed by folder or by file. Elsewhere floating point does not compile.
ISA_kernels/avx2/    := -O3 -mavx2 -mbmi2
ISA_kernels/avxvnni/ := -O3 -mavx2 -mbmi2 -mavxvnni
ISA_kernels/avx512bw/ := -O3 -mavx2 -mbmi2 -mavx512f -mavx512bw -mavx512dq -mavx512vl
ISA_kernels/avx512/  := $(ISA_kernels/avx512bw/) -mavx512vnni
ISA_kernels/         := -O3
ISA_kernels/scalar/  := -O3
ISA_int/model/       := -O3
ISA_gguf/            := -O3
ISA_rt/memory.c      := -O2
ISA_rt/x86/sha256.c  := -O2 -msse4.1 -msha
# GCC's first scheduling pass hoists loads until the registers spill. Clang ignores the flag.
ISA_kernels/neon/    := -O3 -march=armv8.2-a+dotprod -fno-schedule-insns \
                        -Wno-ignored-optimization-argument
ISA_rt/aarch64/long_moves.c := -O2
ISA_rt/aarch64/sha256.c     := -O2 -march=armv8-a+crypto
ISA_tests/kernels/x86/ := -mavx2 -mbmi2
isa = $(or $(ISA_$1),$(ISA_$(dir $1)))
ALL_ISAS := $(foreach name,$(sort $(filter ISA_%,$(.VARIABLES))),$(name) $($(name)))

# OPT is one level for every file of the product. It comes last, and a compiler obeys its last -O.
LEVELS := -O0 -O1 -O2 -O3 -Os
ifneq ($(OPT),$(firstword $(filter $(LEVELS),$(OPT))))
  $(error unknown OPT '$(OPT)': choose one of $(LEVELS))
endif

# A rules.mk gives one file more flags in FLAGS_path.
own_flags = $(if $(FLAGS_$1), $(FLAGS_$1))
product_flags = $(COMMON) $(FREESTANDING) $(BASE_$(call arch_of,$1)) \
                $(or $(call isa,$1),-mgeneral-regs-only)$(call own_flags,$1) $(CFLAGS)$(if $(OPT), $(OPT))
link_product = $(call step,LINK) $(CC) $(TARGET) $(LINKER) -nostdlib -static -T linker.ld \
               $(LINK_$(ARCH)) $(LDFLAGS) -Wl,--gc-sections,--build-id=none $(filter %.o,$^) -o $@

$(ENGINE): $(OBJECTS) linker.ld $(BUILD)/sources
	$(link_product)

$(BUILD)/obj/%.o: %.c $(BUILD)/flags
	$(call step,CC) $(CC) $(TARGET) $(call product_flags,$<) -MMD -MP -c $< -o $@

# $(call embeds,SOURCE): its objects. The compiler does not list the files that EMBED puts in.
embeds = $(foreach tree,$(BUILD) $(HOSTED),$(tree)/obj/$(1:.c=.o))
$(call embeds,net/api/mcp_tools.c): net/api/mcp_tools.json
$(call embeds,net/api/page_routes.c): $(wildcard net/api/page/*)

$(BUILD)/flags: FORCE
	$(call record,$(CC) $(TARGET) $(call product_flags,) $(ALL_ISAS) $(LDFLAGS))

$(BUILD)/sources: FORCE
	$(call record,$(SOURCES) $(TEST_SOURCES))

install: $(ENGINE) ## copy it to PREFIX/bin, under DESTDIR if that is set
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 $(ENGINE) '$(DESTDIR)$(PREFIX)/bin/engine'

# ---- Binaries to hand out ----

DIST        := $(BUILD)/dist
CROSS_ARCH  := $(filter-out $(CC_ARCH),$(ARCHES))
CROSS_CC    := $(if $(IS_CLANG),$(CC),$(CROSS_ARCH)-linux-gnu-gcc)
CROSS_LD    := $(if $(IS_CLANG),ld.lld,$(CROSS_ARCH)-linux-gnu-ld)
CROSS_BUILD := $(BUILD)/$(CROSS_ARCH)$(if $(IS_CLANG),-clang)

installed = $(shell command -v $1)
# $(call made_by,ARCH,COMPILER,LINKER): prints what someone needs to get the same bytes.
made_by = echo 'engine-$1'; $2 --version | sed 's/^/  /;q'; $3 --version | sed 's/^/  /;q'

ifneq ($(filter dist,$(MAKECMDGOALS)),)
  $(if $(filter $(ARCH),$(CC_ARCH)),,$(error make dist builds for both processors: leave ARCH out))
  $(foreach tool,$(firstword $(CROSS_CC)) $(CROSS_LD),$(if $(call installed,$(tool)),, \
    $(error make dist needs $(tool) to build for $(CROSS_ARCH), and it is not installed)))
endif

dist: $(ENGINE) ## write the x86-64 and AArch64 binaries and their SHA256SUMS to build/dist
	@rm -rf $(DIST)
	@$(MAKE) ARCH=$(CROSS_ARCH) CC='$(CROSS_CC)' BUILD=$(CROSS_BUILD)
	@install -D -m 755 $(ENGINE) $(DIST)/engine-$(CC_ARCH)
	@install -m 755 $(CROSS_BUILD)/engine $(DIST)/engine-$(CROSS_ARCH)
	@export LC_ALL=C; { $(call made_by,$(CC_ARCH),$(CC),ld); \
	  $(call made_by,$(CROSS_ARCH),$(CROSS_CC),$(CROSS_LD)); \
	  printf 'GPU kernels of engine-x86_64\n  %s\n  ptxas: %s\n' '$(GPU_CC_VERSION)' '$(PTXAS_VERSION)'; \
	  echo 'OPT=$(OPT) CFLAGS=$(CFLAGS) LDFLAGS=$(LDFLAGS)'; } > $(DIST)/TOOLCHAIN
	@cd $(DIST) && sha256sum $(ARCHES:%=engine-%) > SHA256SUMS && cat SHA256SUMS

# ---- Models ----

OWNER_SmolLM2-1.7B-Instruct := HuggingFaceTB
OWNER_SmolLM2-135M-Instruct := HuggingFaceTB
OWNER_gpt2                  := openai-community
OWNER_all-MiniLM-L6-v2      := sentence-transformers
OWNER_ms-marco-MiniLM-L6-v2 := cross-encoder

DEFAULT_MODEL := $(MODELS)/SmolLM2-1.7B-Instruct-Q4_K_M.gguf
SMALL_MODEL   := $(MODELS)/SmolLM2-135M-Instruct-Q4_K_M.gguf
DOWNLOAD      := $(if $(MODEL),$(if $(filter-out small,$(MODEL)),,$(SMALL_MODEL)),$(DEFAULT_MODEL))
ENCODERS      := $(MODELS)/all-MiniLM-L6-v2-F16.gguf $(MODELS)/ms-marco-MiniLM-L6-v2-F16.gguf

define fetch_and_convert
@sh boot/models/fetch.sh $(OWNER_$*)/$* $< $(MODELS)/$*
$(dir $(ENGINE))engine convert $(MODELS)/$* $@ --type $1
endef

# Converted again when the converter changes, not whenever the engine is linked.
$(MODELS)/%-Q4_K_M.gguf: boot/models/%.sha256 $(call find,gguf,%.c %.h) | $(ENGINE)
	$(call fetch_and_convert,Q4_K_M)

$(MODELS)/%-F16.gguf: boot/models/%.sha256 $(call find,gguf,%.c %.h) | $(ENGINE)
	$(call fetch_and_convert,F16)

run: $(ENGINE) $(DOWNLOAD) ## download SmolLM2-1.7B and serve it (MODEL=small, MODEL=path, ARGS)
	exec $(dir $(ENGINE))engine serve -m '$(or $(DOWNLOAD),$(MODEL))' $(ARGS)

models: $(SMALL_MODEL) $(MODELS)/gpt2-Q4_K_M.gguf $(ENCODERS) ## download and convert the models that tests use

# ---- The same sources on libc, with sanitizers ----

TEST_SOURCES := $(call for_this_arch,$(call find,tests,%.c))
UNIT_TESTS   := $(filter %_test.c,$(TEST_SOURCES))
TOOLS        := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
REPLAYERS    := $(patsubst tests/fuzz/%.c,$(BUILD)/replay/%,$(wildcard tests/fuzz/*.c))

# libc and tests/hosted/platform.c stand in for these.
NOT_HOSTED := boot/linux/% rt/linux/device.c rt/linux/environment.c rt/linux/thread.c rt/memory.c
LIBRARY_SOURCES := $(filter-out $(NOT_HOSTED),$(SOURCES)) \
  $(filter-out %_test.c $(addprefix tests/,tools/% fuzz/% hosted/% freestanding/% nvidia/capture/%),$(TEST_SOURCES))
LIBRARY := $(HOSTED)/obj/tests/hosted/platform.o $(HOSTED)/library.a

# Probed once, on first use: empty if the compiler cannot build and run a sanitized program.
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZE ?= $(eval SANITIZE := $(shell mkdir -p $(HOSTED) && echo 'int main(void) { return 0; }' | \
  $(CC) $(SANITIZERS) -no-pie -xc - -o $(HOSTED)/probe 2> /dev/null && \
  ASAN_OPTIONS=detect_leaks=0 $(HOSTED)/probe && echo $(SANITIZERS)))$(SANITIZE)

hosted_flags = $(COMMON) -DUNROLLED= -O1 -g1 -fno-omit-frame-pointer $(subst -O3,-O2,$(call isa,$1)) \
               $(if $(filter tests/%,$1),-D_GNU_SOURCE=)$(call own_flags,$1) $(CFLAGS)
link_hosted = $(call step,LINK) $(CC) $(SANITIZE) -no-pie -Wl,--gc-sections \
              $(filter %.o %.a,$^) -pthread -lm -o $@

.SECONDARY: $(TEST_SOURCES:%.c=$(HOSTED)/obj/%.o)

$(HOSTED)/obj/%.o: %.c $(HOSTED)/flags
	$(call step,CC) $(CC) $(call hosted_flags,$<) $(SANITIZE) -MMD -MP -c $< -o $@

$(HOSTED)/flags: FORCE
	$(call record,$(CC) $(call hosted_flags,) $(ALL_ISAS) $(SANITIZE))

$(HOSTED)/library.a: $(LIBRARY_SOURCES:%.c=$(HOSTED)/obj/%.o) $(BUILD)/sources
	$(call step,AR) rm -f $@ && $(AR) qcsT $@ $(filter %.o,$^)

$(HOSTED)/engine: $(HOSTED)/obj/tests/hosted/engine_main.o $(LIBRARY)
	$(link_hosted)

$(BUILD)/tools/%: $(HOSTED)/obj/tests/tools/%.o $(LIBRARY)
	$(link_hosted)

$(BUILD)/replay/%: $(HOSTED)/obj/tests/fuzz/%.o $(HOSTED)/obj/tests/hosted/replay_main.o $(LIBRARY)
	$(link_hosted)

$(BUILD)/fuzzer/%: $(HOSTED)/obj/tests/fuzz/%.o $(LIBRARY)
	$(link_hosted) -fsanitize=fuzzer

# With T, only the files that define such tests are compiled.
CHOSEN_TESTS := $(or $(if $(T),$(shell grep -l 'TEST.$(T)' /dev/null $(UNIT_TESTS))),$(UNIT_TESTS))
UNIT := $(HOSTED)/unit$(if $(T),-$(T))

$(UNIT): $(CHOSEN_TESTS:%.c=$(HOSTED)/obj/%.o) $(HOSTED)/obj/tests/hosted/unit_main.o $(LIBRARY)
	$(link_hosted)

hosted: $(HOSTED)/engine ## build the engine with ASan and UBSan, as build/hosted/engine

# Tools with no libc: they try the parts of the runtime that hosted programs replace.
PROBES := $(patsubst tests/freestanding/%.c,$(BUILD)/tools/%,$(wildcard tests/freestanding/*.c))

$(PROBES): $(BUILD)/tools/%: $(BUILD)/obj/tests/freestanding/%.o linker.ld \
                             $(filter $(BUILD)/obj/rt/% $(BUILD)/obj/boot/linux/%,$(OBJECTS))
	$(link_product)

tools: $(TOOLS) $(PROBES) ## build the programs that test scripts use, into build/tools

# ---- Checks ----

# Tests compare the engine with the other compiler's, where that one is installed.
OTHER_CC = $(if $(IS_CLANG),gcc,clang)

other: ## build build/other/engine, with whichever of GCC and Clang is not CC
	@if command -v $(OTHER_CC) > /dev/null; then $(MAKE) CC=$(OTHER_CC) BUILD=$(BUILD)/other; fi

aarch64: ## cross-build into build/aarch64 and build/aarch64-clang, with the tools that are installed
	$(if $(call installed,aarch64-linux-gnu-gcc),@+$(MAKE) ARCH=aarch64 CC=aarch64-linux-gnu-gcc \
	  BUILD=$(BUILD)/aarch64 all $(BUILD)/aarch64/tools/runtime_probe)
	$(if $(and $(call installed,clang),$(call installed,ld.lld)),@+$(MAKE) ARCH=aarch64 CC=clang \
	  BUILD=$(BUILD)/aarch64-clang)

run_tests = BUILD='$(BUILD)' ENGINE='$(ENGINE)' UNIT='$(UNIT)' CC='$(CC)' PYTHON='$(PYTHON)' \
            MODELS='$(MODELS)' DATA='$(DATA)' STRICT='$(STRICT)' sh tests/run.sh

unit: $(UNIT) ## run the unit tests (T=prefix for some)
	@$(run_tests) --unit $(T)

test: all other aarch64 hosted tools $(UNIT) $(REPLAYERS) ## run every test (STRICT=1)
	@$(run_tests)

fuzz: ## run the fuzz target F=name for SECONDS=60; needs Clang
	@test -f 'tests/fuzz/$(F).c' || \
	  { echo 'make fuzz: set F to one of: $(notdir $(REPLAYERS))' >&2; exit 2; }
	@$(MAKE) BUILD=$(BUILD)/fuzz CC=clang SANITIZE='$(SANITIZERS) -fsanitize=fuzzer-no-link' \
	  $(BUILD)/fuzz/fuzzer/$(F)
	@mkdir -p $(BUILD)/fuzz/corpus/$(F) tests/fuzz/corpus/$(F)
	$(BUILD)/fuzz/fuzzer/$(F) -max_total_time=$(SECONDS) -timeout=20 $(ARGS) \
	  -artifact_prefix=tests/fuzz/corpus/$(F)/ $(BUILD)/fuzz/corpus/$(F) tests/fuzz/corpus/$(F)

bench: $(ENGINE) $(DOWNLOAD) ## time MODEL, beside each llama-bench in PEER if that is set (ARGS)
	$(if $(PEER),$(PYTHON) tests/bench/compare.py $(dir $(ENGINE))engine, \
	  $(dir $(ENGINE))engine bench -m) '$(or $(DOWNLOAD),$(MODEL))' $(PEER) $(ARGS)

include $(call find,$(PRODUCT_FOLDERS) tests,%/rules.mk) tests/lint.mk

clean: ## remove what was built, but not the models
	rm -rf $(BUILD) $(ENGINE) compile_commands.json

help: ## list these targets
	@sed -n 's/^\([a-z0-9_.-]*\):.* ## /\1|/p' $(filter Makefile %.mk,$(MAKEFILE_LIST)) | \
	  while IFS='|' read -r name text; do printf '  make %-22s %s\n' "$$name" "$$text"; done

-include $(call find,$(BUILD)/obj $(HOSTED)/obj,%.d)
