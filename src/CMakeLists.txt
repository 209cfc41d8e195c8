# A new algorithm is a new folder, which needs no entry here.
file(GLOB_RECURSE sources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS *.cpp)
file(GLOB_RECURSE kernels RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS *.cu)
list(REMOVE_ITEM sources runtime/data_check.cpp runtime/devices.cpp runtime/no_devices.cpp)

add_library(upsweep SHARED ${sources})
add_library(upsweep::upsweep ALIAS upsweep)
upsweep_own_target(upsweep)

target_include_directories(upsweep
  PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>"
  PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(upsweep PRIVATE UPSWEEP_HAS_CUDA=$<IF:$<BOOL:${UPSWEEP_HAS_CUDA}>,true,false>)
target_compile_features(upsweep PUBLIC cxx_std_20)
# Not cuda_std_20: CMake 3.25.1 does not know it for nvcc, and later ones refuse it in an enclosing
# project that has not enabled CUDA.
target_compile_options(upsweep PUBLIC "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>")
target_link_libraries(upsweep PRIVATE hwy::hwy hwy::hwy_contrib TBB::tbb Threads::Threads ${CMAKE_DL_LIBS})

# These come after the flags of an enclosing project, which must not change a built-in's bits. Nor
# should a project with no build type get kernels that are fifty times slower.
target_compile_options(upsweep PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-fast-math;-ffp-contract=off;$<$<NOT:$<CONFIG:Debug>>:-O2>>"
  "$<$<COMPILE_LANG_AND_ID:CXX,AppleClang,Clang>:-Wno-pass-failed>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda;--fmad=false;--ftz=false>")

# Many steps are plain loops that the compiler must vectorise, which it does only if comparisons may be reordered.
target_compile_options(upsweep PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-ftree-vectorize;-fno-trapping-math>")
# Nor does it vectorise a square root that must set errno.
set_source_files_properties(algorithms/program/instruction_loops.cpp PROPERTIES COMPILE_OPTIONS -fno-math-errno)

# A program instantiates some of the same templates with its own flags. Hidden visibility keeps the
# dynamic linker from putting its copies in place of ours.
set_target_properties(upsweep PROPERTIES OUTPUT_NAME upsweep
  CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  INSTALL_RPATH_USE_LINK_PATH ON)

# Nothing of a static library is exported: the CUDA runtime, or a fetched Highway or oneTBB.
if(APPLE)
  target_link_options(upsweep PRIVATE "LINKER:-exported_symbol,*upsweep*")
else()
  # With a version on each symbol, a process can have two releases, such as a program's own and a wheel's.
  set(versions "${CMAKE_CURRENT_BINARY_DIR}/symbols.map")
  file(GENERATE OUTPUT "${versions}" CONTENT
       "$<TARGET_PROPERTY:upsweep,OUTPUT_NAME>_${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} { global: *; };\n")
  target_link_options(upsweep PRIVATE "LINKER:--exclude-libs,ALL" "LINKER:--version-script=${versions}")
endif()

if(UPSWEEP_HAS_CUDA)
  # The static runtime loads the driver on first use, so the library loads on a machine without one.
  target_sources(upsweep PRIVATE runtime/data_check.cpp runtime/devices.cpp ${kernels})
  target_link_libraries(upsweep PRIVATE CUDA::cudart_static)
  if(UPSWEEP_QUICK_KERNELS)
    include("${PROJECT_SOURCE_DIR}/cmake/quick_kernels.cmake")
  endif()
else()
  target_sources(upsweep PRIVATE runtime/no_devices.cpp)
endif()
