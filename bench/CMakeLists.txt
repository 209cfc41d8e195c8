find_package(OpenMP REQUIRED COMPONENTS CXX)

add_library(cpu_peers OBJECT cpu_peers.cpp)
upsweep_own_target(cpu_peers)
target_compile_options(cpu_peers PRIVATE -O3 -march=native
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)  # g++ warns about its own code for "omp scan"
target_link_libraries(cpu_peers PUBLIC OpenMP::OpenMP_CXX TBB::tbb hwy::hwy hwy::hwy_contrib)

add_custom_target(benchmarks)
foreach(program cpu cpu_shapes cpu_uses)
  add_executable(bench_${program} ${program}.cpp host_memory.cpp)
  upsweep_own_target(bench_${program})
  target_link_libraries(bench_${program} PRIVATE upsweep::upsweep cpu_peers)
  add_dependencies(benchmarks bench_${program})
endforeach()

if(MPI_CXX_FOUND)
  add_executable(bench_mpi mpi.cpp)
  upsweep_own_target(bench_mpi)
  target_compile_options(bench_mpi PRIVATE -O3 -march=native)  # for the recipe with <numeric>
  target_link_libraries(bench_mpi PRIVATE upsweep::upsweep MPI::MPI_CXX)
  add_dependencies(benchmarks bench_mpi)
endif()

if(NOT UPSWEEP_HAS_CUDA)
  return()
endif()

set(UPSWEEP_NEWEST_CCCL "" CACHE PATH "The include folder of a second CCCL release to compare with")
foreach(release toolkit_cub newest_cub)
  add_library(${release} OBJECT cub_peers.cu cub_uses.cu)
  upsweep_own_target(${release})
  target_link_libraries(${release} PRIVATE upsweep::upsweep)
  target_compile_definitions(${release} PRIVATE RELEASE=${release})
endforeach()
if(UPSWEEP_NEWEST_CCCL)
  target_include_directories(newest_cub BEFORE PRIVATE "${UPSWEEP_NEWEST_CCCL}")
  set_target_properties(newest_cub PROPERTIES COMPILE_WARNING_AS_ERROR OFF)
endif()

foreach(program gpu gpu_collectives gpu_shapes gpu_textbook gpu_uses)
  add_executable(bench_${program} ${program}.cu)
  upsweep_own_target(bench_${program})
  target_link_libraries(bench_${program} PRIVATE upsweep::upsweep)
  add_dependencies(benchmarks bench_${program})
endforeach()
foreach(program gpu gpu_shapes gpu_uses)
  target_link_libraries(bench_${program} PRIVATE toolkit_cub newest_cub)
endforeach()
