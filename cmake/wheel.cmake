# What a wheel holds beside the Python sources: upsweep/_native, the libraries under upsweep/lib, and the licences.
#
# A process has one library of each name, and binds a symbol to the first definition that it finds. So nothing here
# may have the name, or the symbols, of a library that another package could load in another version.

if(APPLE)
  set(here @loader_path)
else()
  set(here $ORIGIN)
endif()
set_target_properties(_native PROPERTIES INSTALL_RPATH "${here}/lib")
set_target_properties(upsweep PROPERTIES OUTPUT_NAME upsweep_python INSTALL_RPATH "${here}")
set_property(TARGET upsweep PROPERTY VERSION)
set_property(TARGET upsweep PROPERTY SOVERSION)
if(UPSWEEP_HAS_CUDA AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  # Machine code is not compressed by default. This makes the kernels a fifth of the size.
  target_compile_options(upsweep PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--compress-mode=size>")
endif()
install(TARGETS _native DESTINATION upsweep)
install(TARGETS upsweep DESTINATION upsweep/lib)
install(DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/upsweep/include" DESTINATION upsweep)

# Fetched libraries are inside ours already. On macOS the system's stay where they are, since a library there is known
# by its path, and a symbol by its library.
if(NOT APPLE)
  set(shared "")
  foreach(library hwy::hwy hwy::hwy_contrib TBB::tbb)
    get_target_property(type ${library} TYPE)
    if(type STREQUAL "SHARED_LIBRARY")
      list(APPEND shared "$<TARGET_FILE:${library}>")
    endif()
  endforeach()
  if(shared)
    # pip's is first on the PATH, and lasts for one build. One in CMAKE_PREFIX_PATH may be too old to rename symbols.
    find_program(PATCHELF patchelf PATHS ENV PATH NO_DEFAULT_PATH NO_CACHE REQUIRED)
    set_target_properties(upsweep PROPERTIES INSTALL_RPATH_USE_LINK_PATH OFF)
    install(CODE "
      set(PATCHELF [[${PATCHELF}]])
      set(NM [[${CMAKE_NM}]])
      include([[${CMAKE_CURRENT_LIST_DIR}/private_copies.cmake]])
      install_private_copies(\"\${CMAKE_INSTALL_PREFIX}/upsweep/lib/$<TARGET_FILE_NAME:upsweep>\" [[${shared}]])")
  endif()
endif()

# NOTICE names all that is bundled. These are the licences other than our own.
set(licences "${SKBUILD_METADATA_DIR}/licenses")
file(GLOB of_nanobind "${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE")
install(FILES "${of_nanobind}" DESTINATION "${licences}" RENAME LICENSE.nanobind)
file(READ "${nanobind_ROOT}/../ext/robin_map/include/tsl/robin_map.h" header)
string(FIND "${header}" "#ifndef" end_of_licence)
string(SUBSTRING "${header}" 0 ${end_of_licence} of_robin_map)
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/LICENSE.robin-map" "${of_robin_map}")
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/LICENSE.robin-map" DESTINATION "${licences}")
if(UPSWEEP_HAS_CUDA)
  file(GLOB of_cuda "${CUDAToolkit_BIN_DIR}/../EULA.txt" "${CUDAToolkit_BIN_DIR}/../*/nvidia_cuda_runtime*/licenses/*")
  install(FILES ${of_cuda} DESTINATION "${licences}/cuda")
endif()
