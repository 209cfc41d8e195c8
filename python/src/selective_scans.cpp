// The selective scan, its backward pass, and its decoding step with a shortcut.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "scan_arguments.hpp"
#include "shortcut.hpp"
#include "upsweep/detail/abi/selective_job.hpp"

namespace upsweep::detail::python {
namespace {

/// The arrays of a call, under the names that its function gives them. In the layout "swapped", those with
/// items come as (batch, time, channels), and the library sees them as Mamba-1's (batch, channels, time).
class selective_arguments {
 public:
  selective_arguments(call& on, std::string_view layout)
      : form(layout == "heads" ? selective_form::heads : selective_form::channels),
        on_(on),
        swaps_(layout == "swapped") {}

  any_array items(const char* name, const auto& given) {
    any_array array = one(name, given);
    if (!swaps_ || array.rank != 3) return array;
    const auto swapped = [&](std::span<const std::int64_t> values) {
      return sides_.emplace_back(std::array{values[0], values[2], values[1]}).data();
    };
    array.item_strides = swapped(array.strides());
    array.extents = swapped(array.shape());
    return array;
  }

  selective_arrays take(const auto& x, const auto& dt, const auto& a, const auto& b, const auto& c,
                        const auto& d, const auto& z, const auto& bias, const auto& initial) {
    const bool has_heads = form == selective_form::heads;
    return {items(has_heads ? "x" : "u", x),
            items(has_heads ? "dt" : "delta", dt),
            one("A", a),
            one("B", b),
            one("C", c),
            one("D", d),
            items("z", z),
            one(has_heads ? "dt_bias" : "delta_bias", bias),
            one("initial", initial)};
  }

  selective_form form;

 private:
  template <class Array>
  any_array one(const char* name, const Array& given) {
    if constexpr (std::is_base_of_v<plain_array, Array>) {
      return given;
    } else {
      return on_.take(name, given);
    }
  }

  call& on_;
  bool swaps_;
  std::list<std::array<std::int64_t, 3>> sides_;
};

/// A backward pass checks its offsets too, since a compiler may drop the forward one.
void run_pass(const call& on, const auto& job, const selective_job& pass) {
  if (pass.offsets.name == nullptr || pass.in.x.rank < 3) return on.run(job);
  run_by_offsets(
      on, [&](const call_site& where) { execute(where, job); }, pass.offsets,
      pass.in.x.shape()[pass.form == selective_form::heads ? 1 : 2]);
}

void selective(call& on, std::string_view layout, bool has_softplus, const input_tensor& x,
               const input_tensor& dt, const input_tensor& a, const input_tensor& b, const input_tensor& c,
               const optional_input& d, const optional_input& z, const optional_input& bias,
               const optional_input& initial, const optional_input& offsets, const output_tensor& y,
               const optional_output& last) {
  selective_arguments arrays(on, layout);
  const selective_job job{arrays.form,          arrays.take(x, dt, a, b, c, d, z, bias, initial),
                          has_softplus,         on.take("offsets", offsets),
                          arrays.items("y", y), on.take("the last state", last)};
  run_pass(on, job, job);
}

void selective_adjoint(call& on, std::string_view layout, bool has_softplus, const input_tensor& x,
                       const input_tensor& dt, const input_tensor& a, const input_tensor& b,
                       const input_tensor& c, const optional_input& d, const optional_input& z,
                       const optional_input& bias, const optional_input& initial,
                       const optional_input& offsets, const input_tensor& of_y, const optional_input& of_last,
                       const output_tensor& of_x, const output_tensor& of_dt, const output_tensor& of_a,
                       const output_tensor& of_b, const output_tensor& of_c, const optional_output& of_d,
                       const optional_output& of_z, const optional_output& of_bias,
                       const optional_output& of_initial) {
  selective_arguments arrays(on, layout);
  const selective_adjoint_job job{
      {arrays.form, arrays.take(x, dt, a, b, c, d, z, bias, initial), has_softplus,
       on.take("offsets", offsets), arrays.items("the gradient of y", of_y),
       on.take("the gradient of the last state", of_last)},
      arrays.take(of_x, of_dt, of_a, of_b, of_c, of_d, of_z, of_bias, of_initial)};
  run_pass(on, job, job.pass);
}

/// With no offsets. It leaves a transposed x to the function, which gives y that layout too.
nb::object plain_selective(plain_call& on, std::string_view layout, bool has_softplus, bool has_last,
                           const plain_array& x, const plain_array& dt, const plain_array& a,
                           const plain_array& b, const plain_array& c, const optional_array& d,
                           const optional_array& z, const optional_array& bias,
                           const optional_array& initial) {
  if (layout == "channels" && x.strides[2] != 1 && x.shape[2] != 1) return {};
  const plain_shape states = layout == "heads"
                                 ? plain_shape{4, {x.shape[0], x.shape[2], x.shape[3], b.shape[3]}}
                                 : plain_shape{3, {x.shape[0], a.shape[0], a.shape[1]}};
  const plain_array y = on.empty(x.shape, x.type);
  const plain_array last = has_last ? on.empty(states, dtype_of<float>) : plain_array{};
  selective_arguments arrays(on, layout);
  on.run(selective_job{arrays.form,
                       arrays.take(x, dt, a, b, c, d, z, bias, initial),
                       has_softplus,
                       {},
                       arrays.items("y", y),
                       last});
  return has_last ? nb::make_tuple(y.object, last.object) : nb::make_tuple(y.object);
}

/// With no offsets, and no gradient of the last state.
nb::object plain_selective_adjoint(plain_call& on, std::string_view layout, bool has_softplus,
                                   const plain_array& of_y, const plain_array& x, const plain_array& dt,
                                   const plain_array& a, const plain_array& b, const plain_array& c,
                                   const optional_array& d, const optional_array& z,
                                   const optional_array& bias, const optional_array& initial) {
  if (x.size == 0) return {};
  nb::list found;
  const auto of = [&](const plain_array& input) {
    plain_array gradient = input.object.is_valid() ? on.empty(input.shape, input.type) : plain_array{};
    found.append(gradient.object.is_valid() ? gradient.object : nb::none());
    return gradient;
  };
  const std::array gradients{of(x), of(dt), of(a), of(b), of(c), of(d), of(z), of(bias), of(initial)};
  selective_arguments arrays(on, layout);
  on.run(selective_adjoint_job{
      {arrays.form,
       arrays.take(x, dt, a, b, c, d, z, bias, initial),
       has_softplus,
       {},
       arrays.items("y", of_y),
       {}},
      std::apply([&](const auto&... each) { return arrays.take(each...); }, gradients)});
  return found;
}

/// A GPU would find a bad slot only after it had updated the other states. So the host looks at them first.
void run_step(const call& on, const selective_step_job& job) {
  on.with_site([&](const call_site& where) {
    if (where.is_gpu && job.slots.size != 0 && job.in.initial.rank != 0 &&
        !is_capturing(where.function, where.policy)) {
      std::vector<std::int64_t> room(static_cast<std::size_t>(job.slots.size));
      any_array slots = job.slots;
      slots.data = room.data();
      copy_and_wait(where.function, where.policy, slots.data, job.slots.data, slots.bytes());
      require_slots(where.function, slots, job.in.initial.shape().front());
    }
    execute(where, job);
  });
}

void selective_step(call& on, bool has_softplus, const output_tensor& state, const input_tensor& x,
                    const input_tensor& dt, const input_tensor& a, const input_tensor& b,
                    const input_tensor& c, const optional_input& d, const optional_input& z,
                    const optional_input& bias, const optional_input& slots, const output_tensor& y) {
  selective_arrays in = selective_arguments(on, "heads").take(x, dt, a, b, c, d, z, bias, optional_input{});
  in.initial = on.take("state", state);
  run_step(on, {in, has_softplus, on.take("slots", slots), on.take("y", y)});
}

nb::object plain_selective_step(plain_call& on, const plain_array& state, const plain_array& x,
                                const plain_array& dt, const plain_array& a, const plain_array& b,
                                const plain_array& c, const optional_array& d, const optional_array& z,
                                const optional_array& bias, bool has_softplus, const optional_array& slots) {
  if ((slots && !is_index_vector(slots)) || !on.prepare_to_write(state)) return {};
  const plain_array y = on.empty(x.shape, x.type);
  run_step(on, {{x, dt, a, b, c, d, z, bias, state}, has_softplus, slots, y});
  return y.object;
}

}  // namespace

void define_selective_scans(nb::module_& module) {
  define_kernel(module, "selective", selective);
  define_kernel(module, "selective_adjoint", selective_adjoint);
  define(module, "selective_step", selective_step);
  define_shortcut<plain_selective>(module, "try_selective");
  define_shortcut<plain_selective_adjoint>(module, "try_selective_adjoint");
  define_shortcut<plain_selective_step>(module, "try_selective_step");
}

}  // namespace upsweep::detail::python
