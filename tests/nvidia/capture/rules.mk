# What tests/nvidia/first_contact.sh runs. It is built ahead, without sanitizers, to be carried to
# a machine that has a GPU.

KIT := $(BUILD)/gpu-kit
CAPTURE := tests/nvidia/capture
CAPTURE_HEADERS := $(wildcard $(CAPTURE)/*.h rt/nvidia/*.h) kernels/nvidia/probes.h
link_capture = $(call step,LINK) $(CC) $(filter-out -fno-pie,$(COMMON)) -O1 -D_GNU_SOURCE= -fPIC \
               $1 $(filter %.c,$^) -pthread -ldl -o $@

$(KIT)/launch: $(CAPTURE)/launch.c $(CAPTURE_HEADERS)
	$(link_capture)

$(KIT)/record.so: $(CAPTURE)/record.c rt/nvidia/trace.c $(CAPTURE_HEADERS)
	$(call link_capture,-shared -fvisibility=hidden)

$(BUILD)/tools/fake_cuda/libcuda.so.1: $(CAPTURE)/fake_cuda.c $(CAPTURE_HEADERS)
	$(call link_capture,-shared)

$(BUILD)/tools/make_shaped_model: $(filter $(BUILD)/obj/gguf/%,$(OBJECTS))

.PHONY: gpu-kit
gpu-kit: $(ENGINE) $(KIT)/launch $(KIT)/record.so $(BUILD)/tools/make_shaped_model ## gather what tests/nvidia/first_contact.sh runs in build/gpu-kit
	$(if $(GPU_HEADER),,$(error no GPU kernels can be built here: see docs/gpu-build.md))
	@cp $(ENGINE) $(BUILD)/tools/make_shaped_model $(GPU_BUILD)/probes.cubin $(KIT)

tools: $(BUILD)/tools/fake_cuda/libcuda.so.1 $(KIT)/launch $(KIT)/record.so $(if $(GPU_HEADER),gpu-kit)
