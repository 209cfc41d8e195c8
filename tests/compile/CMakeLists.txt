# What the compiler must say, and must not. As for an installed package, the headers are system ones.
set(compile "${CMAKE_CXX_COMPILER}" -std=c++20 -fsyntax-only -isystem "${PROJECT_SOURCE_DIR}/include")
function(compile_test name source flag expected)
  add_test(NAME compile.${name} COMMAND ${compile} ${flag} "${CMAKE_CURRENT_SOURCE_DIR}/${source}")
  set_tests_properties(compile.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
endfunction()
compile_test(ANarrowingInitWarns narrowing.cpp -DNARROW "cpp:14:.*init narrows the input.*cpp:15:.*init narrows the input")
compile_test(ALambdaOnTheGpuAsksForNvcc needs_nvcc.cpp -DCUSTOM "Compile this file with nvcc")
compile_test(MinusAndDividesWarn not_associative.cpp -DWRONG "cpp:14:.*not associative.*cpp:15:.*not associative.*cpp:16:.*not associative")

function(short_error_test name flag expected)
  add_test(NAME compile.${name} COMMAND "${CMAKE_COMMAND}" "-DCOMMAND=${compile};${flag};${CMAKE_CURRENT_SOURCE_DIR}/wrong_calls.cpp"
           "-DEXPECTED=${expected}" -P "${CMAKE_CURRENT_SOURCE_DIR}/short_error.cmake")
endfunction()
short_error_test(AnOlderStandardGetsAShortError -std=c++17 "upsweep needs C..20")
foreach(call RANGE 1 5)
  short_error_test(AWrongCallGetsAShortError.${call} -DWRONG=${call} "fit no form of the function")
endforeach()

if(MPI_CXX_FOUND)
  list(TRANSFORM MPI_CXX_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE mpi_flags)
  compile_test(ASortIsNotDistributed not_distributed.cpp "-DSORT;${mpi_flags}" "has no distributed form")
endif()
if(UPSWEEP_HAS_CUDA)
  set(compile "${CMAKE_CUDA_COMPILER}" -std=c++20 --extended-lambda -arch=sm_75 -c -o host_only.o -isystem "${PROJECT_SOURCE_DIR}/include")
  compile_test(AHostOnlyOperatorIsAnError host_only.cu -DHOST_OPERATOR "error: calling a constexpr __host__ function")
  compile_test(ATypePastALimitIsRefused limits.cu -DPAST=1
               "most 1024 bytes.*most 512 bytes.*aligned to at most 16.*up to 16 bytes.*1 to 1024 threads")
  compile_test(ADeviceLambdaNeedsAReturnType host_only.cu -DHIDDEN_RETURN_TYPE "Give the transform a trailing")
  set(compile "${CMAKE_CUDA_COMPILER}" -std=c++20 -c -o wide_init.o -isystem "${PROJECT_SOURCE_DIR}/include")
  compile_test(ACollectiveRefusesAWiderInit wide_init.cu -DWIDE_INIT "init is wider than the items")

  add_executable(test_nvrtc nvrtc.cpp)
  upsweep_own_target(test_nvrtc)
  target_link_libraries(test_nvrtc PRIVATE CUDA::nvrtc)
  add_dependencies(tests test_nvrtc)
  add_test(NAME compile.NvrtcTakesTheDeviceHeaders COMMAND test_nvrtc "${CMAKE_CURRENT_SOURCE_DIR}/device_headers.cu"
           -std=c++20 -arch=sm_90 -default-device "-I${PROJECT_SOURCE_DIR}/include"
           "-I${CUDAToolkit_TARGET_DIR}/include" "-I${CUDAToolkit_TARGET_DIR}/include/cccl")

  # The form of a bulk copy that may cross a cluster is a call into the driver there.
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    add_test(NAME compile.BlackwellCopiesWithoutTheDriver COMMAND bash -c [["$@" && readelf --syms --wide blackwell.cubin]] --
             "${CMAKE_CUDA_COMPILER}" -std=c++20 -arch=sm_120 -cubin -o blackwell.cubin "-I${PROJECT_SOURCE_DIR}/include"
             "${CMAKE_CURRENT_SOURCE_DIR}/device_headers.cu")
    set_tests_properties(compile.BlackwellCopiesWithoutTheDriver PROPERTIES
                         PASS_REGULAR_EXPRESSION scan_kernel FAIL_REGULAR_EXPRESSION "__cuda_syscall|error")
  endif()
endif()

# Each host header compiles alone, and so do the files above when they are used rightly.
file(GLOB_RECURSE headers RELATIVE "${PROJECT_SOURCE_DIR}/include" CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/include/*.hpp")
add_library(compiles_cleanly OBJECT narrowing.cpp needs_nvcc.cpp not_associative.cpp wrong_calls.cpp)
if(MPI_CXX_FOUND)
  target_sources(compiles_cleanly PRIVATE not_distributed.cpp)
  target_link_libraries(compiles_cleanly PRIVATE MPI::MPI_CXX)
else()
  list(FILTER headers EXCLUDE REGEX "mpi.hpp|transport.hpp")
endif()
foreach(header IN LISTS headers)
  file(CONFIGURE OUTPUT "${header}.cpp" CONTENT "#include \"${header}\"\n")
  target_sources(compiles_cleanly PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${header}.cpp")
endforeach()
upsweep_own_target(compiles_cleanly)
# Parsing these for each file would take most of the time.
target_precompile_headers(compiles_cleanly PRIVATE <algorithm> <complex> <functional> <memory> <ranges>)
target_compile_options(compiles_cleanly PRIVATE -O0 -Werror=deprecated-declarations)
target_link_libraries(compiles_cleanly PRIVATE upsweep::upsweep)
add_dependencies(tests compiles_cleanly)
