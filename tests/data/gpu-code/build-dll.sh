#!/bin/sh
# Makes hip52_windows.dll with clang and lld 15: two source files, each for gfx906 and gfx1010.
set -eu
target=$PWD/hip52_windows.dll
cd "$(mktemp -d)"
for name in first second; do
    cat > $name.hip <<END
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long long, void *);
__attribute__((global)) void $name(float *x) { x[0] += 1.0f; }
END
    clang-15 -x hip --target=x86_64-pc-windows-msvc -nogpuinc -nogpulib -O2 \
        --offload-arch=gfx906 --offload-arch=gfx1010 -c $name.hip -o $name.obj
done
imports() {
    library=$1
    shift
    printf '%s\n' "LIBRARY $library.dll" EXPORTS "$@" > "$library.def"
    llvm-dlltool-15 -m i386:x86-64 -d "$library.def" -l "$library.lib"
}
imports amdhip64_6 hipLaunchKernel __hipPopCallConfiguration __hipRegisterFatBinary \
    __hipRegisterFunction __hipUnregisterFatBinary
imports VCRUNTIME140 atexit
imports KERNEL32 __delayLoadHelper2
lld-link-15 /dll /noentry /brepro /noimplib /opt:noref /delayload:amdhip64_6.dll "/out:$target" ./*.obj ./*.lib
