# Lets a CPU-only project find a CUDA build of torch, such as the package index's, without a CUDA toolkit.
# That torch's own TorchConfig.cmake insists on the toolkit. Any other torch is left to its own.
find_file(_torch_config Torch/TorchConfig.cmake PATHS ${CMAKE_PREFIX_PATH} NO_DEFAULT_PATH REQUIRED)
get_filename_component(TORCH_INSTALL_PREFIX "${_torch_config}/../../../.." ABSOLUTE)
if(NOT EXISTS "${TORCH_INSTALL_PREFIX}/lib/libtorch_cuda.so")
  include("${_torch_config}")
  return()
endif()

file(STRINGS "${_torch_config}" _torch_abi REGEX "set\\(TORCH_CXX_FLAGS .*_GLIBCXX_USE_CXX11_ABI")
string(REGEX MATCH "-D_GLIBCXX_USE_CXX11_ABI=[01]" TORCH_CXX_FLAGS "${_torch_abi}")
set(TORCH_INCLUDE_DIRS "${TORCH_INSTALL_PREFIX}/include" "${TORCH_INSTALL_PREFIX}/include/torch/csrc/api/include")
set(TORCH_LIBRARIES torch)

foreach(_library c10 torch_cpu)
  add_library(${_library} SHARED IMPORTED)
  set_target_properties(${_library} PROPERTIES IMPORTED_LOCATION "${TORCH_INSTALL_PREFIX}/lib/lib${_library}.so")
endforeach()
target_link_libraries(torch_cpu INTERFACE c10)
target_include_directories(torch_cpu INTERFACE ${TORCH_INCLUDE_DIRS})
target_compile_options(torch_cpu INTERFACE ${TORCH_CXX_FLAGS})
add_library(torch INTERFACE IMPORTED)
target_link_libraries(torch INTERFACE torch_cpu)
