find_package(GTest CONFIG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
include(GoogleTest)

# The expected values are computed here, and must not be fused either.
add_library(test_support STATIC support/digest.cpp support/exponentials.cpp)
upsweep_own_target(test_support)
target_include_directories(test_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_options(test_support PUBLIC
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-fast-math;-ffp-contract=off>"
  "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-deprecated-declarations>"  # of libstdc++ 12's own std::stable_sort
  "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda;-Xcompiler=-ffp-contract=off>")
target_link_libraries(test_support PUBLIC upsweep::upsweep GTest::gmock PRIVATE OpenSSL::Crypto)
add_custom_target(tests)

# Makes a program part of the tests. One with "gpu" in its name runs them there.
function(join_tests name)
  if(name MATCHES "gpu")
    target_compile_definitions(${name} PRIVATE UPSWEEP_TEST_GPU)
    target_link_libraries(${name} PRIVATE CUDA::cudart_static)
  endif()
  add_dependencies(tests ${name})
endfunction()

function(test_program name)
  add_executable(${name} ${ARGN})
  upsweep_own_target(${name})
  target_link_libraries(${name} PRIVATE test_support)
  # A build that does not optimise its kernels only wants to see the GPU's tests compile.
  if(CMAKE_BUILD_TYPE STREQUAL "Debug" OR (name MATCHES "gpu" AND CMAKE_CUDA_FLAGS MATCHES "-Ofc"))
    set(level -O0)
  else()
    set(level -O1)
  endif()
  target_compile_options(${name} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=>${level}")
  join_tests(${name})
endfunction()

# upsweep_test(<name> <label> <sources>...): one program, which ctest runs a test at a time.
function(upsweep_test name label)
  test_program(${name} support/main.cpp ${ARGN})
  set(properties LABELS ${label} TIMEOUT 600)
  if(label STREQUAL "large")  # with small pages, much of their time goes to faults
    list(APPEND properties ENVIRONMENT GLIBC_TUNABLES=glibc.malloc.hugetlb=1)
  endif()
  gtest_discover_tests(${name} TEST_PREFIX "${name}." NO_PRETTY_VALUES PROPERTIES ${properties})
endfunction()

# mpi_test(<program> <label> <ranks>): the whole program, on so many ranks.
function(mpi_test program label ranks)
  set(name ${program}.${ranks})
  add_test(NAME ${name} COMMAND "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:${program}>)
  set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT 600 PROCESSORS ${ranks}
                       ENVIRONMENT "${UPSWEEP_MPI_TEST_ENVIRONMENT}" SKIP_RETURN_CODE 77)
endfunction()

# compile_as(<result> <cpp or cu> <sources>...): files that include the sources, a batch of them each. Tests share
# most of their templates, so a batch takes half the time of its files alone. Each file has its own namespace.
set(UPSWEEP_TEST_BATCH 1 CACHE STRING "How many files of tests are compiled together")
function(compile_as result extension)
  while(ARGN)
    list(SUBLIST ARGN 0 ${UPSWEEP_TEST_BATCH} batch)
    list(REMOVE_ITEM ARGN ${batch})
    list(GET batch 0 first)
    list(TRANSFORM batch REPLACE ".+" "#include \"\\0\"\n")
    string(JOIN "" content ${batch})
    file(CONFIGURE OUTPUT "${first}.${extension}" CONTENT "${content}")
    list(APPEND files "${CMAKE_CURRENT_BINARY_DIR}/${first}.${extension}")
  endwhile()
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# These have operators of their own, so for the GPU they take nvcc.
set(custom_suite suite/custom_test.cpp suite/custom_compact_test.cpp suite/custom_lines_test.cpp suite/resume_test.cpp)
file(GLOB builtin_tests RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS suite/*_test.cpp)
list(REMOVE_ITEM builtin_tests ${custom_suite} suite/large_test.cpp)
compile_as(builtin_suite cpp ${builtin_tests})

compile_as(cpu_suite cpp ${custom_suite}
  cpu/elementary_test.cpp cpu/environment_test.cpp cpu/limits_test.cpp cpu/lines_test.cpp cpu/networks_test.cpp
  cpu/standard_test.cpp)
upsweep_test(test_cpu cpu ${builtin_suite} ${cpu_suite})
target_link_libraries(test_cpu PRIVATE TBB::tbb)
target_compile_definitions(test_cpu PRIVATE UPSWEEP_TEST_PAR_ONLY)
gtest_discover_tests(test_cpu TEST_PREFIX test_cpu. TEST_SUFFIX .OneThread TEST_FILTER "*/0.*" NO_PRETTY_VALUES
                     PROPERTIES LABELS cpu TIMEOUT 600 ENVIRONMENT UPSWEEP_TEST_ONE_THREAD=1)
upsweep_test(test_threads cpu cpu/threads_test.cpp)
upsweep_test(test_cpu_large large suite/large_test.cpp cpu/every_float_test.cpp)
target_compile_definitions(test_cpu_large PRIVATE UPSWEEP_TEST_BEST_PATH)
set(native "$<$<NOT:$<BOOL:${CMAKE_CROSSCOMPILING}>>:-march=native>")
set_source_files_properties(cpu/every_float_test.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math;${native}")

# As a user might build. Linking with -ffast-math also makes the process flush subnormals to zero.
upsweep_test(test_fast_math cpu suite/digests_test.cpp)
set_source_files_properties(suite/digests_test.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffast-math;-ffp-contract=fast;${native}")
target_link_options(test_fast_math PRIVATE -ffast-math)

if(UPSWEEP_HAS_CUDA)
  compile_as(gpu_suite cu ${custom_suite} gpu/collectives_test.cu gpu/stream_test.cu gpu/textbook_test.cu)
  upsweep_test(test_gpu gpu ${builtin_suite} ${gpu_suite} gpu/fast_math_test.cu)
  set_source_files_properties(gpu/fast_math_test.cu PROPERTIES COMPILE_OPTIONS --use_fast_math)
  upsweep_test(test_gpu_large large suite/large_test.cpp)
  add_test(NAME test_gpu.CanBeRequired COMMAND test_gpu --gtest_filter=Gpu.LambdasWork)
  set_tests_properties(test_gpu.CanBeRequired PROPERTIES ENVIRONMENT "UPSWEEP_REQUIRE_GPU=1;CUDA_VISIBLE_DEVICES="
                       PASS_REGULAR_EXPRESSION "UPSWEEP_REQUIRE_GPU is 1.*1 FAILED TEST")
else()
  add_test(NAME test_gpu COMMAND "${CMAKE_COMMAND}" -E echo "Skipped: this build has no CUDA back end")
  set_tests_properties(test_gpu PROPERTIES LABELS gpu SKIP_REGULAR_EXPRESSION "Skipped")
endif()

if(MPI_CXX_FOUND)
  compile_as(mpi_suite cpp mpi/main.cpp mpi/builtin_test.cpp mpi/custom_test.cpp mpi/protocol_test.cpp)
  test_program(test_mpi ${mpi_suite})
  target_link_libraries(test_mpi PRIVATE MPI::MPI_CXX TBB::tbb)
  foreach(ranks 1 2 3 5 8)
    mpi_test(test_mpi mpi ${ranks})
  endforeach()
  if(UPSWEEP_HAS_CUDA)
    compile_as(sharded_kernels cu mpi/custom_test.cpp)
    test_program(test_mpi_gpu mpi/main.cpp mpi/builtin_test.cpp mpi/stream_test.cpp ${sharded_kernels})
    target_link_libraries(test_mpi_gpu PRIVATE MPI::MPI_CXX)
    mpi_test(test_mpi_gpu gpu 2)
    mpi_test(test_mpi_gpu gpu 3)
  endif()
else()
  add_test(NAME test_mpi COMMAND "${CMAKE_COMMAND}" -E echo "Skipped: this build has no MPI")
  set_tests_properties(test_mpi PROPERTIES LABELS mpi SKIP_REGULAR_EXPRESSION "Skipped")
endif()

add_test(NAME layers COMMAND "${CMAKE_COMMAND}" -D "ROOT=${PROJECT_SOURCE_DIR}" -P "${CMAKE_CURRENT_SOURCE_DIR}/layers.cmake")

add_subdirectory(c)
add_subdirectory(compile)
add_subdirectory(docs)
