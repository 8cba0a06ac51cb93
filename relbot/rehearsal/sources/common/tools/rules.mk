# The caller's launchers and flags apply, as they do under CMake.
HIPCC ?= $(firstword $(wildcard $(ROCM_PATH)/bin/hipcc) hipcc)
OFFLOAD = $(addprefix --offload-arch=,$(subst ;, ,$(PYTORCH_ROCM_ARCH)))
# Left alone, hipcc prefers an NVIDIA toolkit on the same machine.
export HIP_PLATFORM = amd

build/%.o: %.c
	@mkdir -p $(@D)
	$(subst ;, ,$(CMAKE_C_COMPILER_LAUNCHER)) $(CC) -O2 -fPIC $(CFLAGS) $(INCLUDES) -c $< -o $@

build/%.o: %.hip
	$(if $(OFFLOAD),,$(error No GPU arch specified for ROCm build. Set PYTORCH_ROCM_ARCH))
	@mkdir -p $(@D)
	$(subst ;, ,$(CMAKE_HIP_COMPILER_LAUNCHER)) $(HIPCC) -O2 -fPIC $(OFFLOAD) -c $< -o $@

LINK = mkdir -p $(@D) && $(CC) -shared $(LDFLAGS) $(filter %.o,$^) -o $@
# The GPU code is in the objects already. As upstream, remember a ROCm that the loader would not search.
ROCM_LIB = $(filter-out /lib /usr/lib,$(ROCM_PATH)/lib)
LINK_HIP = $(LINK) $(foreach folder,$(ROCM_LIB),-L$(folder) -Xlinker -rpath=$(folder)) -lamdhip64
