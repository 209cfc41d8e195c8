find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN upsweep
  src/call.cpp src/fold.cpp src/module.cpp src/scans.cpp src/shards.cpp src/uses.cpp)
upsweep_own_target(_native)
target_compile_options(_native PRIVATE -O2)
target_compile_definitions(_native PRIVATE UPSWEEP_VERSION="${PROJECT_VERSION}")
target_link_libraries(_native PRIVATE upsweep::upsweep)

if(SKBUILD)
  # A wheel can hold no links, so each library goes in once, under the name that the loader asks for.
  set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
  set_target_properties(upsweep PROPERTIES INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH OFF BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS _native DESTINATION upsweep)
  foreach(library upsweep hwy::hwy TBB::tbb)
    get_target_property(type ${library} TYPE)
    if(type STREQUAL "SHARED_LIBRARY")
      install(PROGRAMS "$<TARGET_FILE:${library}>" RENAME "$<TARGET_SONAME_FILE_NAME:${library}>" DESTINATION upsweep/lib)
    endif()
  endforeach()
  return()
endif()

# For the tests and the benchmarks, a package in the build folder that links to the sources.
set(package "${CMAKE_CURRENT_BINARY_DIR}/upsweep")
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}")
file(MAKE_DIRECTORY "${package}")
file(GLOB modules RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/upsweep" CONFIGURE_DEPENDS upsweep/*)
list(REMOVE_ITEM modules __pycache__)
foreach(module IN LISTS modules)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/upsweep/${module}" "${package}/${module}" SYMBOLIC)
endforeach()
