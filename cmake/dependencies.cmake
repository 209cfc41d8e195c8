# Highway and oneTBB are needed to build the library, but not to use it. CUDA and MPI are optional.

find_package(Threads REQUIRED)
include("${CMAKE_CURRENT_LIST_DIR}/fetch.cmake")
# An enclosing project may have its own.
if(NOT TARGET hwy::hwy_contrib AND NOT TARGET hwy_contrib)
  find_package(hwy 1.0.3 CONFIG QUIET)
  if(NOT TARGET hwy::hwy)
    upsweep_fetch_highway()
  elseif(NOT TARGET hwy::hwy_contrib)
    message(FATAL_ERROR "upsweep needs Highway's contrib library, and this Highway has none: ${hwy_DIR}\n"
                        "Install it with that part, or let upsweep fetch one with -DCMAKE_DISABLE_FIND_PACKAGE_hwy=ON.")
  endif()
endif()
# Only an installed Highway has these names.
foreach(library hwy hwy_contrib)
  if(NOT TARGET hwy::${library})
    add_library(hwy::${library} ALIAS ${library})
  endif()
endforeach()
if(NOT TARGET TBB::tbb)
  find_package(TBB 2021 CONFIG QUIET)
endif()
if(NOT TARGET TBB::tbb)
  upsweep_fetch_tbb()
endif()

set(UPSWEEP_HAS_CUDA OFF)
if(UPSWEEP_CUDA)
  find_package(CUDAToolkit QUIET)
  if(CUDAToolkit_FOUND AND CUDAToolkit_VERSION VERSION_LESS 12.4)
    message(WARNING "upsweep is built without its GPU back end, which needs CUDA 12.4 or newer. "
                    "${CUDAToolkit_BIN_DIR} has CUDA ${CUDAToolkit_VERSION}; CUDAToolkit_ROOT can name another.")
  elseif(CUDAToolkit_FOUND AND (CMAKE_CUDA_COMPILER OR CUDAToolkit_NVCC_EXECUTABLE))
    if(NOT CMAKE_CUDA_COMPILER)
      set(CMAKE_CUDA_COMPILER "${CUDAToolkit_NVCC_EXECUTABLE}" CACHE FILEPATH "CUDA compiler" FORCE)
    endif()
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
      # Machine code for each family of GPUs, and Hopper's PTX for any later one.
      set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
      if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
        list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
      endif()
    endif()
    enable_language(CUDA)
    set(UPSWEEP_HAS_CUDA ON)
  endif()
endif()

if(UPSWEEP_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
  # Open MPI wants leave to run as root, and with more ranks than cores.
  set(UPSWEEP_MPI_TEST_ENVIRONMENT OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1
      OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
endif()

message(STATUS "upsweep: Highway ${hwy_VERSION}, oneTBB ${TBB_VERSION}, "
               "CUDA ${UPSWEEP_HAS_CUDA} ${CUDAToolkit_VERSION}, MPI ${MPI_CXX_VERSION}")
