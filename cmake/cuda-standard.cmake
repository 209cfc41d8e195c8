# Asks for C++20 in the CUDA sources that use a target. CMake knows nvcc's flag only from 3.25.2 on, and
# Debian 12 has 3.25.1. The installed package runs this too, under its consumer's CMake.

function(upsweep_require_cuda_20 target scope)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)
    target_compile_options(${target} ${scope} "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>")
  else()
    target_compile_features(${target} ${scope} cuda_std_20)
  endif()
endfunction()
