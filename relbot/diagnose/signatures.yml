# The failures that `relbot explain` knows. docs/troubleshooting.md describes the fields.
# Patterns are searched for in one line at a time, by both Python's `re` and Rust's `regex`: so no look-around
# and no back-references. Keep `match` off the lines of healthy logs: each hit costs as much as 30 kB of log.
# `\W+` stands for a quotation mark, which differs by tool and locale.

signatures:
  - id: disk-full
    cause: The disk, or a quota on it, is full.
    fix: >-
      Remove old work trees, caches and container images, or choose a larger disk with `--work-dir`.
      A small /tmp fills up too: set TMPDIR.
    transient: true
    rank: first
    variants:
      - No space left on device
      - '[Dd]isk quota exceeded'
      - There is not enough space on the disk
      - 'ENOSPC: no space left'
      # relbot's own
      - 'GB free, and the build needs about'

  - id: out-of-memory
    cause: Memory ran out, so a compiler or linker was killed or could not allocate.
    fix: >-
      Run the build again with fewer jobs (`--jobs`, or MAX_JOBS by hand); it carries on from the cache.
      If one job is already too much, add swap or RAM.
    transient: true
    variants:
      - Killed signal terminated program
      - 'internal compiler error: Killed'
      - 'unable to execute command: Killed'
      - terminated with signal 9\b
      - 'LLVM ERROR: out of memory'
      - virtual memory exhausted
      - out of memory allocating \d+ bytes
      - '(?:ld|ld\.\w+|as|ar|ranlib|lto1): .*(?:[Mm]emory exhausted|[Oo]ut of memory)'
      - '(?:fork|posix_spawnp?|mmap|[Ee]rrno 12\]|link failed):? Cannot allocate memory'
      - 'Out of memory: Kill(?:ed)? process'
      - 'fatal: Out of memory'
      - 'FAILED: \[code=137\]'
      - 'make(?:\[\d+\])?: \*\*\* .*\] (?:Killed|Error 137)'
      - '\d+ Killed\s+\S'
      - 'died with <Signals\.SIGKILL'
      - 'C10(?:60|02): compiler is out of heap space'
      - '(?:^|\s)MemoryError(?::|\s*$)'
      - match: 'what\(\): +std::bad_alloc'
        near: 'FAILED: |Building \w+ object|Linking \w+ '
      - match: '(?:^|\s)Killed\s*$'
        near: 'FAILED: |Building \w+ object|Linking \w+ '
      # relbot's own
      - 'GB of memory is free; one job alone needs'
      - 'ran out of memory with a single job'

  - id: network
    cause: A clone, a submodule fetch or a download failed on the network.
    fix: Run it again. If it keeps failing, check DNS and the proxy settings, or point `upstream` at a mirror.
    transient: true
    variants:
      - '(?:Could not|Couldn.t|[Uu]nable to) resolve (?:host|proxy)'
      - Temporary failure (?:in name resolution|resolving)
      - '(?:Errno -[235]\]|lookup address information:) (?:Name or service not known|No address associated)'
      - getaddrinfo failed
      - (?:Failed to connect to|connect to host) \S+ port \d+
      - (?:Couldn.t|Could not) connect to server
      - '(?:Recv|Send) failure: '
      - 'RPC failed; (?:curl|HTTP (?:5\d\d|408|429)|result=)'
      - 'fatal: (?:early EOF|[Tt]he remote end hung up unexpectedly|unable to connect to )'
      - unexpected disconnect while reading sideband packet
      - '(?:GnuTLS recv error|gnutls_handshake\(\) failed|OpenSSL SSL_(?:read|connect)|SSL connection timeout)'
      - '(?:Operation|Connection|Resolving) timed out after \d+|Operation too slow|Empty reply from server'
      - 'curl: \((?:5|6|7|18|28|35|52|55|56|92)\)'
      - 'status_code: (?:5|6|7|18|28|35|52|55|56|92)\s*$'
      - '(?:Timeout was reached|Failure when receiving data from the peer|Transferred a partial file)'
      - '(?:URL returned error:|HTTP [Ee]rror|HTTP status \w+ error \(|awaiting response\.\.\.) ?(?:5\d\d|408|429)\b'
      - 'HTTPError: (?:5\d\d|429) |too many 5\d\d error responses'
      - '(?:ReadTimeoutError|ConnectTimeoutError|IncompleteRead|RemoteDisconnected|ChunkedEncodingError): '
      - Max retries exceeded with url
      - '<urlopen error (?:timed out|\[(?:Errno (?:10[14]|11[013])|WinError 100\d\d)\])'
      - '(?:error sending request for url|Request failed after \d+ retries|due to network timeout)'
      - 'incomplete-download|Download failed after \d+ attempts'
      - 'failed: (?:Connection (?:timed out|refused)|Network is unreachable|No route to host)\.'
      - match: (?:Connection reset by peer|Connection timed out|Network is unreachable)
        near: '(?i)https?://|clon(?:e|ing)|download|fetch|submodule'
      - match: 'fatal: clone of \S+ into submodule path .* failed|Failed to clone \S+ a second time'
        unless: '(?i)not found|does not exist|error: 40[134]|denied|Authentication|could not read Username|not allowed|No space left|too long|already exists'
      # pip only warns that the index is unreachable, and then blames the package.
      - match: 'Could not find a version that satisfies .*\(from versions: none\)'
        near: 'Retrying \(Retry\(total=0.*after connection broken by'
      # relbot's own
      - 'Cannot read \S+: (?:no answer in time|no connection|the transfer was interrupted|the server answered (?:5\d\d|408|429))'
    # A refused certificate is refused again on every try.
    unless: '(?i)certificate.verify.failed|invalid peer certificate|certificate problem|certificate verification failed'
    cleared-by:
      - Retry scheduled
      - 'Submodule path \S+ checked out'
      - 'Successfully (?:installed|downloaded) '
      - Installed \d+ packages? in
      - '-- Downloading\.\.\. done'
      - '-- Build files have been written to'

  - id: runner-lost
    cause: The runner stopped answering, or was shut down, in the middle of the job.
    fix: >-
      Check that the machine is up and its runner service is running, then build again: the compiler cache
      keeps what was done. If it recurs, lower `jobs`, since a starved machine drops its runner.
    transient: true
    variants:
      - runner\b.*lost communication with the server
      - The runner has received a shutdown signal
      - We stopped hearing from agent

  - id: cmake-policy
    cause: CMake 4 refuses a subproject that declares a minimum version below 3.5.
    fix: Set CMAKE_POLICY_VERSION_MINIMUM=3.5, or build with `cmake<4`.
    variants:
      - Compatibility with CMake < 3\.5 has been removed
      - add -DCMAKE_POLICY_VERSION_MINIMUM=3\.5 to try configuring anyway

  - id: ck-unknown-arch
    cause: The copy of Composable Kernel in this torch has no entry for the GPU.
    fix: >-
      Apply relbot's Composable Kernel patches (`relbot recipe --apply`), or add the GPU to the lists in
      ck/ck.hpp and ck_tile/core/config.hpp. From torch 2.9, USE_ROCM_CK_GEMM=0 should avoid these headers.
    variants:
      - 'error: .*\bCK_(?:TILE_)?BUFFER_RESOURCE_3RD_DWORD'

  - id: torch-too-old-for-rocm
    cause: This torch predates a breaking change in the ROCm that it is built with.
    fix: >-
      Pair this torch with an older ROCm, build a newer torch, or set `upstream.torch` to AMD's fork, whose
      release branches carry the fixes.
    variants:
      - match: 'error: .*(?:constant expression|[Ii]nvalid-constexpr|variable length array)'
        near: 'warpSize|get_warp_size|C10_WARP_SIZE|get_id\.hpp|wavefrontsize'
      - 'error: .*(?:undeclared identifier|macro) \W+__AMDGCN_WAVEFRONT_SIZE'
      - 'error: \W+__AMDGCN_WAVEFRONT_SIZE\w*\W+was not declared'
      - 'error: (?:unknown type name|use of undeclared identifier) \W*(?:hipblasDatatype_t|hipblas\w+_v2|HIPBLAS_[RC]_\d+[FBI])\b'
      - 'error: \W+(?:hipblasDatatype_t|hipblas\w+_v2|HIPBLAS_[RC]_\d+[FBI])\W+(?:was not|has not been|does not name)'
      - 'error: .*no member named \W+gcnArch\b'

  - id: asm-unsupported-arch
    cause: The source uses inline assembly, or a built-in, that this GPU does not have.
    fix: Patch that code out for this GPU, turn off the part that holds it, or use a ROCm whose headers know the GPU.
    variants:
      - 'error: instruction not supported on this GPU'
      - 'error: .*__builtin_amdgcn_\w+\W+needs target feature'
      - 'error: Illegal instruction detected: '
      - 'Cannot select: intrinsic %llvm\.amdgcn'
      - match: 'error: (?:invalid (?:operand for )?instruction|not a valid operand|operands are not valid for this GPU|\w+ modifier is not supported on this GPU)'
        near: '<inline asm>|\bgfx\d|\b(?:v|s|ds|buffer)_[a-z]\w+ [vs]\[?\d'

  - id: missing-include
    cause: A source file uses {name} without including <cstdint>, which GCC 15's headers no longer bring along.
    fix: >-
      Add `#include <cstdint>` to that file with a patch, put `-include cstdint` in CXXFLAGS, or build with
      GCC 14 or older.
    unnamed: a fixed-width integer type
    variants:
      - 'error: \W+(?:std::)?(?P<name>u?int(?:_fast|_least)?(?:8|16|32|64|ptr|max)_t)\W+(?:in namespace \W+std\W+)?(?:does not name a type|was not declared|has not been declared|is not a member of)'
      - 'error: (?:unknown type name|use of undeclared identifier|no (?:type|member) named) \W+(?P<name>u?int(?:_fast|_least)?(?:8|16|32|64|ptr|max)_t)\b'
      - match: 'note: \W+(?P<name>[\w:]+)\W+is defined in header \W+cstdint'
        warning: true

  - id: missing-libstdcxx-headers
    cause: ROCm's clang cannot find the standard C++ library, because it picked a GCC whose C++ part is not installed.
    fix: >-
      Run `hipcc -v` and read "Selected GCC installation". Install libstdc++-N-dev (or g++-N) for that
      number N.
    variants:
      - 'error: \W(?:c(?:math|stdlib|stdint|stddef|stdio|string|assert|limits|float|time)|algorithm|array|atomic|chrono|complex|functional|iostream|limits|map|memory|mutex|new|regex|string|thread|tuple|type_traits|utility|vector|bits/c\+\+config\.h)\W file not found'
      - 'error: .*Could not find standard C\+\+ header'
      - (?:unable to find library|cannot find) -lstdc\+\+

  - id: cxx-flag-on-c
    cause: The build gives a C++ standard to a C file. GCC only warns of that, but clang stops.
    fix: Build the host code with GCC, by setting CC and CXX.
    variants:
      - 'error: invalid argument \W-std=(?:c|gnu)\+\+\w+\W not allowed with \WC\W'

  - id: warning-as-error
    cause: The compiler warns ({name}), and -Werror makes that fatal. A newer compiler warns about more.
    fix: >-
      Add `-Wno-error={name}` to CFLAGS and CXXFLAGS in the recipe, or use another compiler. fbgemm under
      GCC 12 needs that for maybe-uninitialized, uninitialized and restrict.
    unnamed: WARNING
    variants:
      - 'error: .*\[-Werror(?:=|,-W)(?P<name>[\w+-]+)=?\]'
      - 'error: .*\[-Werror\]'
      - ': (?:all|some) warnings being treated as errors'
      - 'error C2220: '

  - id: aotriton-unsupported-arch
    cause: AOTriton, which the fast attention kernels need, does not support the GPU.
    fix: Build with USE_FLASH_ATTENTION=OFF and USE_MEM_EFF_ATTENTION=OFF. Either one pulls AOTriton in.
    variants:
      - 'error: argument --target_gpus: (?:expected at least one argument|invalid choice)'
      - 'aotriton: no supported target arch'

  - id: download-hash-mismatch
    cause: A file that the build downloads does not have the checksum recorded for it.
    fix: >-
      Retrying is useless: the file or the recorded checksum has to change. For AOTriton in torch 2.8.0 on
      ROCm 7.0, build AMD's fork (release/2.8) or apply pytorch pull request 158420.
    variants:
      - match: 'Hash mismatch, removing|does not match expected value'
        near: '(?:SHA\d+|MD5) hash of|Hash mismatch, removing'
        warning: true
      - file DOWNLOAD HASH mismatch
      - THESE PACKAGES DO NOT MATCH THE HASHES
      - Hash mismatch for\s
      - computed checksums? did NOT match
      # relbot's own
      - 'has SHA-256 \w+, not \w'
    unless: File already exists but hash mismatch
    cleared-by:
      - '-- Downloading\.\.\. done'

  - id: hipify-not-run
    cause: The CUDA sources were not translated to HIP, so files that the ROCm build needs do not exist.
    fix: Run `python tools/amd_build/build_amd.py` in the checkout, delete build/, and build again.
    variants:
      - 'add_subdirectory given source "[\w/.-]*\bTHH(?:UNN)?"'
      - '(?:hip_cmake_macros|HIPConfig)\.h\.in\W* (?:does not exist|not found)'
      - '(?:c10/hip|ATen/hip)/[\w/]+\.h\W+(?:No such file or directory|file not found)'
      - match: '(?:hip_cmake_macros|HIPConfig)\.h\.in\s*$'
        near: 'CMake Error[\s\S]*does not\s+exist'
      - match: does not contain a CMakeLists\.txt file
        near: '/c10/hip\s'

  - id: pkg-resources-removed
    cause: A setup.py imports pkg_resources, which setuptools 82 removed.
    fix: Install `setuptools<82` in the build environment. torchvision needs that up to 0.26.
    variants:
      - No module named \W*pkg_resources\b

  - id: setup-py-removed
    cause: From torch 2.14, setup.py no longer builds anything.
    fix: >-
      Install the build requirements and run `python -m build --wheel --no-isolation`, which also works on
      older releases.
    variants:
      - 'error: \W*python setup\.py [\w -]*\W* is deprecated'
      - 'is deprecated: PyTorch is built with'
      - PyTorch is built with scikit-build-core

  - id: missing-rocm-version-file
    cause: CMake reads ROCm's .info/version-dev, which this installation does not have.
    fix: >-
      Build torchaudio with USE_ROCM=0, as `relbot build` does then: upstream's has no HIP kernels. Or
      write ROCm's version, such as 6.4.3-0, into that file.
    variants:
      - match: '\.info/version-dev\W?\s*$'
        near: failed to open for reading

  - id: missing-rocm-version-header
    cause: torch reads ROCm's version from rocm-core/rocm_version.h, which is missing or incomplete here.
    fix: >-
      Install rocm-core. Where the distribution has none, write include/rocm-core/rocm_version.h in ROCm's folder,
      and define ROCM_VERSION_MAJOR, ROCM_VERSION_MINOR, ROCM_VERSION_PATCH and the string ROCM_BUILD_INFO in it.
    variants:
      - '\*{3} rocm_version\.h could not be found'
      - 'error: use of undeclared identifier \WROCM_BUILD_INFO\W'
      - 'error: \W+ROCM_BUILD_INFO\W+was not declared'

  - id: missing-rocm-package
    cause: The build cannot find {name}, which is part of ROCm.
    fix: >-
      Install the development package of {name}, or a complete ROCm SDK, and point ROCM_PATH at it. torch
      wants every library, even those with no kernels for the GPU.
    unnamed: a library
    variants:
      # From the heading, since healthy logs have the same words under "CMake Warning".
      - match: 'CMake Error.*(?:\(find_package\)|FindPackageHandleStandardArgs|LoadHIP)'
        near: 'CMake Error.*(?:\n.*){0,2}?(?:providing "Find|(?:package|provided by) "|Could NOT find )(?P<name>(?i:hip|roc|miopen|rccl|hsa|amd_|AMDDevice|composable_kernel)[\w-]*)'
      - 'fatal error: \W?(?P<name>hip[\w-]*|roc[\w-]+|miopen|rccl|hsa|amd_smi|thrust)/[\w/.-]+\W+(?:No such file or directory|file not found)'
      - '(?:unable to find library|cannot find) -l(?P<name>amdhip64|hip\w+|roc\w+|MIOpen|rccl|hsa-runtime64)'
      - 'error: cannot find (?P<name>ROCm device library|HIP runtime)'
      - ROCM_PATH environment variable is set to .* but does not exist
      # relbot's own
      - 'lacks the development files of (?P<name>[\w, -]+)'
      - 'has no (?P<name>HIP) compiler'
      - 'configuration found no ROCm'

  - id: missing-system-package
    cause: The build cannot find the system package {name}.
    fix: >-
      Install pkg-config and the development package of {name} (on Debian, its name ends in -dev). With ROCm's
      pip SDK or tarball, add its lib/rocm_sysdeps/lib/pkgconfig to PKG_CONFIG_PATH instead.
    unnamed: that CMake names
    name-nearby:
      - 'were not found:[\s\S]*? - (?P<name>[\w+.-]+)'
      - '(?:No package|Package) \W(?P<name>[\w+.-]+)\W+(?:found|required by)'
      - 'Checking for modules? \W(?P<name>[\w+.-]+)'
    variants:
      - A required package was not found
      - The following required packages were not found
      - None of the required \W(?P<name>[\w+.;-]+)\W found
      - '(?:^|[^-] )Could NOT find (?P<name>PkgConfig)'
      - (?P<name>pkg-config) tool not found
      - 'fatal error: \W?(?:(?P<name>libdrm)/\w+|drm|xf86drm)\.h\W+(?:No such file or directory|file not found)'

  - id: rocm-smi-not-linked
    cause: torch 2.8 to 2.11 calls rocm_smi without linking it, and no RCCL brought it along.
    fix: >-
      Build torch 2.12 or later, set USE_DISTRIBUTED=0, or link torch_hip to rocm_smi64 with a patch. For a
      finished wheel, put ROCm's librocm_smi64.so in LD_PRELOAD.
    variants:
      - 'undefined (?:symbol:|reference to) \W?rsmi_\w+'

  - id: relocation-overflow
    cause: The library outgrew the 2 GB that 32-bit relocations can span.
    fix: >-
      Put fewer GPUs in one wheel, leave out debug information, or compile with `--offload-compress`, the
      default from torch 2.7.
    variants:
      - relocation truncated to fit
      - relocation R_\w+ out of range
      - failed to convert GOTPCREL relocation
      - '(?:error: relocation|PC-relative offset|\.eh_frame_hdr entry|additional relocation) overflow'

  - id: patch-conflict
    cause: A patch does not fit this source.
    fix: >-
      If upstream has taken the change, limit the patch's rule to older versions. Otherwise remake the patch
      against this version, with as little context as will do.
    variants:
      - 'error: patch failed: '
      - 'error: .*: (?:patch does not apply|does not exist in index|already exists in working directory)'
      - 'error: (?:corrupt patch at|No valid patches in input|could not build fake ancestor)'
      - Patch failed at \d+
      - Applied patch to .* with conflicts
      - '(?:Hunk #\d+|\d+ out of \d+ hunks?) FAILED'
      - can.t find file to patch
      - Reversed \(or previously applied\) patch detected
      - malformed patch at line
      # relbot's own
      - ': patch does not apply:'
    cleared-by:
      - Applied patch to .* cleanly

  - id: path-too-long
    cause: A path passed the Windows limit of 260 characters.
    fix: >-
      Run `git config --global core.longpaths true`, turn on LongPathsEnabled in Windows, and use a short work
      folder such as C:\b.
    variants:
      - ': File ?name too long'
      - Filename longer than 260 characters
      - The filename or extension is too long
      - (?:path, file name, or both are|The specified path is) too long
      - does not have Windows Long Path support enabled

  - id: no-wheel
    cause: The build ended without leaving a wheel.
    fix: >-
      Look at where the log stops: a build that was killed may still report success. Try again with fewer jobs
      or fewer GPUs.
    transient: true
    rank: symptom
    variants:
      - '(?:cannot (?:stat|access)|Cannot find file .or expand pattern.:) \S*\.whl'
      - 'No such file or directory: \S*dist[/\\]+[^\s/\\]*\.whl'
      - '\*\.whl\W*(?:No such file or directory|is not a valid wheel filename|looks like a filename, but the file does not exist)'
      - 'No files were found with the provided path: \S*\.whl'
      - '\b[Nn]o (?:\w+ )?wheels? (?:files? )?(?:found|(?:was|were) (?:found|built|produced))'
      # relbot's own
      - 'ended, but left no wheel'
      - 'The set is incomplete: it has no wheel of'

  - id: invalid-wheel-name
    cause: The file's name is not a valid wheel name.
    fix: >-
      As a stopgap, rename it to NAME-VERSION-PYTHON-ABI-PLATFORM.whl. Its publisher should put the GPU in the
      local version, joined by dots, at build time.
    variants:
      - is not a valid wheel filename
      - Invalid wheel filename
      - 'Invalid build number: \S+ in '
      - The wheel filename \S+ (?:is invalid|has an invalid)
      # uv takes a name with one part too many for a variant.
      - Wheel variant \S+\.whl\W requires
      # relbot's own
      - 'installers refuse this file name'
    unless: '\*\S*\.whl|Invalid wheel filename.*: \S*\*'

  - id: wrong-python
    cause: The wheel was built for another Python version or platform.
    fix: >-
      Compare the tags in its name (cp312 means Python 3.12) with `python --version`. Use that Python, or let
      `relbot install` pick the wheel for yours.
    variants:
      - is not a supported wheel on this platform
      - has no wheels with a matching\b
      - dependency is incompatible with the current platform
      - (?:doesn.t have a source distribution or wheel|has no compatible wheel) for the current
      - 'requires a different Python: '

  - id: version-mismatch
    cause: The wheel's file name and its METADATA give different versions, so installers refuse it.
    fix: >-
      Its publisher must set the full version at build time (PYTORCH_BUILD_VERSION, BUILD_VERSION) and not
      rename the file. As a stopgap, download it and give it the version that METADATA has.
    variants:
      - has (?:inconsistent version|different version in metadata)
      - Wheel version does not match filename
      - 'metadata version \S+ does not match'
      # relbot's own
      - 'it is named \S+ \S+, but \S+ says '
    cleared-by:
      - 'Successfully installed '

  - id: missing-rocblas-kernels
    cause: rocBLAS has no kernels for {name}, so the first matrix multiplication aborts. No torch wheel holds them.
    fix: >-
      `relbot install` puts the release's kernels in place. By hand, point ROCBLAS_TENSILE_LIBPATH at a folder
      that has them. If that GPU is an integrated one, hide it with HIP_VISIBLE_DEVICES.
    unnamed: this GPU
    name-nearby:
      - 'for GPU arch ?: (?P<name>gfx\w+)'
      - 'Could not load \S.*TensileLibrary_(?:lazy_)?(?P<name>gfx\w+)'
    variants:
      - 'ocBLAS error: (?:Cannot read|Could not load) '
      - 'Cannot read \S.*rocblas\W+library\W+TensileLibrary'
      - 'Cannot read TensileLibrary'
      - 'rocBLAS error: Could not initialize Tensile (?:library|host:?\s*$)'
      - 'rocBLAS error: No Tensile solution found'
      # relbot's own
      - '(?:has no|nor this ROCm has) rocBLAS kernels for (?P<name>gfx\w+)'

  - id: no-code-for-gpu
    cause: The installed torch holds no code for the GPU in use.
    fix: >-
      Unset HSA_OVERRIDE_GFX_VERSION, hide an integrated GPU with HIP_VISIBLE_DEVICES, or install a build for
      this GPU; `relbot doctor` says which it is. When building, set PYTORCH_ROCM_ARCH, and FORCE_CUDA=1 for
      torchvision.
    variants:
      - '(?:HIP|CUDA|ROCm|hip)\w* (?:[Ee]rror|failure)\b.*(?:invalid device function|no kernel image is available|device kernel image is invalid)'
      - '\bhipError(?:NoBinaryForGpu|InvalidDeviceFunction|InvalidImage)(?::|\W+\(?\d|\W in |\s*$)'
      - Unable to find code object for all current devices
      - 'No compatible code objects found for: '
      # relbot's own
      - '\.whl: it has no (?:GPU code|code for gfx)'
      - 'bundles in \S+ have code for gfx'
      - 'torch is compiled for [\w, -]+, not gfx'

  - id: hsa-override
    cause: The GPU was given code that it cannot execute. The usual reason is HSA_OVERRIDE_GFX_VERSION.
    fix: >-
      Unset HSA_OVERRIDE_GFX_VERSION, in launch scripts too, and install a build for the real GPU with
      `relbot install`. If it was not set, a ROCm library has a faulty kernel for this GPU.
    variants:
      - HSA_STATUS_ERROR_(?:INVALID_ISA|ILLEGAL_INSTRUCTION):\s
      - HSA_OVERRIDE_GFX_VERSION\S* \S+ is invalid

  - id: companion-mismatch
    cause: torchvision or torchaudio was built for another torch than the one installed.
    fix: Install torch, torchvision and torchaudio together from one build, with `relbot install`.
    variants:
      - operator torch(?:vision|audio)::\w+ does not exist
      - No such operator torch(?:vision|audio)::\w+
      - 'Error: Couldn.t load custom C\+\+ ops'
      - 'Error: Detected that PyTorch and \w+ were compiled with different'
      - partially initialized module \Wtorchvision\W.* has no attribute \Wextension
      - 'torch(?:vision|audio)\S*\.so: undefined symbol'
      - 'Error: lib(?:torch|c10)_(?:cuda|hip)\w*\.so: cannot open shared object file'
      - match: 'Error: (?:libcu\w+\.so[\d.]*: cannot open shared object file|\[WinError 127\])'
        near: 'File "[^"]*[/\\]torch(?:vision|audio)[/\\]_?extension'
      - match: 'Could not load this library: \S*torch(?:vision|audio)'
        unless: 'cannot open shared object|version \S+ not found|executable stack'
      - torch(?:vision|audio) \S+ requires torch==\S+ but you have torch
      # relbot's own
      - '\[(?:requirement-conflict|mixed-set)\] '
      - 'requires torch\S+, which excludes torch'

  - id: not-a-rocm-torch
    cause: The installed torch is the CUDA or CPU build. Usually a later `pip install` replaced the ROCm one.
    fix: >-
      Run `relbot install` again and accept its constraint, which keeps pip from replacing torch. Avoid
      `--extra-index-url` with a loose requirement. If it was built just now, its build did not find ROCm.
    variants:
      - 'Error\W+Torch not compiled with CUDA enabled'
      - Found no NVIDIA driver on your system
      - The NVIDIA driver on your system is too old
      - Your installed Caffe2 version uses CUDA but I cannot find
      - 'Error: PyTorch is not linked with support for (?:cuda|hip) devices'
      - 'Error: Cannot initialize CUDA without ATen_cuda library'
      - match: 'Error: lib(?:cu(?:dnn|blas|dart|pti|sparse|fft|rand)|nccl|nvJitLink)\w*\.so\S* (?:cannot open shared|not found in)'
        near: 'File "[^"]*[/\\]torch[/\\]__init__\.py'
      # relbot's own
      - 'torch\.version\.hip is (?:None\.|not set, so)'

  - id: system-library-too-old
    cause: The wheel needs {name}, and the library that was loaded is older.
    fix: >-
      For GLIBCXX or CXXABI, put a newer libstdc++ first; in conda, `conda install -c conda-forge libstdcxx-ng`.
      For GLIBC, use a newer system, or a wheel built on an older one.
    unnamed: a newer glibc or libstdc++
    variants:
      - version \W+(?P<name>(?:GLIBC|GLIBCXX|CXXABI|GCC)_[\w.]*\w)\W+not found

  - id: executable-stack
    cause: '{name} asks for an executable stack, which glibc 2.41 and later refuse.'
    fix: >-
      Use a newer build, or run `patchelf --clear-execstack` on that file. Old ROCm wheels need it on both
      libamdhip64.so and libhiprtc.so.
    unnamed: A library
    variants:
      - '(?:(?P<name>[\w+.-]+\.so[\w.-]*): )?cannot enable executable stack'

  - id: missing-shared-library
    cause: The loader cannot find {name}, which the wheel links against.
    fix: >-
      Install the package that holds {name}, or add its folder to LD_LIBRARY_PATH. For a ROCm library, install
      the ROCm series in the wheel's version. For libmpi, install OpenMPI; its publisher should set USE_MPI=0.
    unnamed: a library
    variants:
      - '(?P<name>[\w+.-]+): cannot open shared object file'
      - 'Error loading shared library (?P<name>[\w+.-]+)'
      - 'Error loading "[^"]*?(?P<name>[\w.-]+\.dll)" or one of its dependencies'
      - 'DLL load failed.*: The specified module could not be found'
    unless: 'ld\.so: object .* ignored'

  - id: numpy-abi
    cause: A module that was built against NumPy 1 is imported beside NumPy 2.
    fix: Run `pip install "numpy<2"`. Its publisher should build against NumPy 2, which serves both.
    variants:
      - A module that was compiled using NumPy 1\.x cannot be run
      - match: _ARRAY_API not found
        warning: true
      - 'Error: numpy\._?core\.(?:multiarray|umath) failed to import'
      - numpy\.dtype size changed, may indicate binary incompatibility
      - module compiled against ABI version 0x1000009

  - id: no-lapack
    cause: This torch was built without LAPACK, which its build does not treat as an error.
    fix: Install OpenBLAS (libopenblas-dev) or MKL on the build machine, and build again.
    variants:
      - requires compiling PyTorch with LAPACK
      - (?i:lapack) library not found in compil
      - Please (?:use PyTorch built|rebuild) with LAPACK

  - id: no-image-decoder
    cause: torchvision is built without libpng or libjpeg, which its build does not treat as an error.
    fix: >-
      Install their development files (libpng-dev and libjpeg-dev) on the build machine, and build again.
      torch is not compiled again.
    variants:
      - 'torchvision not compiled with lib(?:PNG|png|jpeg|JPEG) support'
      # relbot's own
      - 'image decoders need the development files of'

# Lines that show that every failure before them was overcome, or is of no consequence.
success:
  - 'Successfully built \S+\.whl'
  # relbot's own. Verification lists its blocking failures again at its end.
  - 'Built \S+\.whl: '
  - was short of memory; carrying on
  - failed; trying again in \d+ s
  - is left out of this release
  - '(?:==> |\[group\])Inspect the wheels'
  - '(?:^|\s)known     \S+: '

# Errors of any kind, for the first error of an unknown failure.
# `certain` ones stop a build, `likely` ones also appear in healthy logs, and `vague` ones wrap the real one.
errors:
  certain:
    - '[\w+>)]:\d+(?::\d+)?: (?:fatal )?error: '
    - '\(\d+(?:,\d+)?\) ?: (?:fatal )?error\b'
    - '(?:^|\s)CMake Error(?: at | in |:)'
    - ': (?:undefined reference to|multiple definition of|cannot find -l|internal compiler error)'
    - '(?:ninja|ld|lld|clang|clang\+\+|gcc|g\+\+|c\+\+|cc|cc1|cc1plus|hipcc|nvcc)(?:-\d+|\.exe)? ?: (?:fatal )?(?:error|fatal)\b'
    - 'LLVM ERROR: |error LNK\d+'
  likely:
    - '(?:^|\s)[\w.]*(?:Error|Exception): '
    - '(?:^|\s)(?:[Ee]rror|ERROR|[Ff]atal|FATAL)(?: error)?: '
    - 'Segmentation fault|Aborted \(core dumped\)|Illegal instruction|Memory access fault|GPU Hang|: (?:command )?not found\s*$'
  vague:
    - '(?:^|\s)FAILED: |make(?:\[\d+\])?: \*\*\* |ninja: build stopped|##\[error\]|::error\b'
    - 'subprocess-exited-with-error|metadata-generation-failed|CalledProcessError: '
  headings:  # these say what is wrong on their next line
    - ':\s*$|Preflight found \d+ problem'
  harmless:
    - 'not a git repository|No names found, cannot describe|[Nn]o tag exactly matches|/sys/class/kfd'
    - 'pip.s dependency resolver does not currently|ld\.so: object .* ignored'
