OPS = build/torchvision/csrc/ops

torchvision/_C_stable.so: $(OPS)/cpu/nms_kernel.o $(if $(WITH_HIP),$(OPS)/hip/nms_kernel.o)
	$(if $(WITH_HIP),$(LINK_HIP),$(LINK))

include tools/rules.mk
