include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/upsweep")
set(fortran_dir "${CMAKE_INSTALL_INCLUDEDIR}/upsweep/fortran")
install(TARGETS upsweep EXPORT upsweep-targets)
install(DIRECTORY include/upsweep TYPE INCLUDE)
install(FILES LICENSE NOTICE TYPE DOC)
install(EXPORT upsweep-targets NAMESPACE upsweep:: DESTINATION "${package_dir}")

configure_package_config_file(cmake/upsweep-config.cmake.in upsweep-config.cmake
                              INSTALL_DESTINATION "${package_dir}" PATH_VARS fortran_dir)
write_basic_package_version_file(upsweep-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/upsweep-config.cmake" "${PROJECT_BINARY_DIR}/upsweep-config-version.cmake"
        DESTINATION "${package_dir}")

# Its paths are relative to its own place, so the installed tree may move.
file(RELATIVE_PATH pc_to_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
file(RELATIVE_PATH prefix_to_libraries "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_LIBDIR}")
file(RELATIVE_PATH prefix_to_headers "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
string(REGEX REPLACE "/$" "" pc_to_prefix "${pc_to_prefix}")
configure_file(cmake/upsweep.pc.in upsweep.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/upsweep.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
