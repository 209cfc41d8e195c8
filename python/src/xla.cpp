// The handler through which XLA runs any kernel: on its stream, in its buffers, and without Python.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <list>
#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "define.hpp"
#include "xla_abi.hpp"

namespace upsweep::detail::python {
namespace {

struct xla_type {
  std::string_view name;
  int in_xla;
  nb::dlpack::dtype_code code;
  std::uint8_t bits;
};

using enum nb::dlpack::dtype_code;
constexpr xla_type xla_types[]{
    {"bool", 1, Bool, 8},           {"int8", 2, Int, 8},          {"int16", 3, Int, 16},
    {"int32", 4, Int, 32},          {"int64", 5, Int, 64},        {"uint8", 6, UInt, 8},
    {"uint16", 7, UInt, 16},        {"uint32", 8, UInt, 32},      {"uint64", 9, UInt, 64},
    {"float16", 10, Float, 16},     {"float32", 11, Float, 32},   {"float64", 12, Float, 64},
    {"complex64", 15, Complex, 64}, {"bfloat16", 16, Bfloat, 16}, {"complex128", 18, Complex, 128}};

/// The arrays of one call, all in C order.
class dense_arrays {
 public:
  /// A type that is not in the table is left for `call::take` to refuse.
  void add(void* data, const xla_type* type, std::span<std::int64_t> shape) {
    std::vector<std::int64_t>& strides = strides_.emplace_back(shape.size() + 1, 1);
    for (std::size_t i = shape.size(); i != 0; --i)
      strides[i - 1] = strides[i] * std::max<std::int64_t>(shape[i - 1], 1);
    const nb::dlpack::dtype described =
        type != std::end(xla_types) ? nb::dlpack::dtype{static_cast<std::uint8_t>(type->code), type->bits, 1}
                                    : nb::dlpack::dtype{};
    tensors_.push_back({data,
                        {nb::device::cpu::value, 0},
                        static_cast<std::int32_t>(shape.size()),
                        described,
                        shape.data(),
                        strides.data() + 1});
  }

  /// The words start with the names of the kernel and of the public function.
  void run(std::span<const std::int64_t> words, call_site where) const {
    word_reader reader(words, tensors_);
    const auto& kernel = compiled_kernels.at(reader.read<std::string_view>());
    where.function = reader.read<const char*>();
    call on(where);
    kernel(on, reader);
  }

 private:
  std::list<std::vector<std::int64_t>> strides_;
  std::vector<nb::dlpack::dltensor> tensors_;
};

/// XLA's stream, and scratch memory from its allocator, which follows that stream.
class xla_gpu final : public gpu_allocator {
 public:
  explicit xla_gpu(const xla::call_frame& frame) : api_(*frame.api), within_(frame.within) {}

  gpu policy() {
    xla::get_stream request{{sizeof(request)}, within_, nullptr};
    if (!succeeds(api_.stream_get(&request)))
      throw std::runtime_error("upsweep: XLA has no stream for this call");
    return gpu(static_cast<gpu_stream>(request.stream)).allocator(*this);
  }

  void* allocate(std::size_t bytes, gpu_stream /*stream*/) override {
    // XLA refuses to be asked for more alignment, but its allocators give CUDA's 256 bytes.
    xla::allocate_memory request{{sizeof(request)}, within_, bytes, 16, nullptr};
    return succeeds(api_.memory_allocate(&request)) ? request.data : nullptr;
  }

  void deallocate(void* block, std::size_t bytes, gpu_stream /*stream*/) noexcept override {
    xla::free_memory request{{sizeof(request)}, within_, bytes, block};
    succeeds(api_.memory_free(&request));
  }

 private:
  bool succeeds(xla::error* error) const {  // NOLINT(modernize-use-nodiscard): it also frees the error
    xla::destroy_error request{{sizeof(request)}, error};
    if (error != nullptr) api_.error_destroy(&request);
    return error == nullptr;
  }

  const xla::api& api_;
  xla::context* within_;
};

void execute_frame(const xla::call_frame& frame, bool is_gpu) {
  dense_arrays arrays;
  for (const xla::buffers& side : {frame.arguments, frame.results}) {
    for (const xla::buffer* buffer : std::span(side.items, static_cast<std::size_t>(side.count)))
      arrays.add(buffer->data, std::ranges::find(xla_types, buffer->type, &xla_type::in_xla),
                 {buffer->extents, static_cast<std::size_t>(buffer->rank)});
  }
  const auto& words = *static_cast<const xla::array_attribute*>(frame.attributes.values[0]);
  xla_gpu device(frame);
  arrays.run({static_cast<const std::int64_t*>(words.data), words.count},
             {.function = nullptr,
              .threads = thread_limit.load(std::memory_order_relaxed),
              .is_gpu = is_gpu,
              .policy = is_gpu ? device.policy() : gpu(),
              .knows_devices = true});
}

template <bool IsGpu>
xla::error* handle(xla::call_frame* frame) noexcept {
  if (xla::extension* const first = frame->head.extensions;
      first != nullptr && first->type == xla::extension::metadata) {
    // XLA refuses minor versions much older than its own, though nothing that we use changes with them.
    // Releases that do not tell theirs have version 1.
    xla::metadata& reply = *static_cast<xla::metadata_request*>(first)->reply;
    reply.api = {{sizeof(xla::version)}, 0, frame->api != nullptr ? frame->api->own.minor : 1};
    reply.traits = 0;
    return nullptr;
  }
  const auto refusal = [&](xla::status code, const std::exception& cause) {
    const std::string message = message_of(cause);
    xla::create_error request{{sizeof(request)}, message.c_str(), code};
    return frame->api->error_create(&request);
  };
  try {
    execute_frame(*frame, IsGpu);
    return nullptr;
  } catch (const std::invalid_argument& cause) {
    return refusal(xla::invalid_argument, cause);
  } catch (const std::bad_alloc& cause) {
    return refusal(xla::resource_exhausted, cause);
  } catch (const std::exception& cause) {
    return refusal(xla::internal, cause);
  }
}

/// Has the library check a call while it is traced, since XLA would report a bad argument late. Each array
/// has a name of a type and a shape.
void rehearse(const std::vector<std::int64_t>& words,
              std::vector<std::pair<std::string_view, std::vector<std::int64_t>>> specified) {
  dense_arrays arrays;
  for (std::uintptr_t address = 0; auto& [name, shape] : specified) {
    address += std::uintptr_t{1} << 56;  // far enough apart
    // NOLINTNEXTLINE(performance-no-int-to-ptr): nothing is read there
    arrays.add(reinterpret_cast<void*>(address), std::ranges::find(xla_types, name, &xla_type::name), shape);
  }
  arrays.run(words, {.function = nullptr, .only_checks = true});
}

}  // namespace

void define_xla(nb::module_& module) {
  nb::dict handlers;
  handlers["cpu"] = nb::capsule(reinterpret_cast<void*>(handle<false>), static_cast<const char*>(nullptr));
  handlers["CUDA"] = nb::capsule(reinterpret_cast<void*>(handle<true>), static_cast<const char*>(nullptr));
  module.attr("xla_handlers") = handlers;
  module.def("rehearse", rehearse);
}

}  // namespace upsweep::detail::python
