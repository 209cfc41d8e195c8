#include "call.hpp"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <string>
#include <vector>

#include "upsweep/detail/abi/data_check.hpp"
#include "upsweep/error.hpp"

namespace upsweep::detail::python {
namespace {

template <class T>
constexpr nb::dlpack::dtype dlpack_type() {
  using enum nb::dlpack::dtype_code;
  const auto code = std::is_same_v<T, bool>       ? Bool
                    : std::is_same_v<T, bfloat16> ? Bfloat
                    : complex_number<T>           ? Complex
                    : !std::is_integral_v<T>      ? Float
                    : std::is_signed_v<T>         ? Int
                                                  : UInt;
  return {static_cast<std::uint8_t>(code), 8 * sizeof(T), 1};
}

struct element {
  nb::dlpack::dtype described;
  std::size_t alignment;
};

constexpr auto elements = []<class... Ts>(type_list<Ts...>) {
  return std::array{element{dlpack_type<Ts>(), alignof(Ts)}...};
}(element_types{});

std::string device_name(int device) { return device < 0 ? "the CPU" : "GPU " + std::to_string(device); }

/// Scratch memory as arrays of the caller's framework. Those whose allocators follow the stream get them back
/// at once, and the others when this is destroyed.
class framework_allocator final : public gpu_allocator {
 public:
  framework_allocator(nb::object make_bytes, bool follows_stream)
      : make_bytes_(std::move(make_bytes)), follows_stream_(follows_stream) {}

  void* allocate(std::size_t bytes, gpu_stream /*stream*/) override {
    const with_gil gil;
    return blocks_.emplace_back(nb::cast<output_array>(call_python(make_bytes_, nb::int_(bytes)))).data();
  }

  void deallocate(void* block, std::size_t /*bytes*/, gpu_stream /*stream*/) noexcept override {
    if (!follows_stream_) return;
    const with_gil gil;
    std::erase_if(blocks_, [&](const output_array& held) { return held.data() == block; });
  }

 private:
  nb::object make_bytes_;
  bool follows_stream_;
  std::vector<output_array> blocks_;
};

}  // namespace

any_array call::take(const char* name, const nb::dlpack::dltensor& array) {
  const int kind = array.device.device_type;
  const bool is_on_gpu = kind == nb::device::cuda::value || kind == nb::device::cuda_managed::value;
  if (!is_on_gpu && kind != nb::device::cpu::value && kind != nb::device::cuda_host::value)
    fail(function, "%s is on a device of DLPack's type %d, but only the CPU and CUDA are supported", name,
         kind);
  const int device = is_on_gpu ? array.device.device_id : on_cpu;
  if (first_name_ == nullptr) {
    first_name_ = name;
    device_ = device;
  } else if (device != device_) {
    fail(function, "%s is on %s, but %s is on %s", name, device_name(device).c_str(), first_name_,
         device_name(device_).c_str());
  }

  const auto* const type = std::ranges::find(elements, array.dtype, &element::described);
  if (type == elements.end()) fail(function, "%s has a dtype that is not supported", name);
  const any_array found{
      .name = name,
      .data = static_cast<std::byte*>(array.data) + array.byte_offset,
      .size = std::reduce(array.shape, array.shape + array.ndim, std::int64_t{1}, std::multiplies{}),
      .item_bytes = std::size_t{array.dtype.bits} / 8,
      .type = static_cast<dtype>(type - elements.begin()),
      .rank = array.ndim,
      .extents = array.shape,
      .item_strides = array.strides};
  if (found.size != 0 && reinterpret_cast<std::uintptr_t>(found.data) % type->alignment != 0)
    fail(function, "%s is at %p, but needs memory that is aligned to %zu bytes", name, found.data,
         type->alignment);
  most_items_ = std::max(most_items_, found.size);
  return found;
}

broadcast_view::broadcast_view(const any_array& array, std::span<const std::int64_t> shape)
    : extents_(shape.begin(), shape.end()),
      strides_(array.strides().begin(), array.strides().end()),
      view_(array) {
  if (array.name == nullptr || strides_.size() != shape.size()) return;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (array.shape()[i] != 1) extents_[i] = array.shape()[i];
    if (array.shape()[i] != extents_[i]) strides_[i] = 0;
  }
  view_.size = std::reduce(extents_.begin(), extents_.end(), std::int64_t{1}, std::multiplies{});
  view_.extents = extents_.data();
  view_.item_strides = strides_.data();
}

std::string message_of(const std::exception& error) {
  constexpr std::string_view scope = "upsweep::";
  std::string message = error.what();
  return message.starts_with(scope) ? message.replace(0, scope.size(), "upsweep.") : message;
}

void call::run_at(call_site where, const std::function<void(const call_site&)>& work, data_errors errors) {
  if (!where.is_gpu || errors == data_errors::impossible || is_capturing(where.function, where.policy))
    return work(where);
  const data_check check(where.function, where.policy);
  where.policy = check.policy();
  work(where);
  check.report_faults();
}

void call::run_on_gpu(const std::function<void(const call_site&)>& work, data_errors errors) const {
  const bool waits = nb::cast<bool>(gpu_[2]);
  framework_allocator scratch(gpu_[1], !waits);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): frameworks give streams as integers
  const gpu policy = gpu(reinterpret_cast<gpu_stream>(nb::cast<std::uintptr_t>(gpu_[0]))).allocator(scratch);

  const without_gil released;
  const int previous = exchange_current_gpu(function, device_);
  const auto leave = [&] {
    if (waits) synchronize(policy);
    if (previous != device_) exchange_current_gpu(function, previous);
  };
  try {
    run_at({.function = function, .is_gpu = true, .policy = policy, .knows_devices = true}, work, errors);
  } catch (...) {
    leave();
    throw;
  }
  leave();
}

}  // namespace upsweep::detail::python
