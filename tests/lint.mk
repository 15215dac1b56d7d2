# Formatting and static checks. Each file that passes leaves a stamp, so a second run is quick.

LINTED := $(call find,$(PRODUCT_FOLDERS) tests,%.c %.h %.py %.sh) $(wildcard .ci/run)
FILES  ?= $(LINTED)
JOBS   ?= $(shell nproc)
RUFF   ?= ruff
LINT   := $(BUILD)/lint

.PHONY: fmt lint lint-files

# $(call gcc_for,FILE) and $(call target_of,FILE): a file of the other architecture is checked too.
gcc_for   = $(if $(filter $(CC_ARCH),$(call arch_of,$1)),gcc,$(call arch_of,$1)-linux-gnu-gcc)
target_of = --target=$(call arch_of,$1)-linux-gnu
# $(call lint_flags,FILE,COMPILER): the flags that the file is really built with.
lint_flags = $(if $(filter tests/%,$1),$(call hosted_flags,$1),$(subst \
               $(CC_INCLUDE),$$($2 -print-file-name=include),$(call product_flags,$1)))
# The path analyzer is most of the time taken: bound it, and spare the tests.
TIDY_BOUND := -Xclang -analyzer-config -Xclang max-nodes=20000 -fno-caret-diagnostics
tidy_flags = $(if $(filter tests/%,$1),'--checks=-clang-analyzer-*') -- \
             $(call target_of,$1) $(call lint_flags,$1,clang) $(TIDY_BOUND)

fmt: ## format the sources (FILES="..." for some)
	$(if $(filter %.c %.h,$(FILES)),@clang-format -i $(filter %.c %.h,$(FILES)))
	$(if $(filter %.py,$(FILES)),@$(RUFF) check -q --select I --fix $(filter %.py,$(FILES)))
	$(if $(filter %.py,$(FILES)),@$(RUFF) format -q $(filter %.py,$(FILES)))

lint: ## check format, warnings and static analysis (FILES="..." for some)
	@$(MAKE) -j$(JOBS) --keep-going --output-sync lint-files

lint-files: $(patsubst %,$(LINT)/%.ok,$(filter $(LINTED),$(FILES:./%=%)))
	$(if $(filter-out $(wildcard $(FILES)),$(FILES)), \
	  $(error no such file: $(filter-out $(wildcard $(FILES)),$(FILES))))
	@echo 'lint: $(words $^) files are clean'

$(LINT)/%.c.ok: %.c .clang-format .clang-tidy tests/lint.mk $(BUILD)/flags
	$(call step,LINT) clang-format --dry-run -Werror $<
	@$(call gcc_for,$<) $(call lint_flags,$<,$(call gcc_for,$<)) -fsyntax-only \
	  -MMD -MP -MT $@ -MF $(@:.ok=.d) $<
	@clang $(call target_of,$<) $(call lint_flags,$<,clang) -fsyntax-only $<
	@clang-tidy --quiet $< $(call tidy_flags,$<)
	@touch $@

# Only Clang compiles these. The shorter stem makes this rule win.
$(LINT)/kernels/nvidia/device/%.c.ok: kernels/nvidia/device/%.c .clang-format .clang-tidy \
                                      tests/lint.mk kernels/nvidia/rules.mk
	$(call step,LINT) clang-format --dry-run -Werror $<
	@clang $(gpu_flags) -fsyntax-only -MMD -MP -MT $@ -MF $(@:.ok=.d) $<
	@clang-tidy --quiet $< -- $(gpu_flags) $(TIDY_BOUND)
	@touch $@

$(LINT)/%.h.ok: %.h .clang-format
	$(call step,LINT) clang-format --dry-run -Werror $< && touch $@

$(LINT)/%.py.ok: %.py .ruff.toml
	$(call step,LINT) $(RUFF) check -q $< && $(RUFF) format -q --diff $< && touch $@

$(LINT)/%.ok: % tests/lib.sh
	$(call step,LINT) shellcheck --external-sources $< && touch $@

define compile_command
@printf '{"directory": "%s", "file": "$1", "command": "clang %s -c $1"},\n' \
  "$$PWD" "$(strip $(if $(filter $(GPU_SOURCES),$1),$(gpu_flags), \
    $(call target_of,$1) $(call lint_flags,$1,clang)))" >> $@

endef

compile_commands.json: FORCE ## write the compilation database, for clangd
	@echo '[' > $@
	$(foreach file,$(SOURCES) $(GPU_SOURCES) $(TEST_SOURCES),$(call compile_command,$(file)))
	@sed -i '$$s/,$$/]/' $@

-include $(wildcard $(LINTED:%=$(LINT)/%.d))
