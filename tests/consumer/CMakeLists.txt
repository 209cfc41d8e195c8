# A user's project. HOW says which way it gets upsweep: package, subdirectory or fetch.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

get_filename_component(source "../.." ABSOLUTE)
if(HOW STREQUAL "subdirectory")
  add_subdirectory("${source}" upsweep)
elseif(HOW STREQUAL "fetch")
  include(FetchContent)
  FetchContent_Declare(upsweep SOURCE_DIR "${source}")
  FetchContent_MakeAvailable(upsweep)
else()
  find_package(upsweep REQUIRED)
endif()

# Flags that would change the bits, were a built-in compiled here.
add_executable(consumer main.cpp)
target_compile_options(consumer PRIVATE -O3 -ffast-math -march=native -Wall -Wextra -Werror)
target_link_options(consumer PRIVATE -ffast-math)
target_link_libraries(consumer PRIVATE upsweep::upsweep)

if(upsweep_HAS_CUDA)
  set(CMAKE_CUDA_ARCHITECTURES 75)
  enable_language(CUDA)
  add_library(kernel OBJECT kernel.cu)
  target_link_libraries(kernel PRIVATE upsweep::upsweep)
endif()
