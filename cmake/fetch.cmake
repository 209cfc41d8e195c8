# Pinned releases of Highway and oneTBB, for a machine that lacks them. They are linked into the library, so they are
# never installed, and no program sees them. Each function keeps its settings from an enclosing project.

include(FetchContent)

macro(upsweep_build_statically name)
  set(BUILD_SHARED_LIBS OFF)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release)  # or oneTBB would write its own choice to the cache
  endif()
  # With these, a plain variable wins over an option.
  foreach(policy CMP0077 CMP0102 CMP0126)
    set(CMAKE_POLICY_DEFAULT_${policy} NEW)
  endforeach()
  FetchContent_MakeAvailable(${name})
  set_property(DIRECTORY "${${name}_SOURCE_DIR}" PROPERTY EXCLUDE_FROM_ALL ON)
endmacro()

function(upsweep_fetch_highway)
  message(STATUS "upsweep: found no Highway 1.0.3 or newer; building 1.3.0")
  FetchContent_Declare(highway SYSTEM
    URL https://github.com/google/highway/archive/refs/tags/1.3.0.tar.gz
    URL_HASH SHA256=07b3c1ba2c1096878a85a31a5b9b3757427af963b1141ca904db2f9f4afe0bc2)
  foreach(part EXAMPLES INSTALL TESTS)
    set(HWY_ENABLE_${part} OFF)
  endforeach()
  set(HWY_ENABLE_CONTRIB ON)
  upsweep_build_statically(highway)
  foreach(library hwy hwy_contrib)
    # Only our instruction sets. The rest would double the time, and the newest break with some assemblers.
    target_compile_options(${library} PRIVATE "SHELL:-include \"${PROJECT_SOURCE_DIR}/src/simd/targets.hpp\"")
  endforeach()
  set(hwy_VERSION 1.3.0 PARENT_SCOPE)
endfunction()

function(upsweep_fetch_tbb)
  message(STATUS "upsweep: found no oneTBB; building 2022.1.0")
  FetchContent_Declare(tbb SYSTEM
    URL https://github.com/oneapi-src/oneTBB/archive/refs/tags/v2022.1.0.tar.gz
    URL_HASH SHA256=ed067603ece0dc832d2881ba5c516625ac2522c665d95f767ef6304e34f961b5)
  foreach(option TBB_INSTALL TBB_STRICT TBB_TEST TBBMALLOC_BUILD)
    set(${option} OFF)
  endforeach()
  set(TBB_DISABLE_HWLOC_AUTOMATIC_SEARCH ON)
  # oneTBB warns against a static build, since a program with a copy of its own then has two pools of threads.
  upsweep_build_statically(tbb)
  target_compile_options(tbb PRIVATE -w)  # g++ 12 has pages of false warnings for it
  set(TBB_VERSION 2022.1.0 PARENT_SCOPE)
endfunction()
