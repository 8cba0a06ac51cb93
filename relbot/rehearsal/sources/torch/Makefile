.PHONY: all
all: torch/_C$(EXT_SUFFIX) torch/lib/libtorch_cpu.so $(if $(WITH_HIP),torch/lib/libtorch_hip.so)

include tools/rules.mk

build/torch/csrc/Module.o: INCLUDES = -I$(PYTHON_INCLUDE) -Ithird_party/tinyblas \
	$(if $(WITH_HIP),-DARCH_FLAGS='"$(subst ;, ,$(PYTORCH_ROCM_ARCH))"')

torch/_C$(EXT_SUFFIX): build/torch/csrc/Module.o torch/lib/libtorch_cpu.so
	$(LINK) -Ltorch/lib -ltorch_cpu -Wl,-rpath,'$$ORIGIN/lib'

torch/lib/libtorch_cpu.so: build/third_party/tinyblas/tinyblas.o
	$(LINK)

# tools/amd_build/build_amd.py writes this source. As upstream, the build never runs it.
torch/lib/libtorch_hip.so: build/aten/src/ATen/native/hip/Blas.o
	$(LINK_HIP)
