# As upstream, there are no HIP kernels here.
src/torchaudio/lib/libtorchaudio.so: build/src/libtorchaudio/lfilter.o
	$(LINK)

include tools/rules.mk
