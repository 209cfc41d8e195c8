// What we use of the C interface to XLA's foreign functions, which jaxlib has in xla/ffi/api/c_api.h. It is
// declared here so that the build needs no JAX. Within major version 0, its structs only grow at their ends.
#pragma once

#include <cstddef>
#include <cstdint>

namespace upsweep::detail::python::xla {

struct extension {
  static constexpr int metadata = 1;

  std::size_t size;
  int type;
  extension* next;
};

/// The start of each struct.
struct header {
  std::size_t size;
  extension* extensions = nullptr;
};

struct version {
  header head;
  int major;
  int minor;
};

struct metadata {
  std::size_t size;
  version api;
  std::uint32_t traits;
};

struct metadata_request : extension {
  xla::metadata* reply;
};

struct buffer {
  header head;
  int type;
  void* data;
  std::int64_t rank;
  std::int64_t* extents;
};

struct buffers {
  header head;
  std::int64_t count;
  int* kinds;
  buffer** items;
};

struct array_attribute {
  int type;
  std::size_t count;
  void* data;
};

struct attributes {
  header head;
  std::int64_t count;
  int* kinds;
  void** names;
  void** values;
};

struct error;
struct context;

// NOLINTNEXTLINE(performance-enum-size): it is C's
enum status : int { invalid_argument = 3, resource_exhausted = 8, internal = 13 };

// The arguments of the functions in `api`.

struct create_error {
  header head;
  const char* message;
  status code;
};

struct destroy_error {
  header head;
  error* unwanted;
};

struct get_stream {
  header head;
  context* within;
  void* stream;
};

struct allocate_memory {
  header head;
  context* within;
  std::size_t bytes;
  std::size_t alignment;
  void* data;
};

struct free_memory {
  header head;
  context* within;
  std::size_t bytes;
  void* data;
};

struct api {
  header head;
  version own;
  const void* internal;
  error* (*error_create)(create_error*);
  void (*error_get_message)();
  void (*error_destroy)(destroy_error*);
  void (*handler_register)();
  error* (*stream_get)(get_stream*);
  void (*types_and_states[4])();
  error* (*memory_allocate)(allocate_memory*);
  error* (*memory_free)(free_memory*);
};

struct call_frame {
  header head;
  const xla::api* api;
  context* within;
  int stage;
  buffers arguments;
  buffers results;
  xla::attributes attributes;
};

}  // namespace upsweep::detail::python::xla
