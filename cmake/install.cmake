include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/upsweep")
install(TARGETS upsweep EXPORT upsweep-targets)
install(DIRECTORY include/upsweep TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT upsweep-targets NAMESPACE upsweep:: DESTINATION "${package_dir}")

configure_package_config_file(cmake/upsweep-config.cmake.in upsweep-config.cmake
                              INSTALL_DESTINATION "${package_dir}")
write_basic_package_version_file(upsweep-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/upsweep-config.cmake" "${PROJECT_BINARY_DIR}/upsweep-config-version.cmake"
        DESTINATION "${package_dir}")
