// From C's structs and constants to those of jobs. It checks what C++ leaves to its type system, and the jobs
// check the rest. Everything here throws std::invalid_argument.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

#include "upsweep/detail/abi/job.hpp"
#include "upsweep/upsweep.h"
#include "upsweep/view.hpp"

namespace upsweep::detail::c {

/// The types that an argument may have.
struct type_set {
  const char* name;
  std::string_view kinds;  // NumPy's letters
  std::size_t least_bytes = 1;
  std::size_t most_bytes = 16;
};

inline constexpr type_set any_numbers{"numbers", "biufc"};
inline constexpr type_set real_numbers{"real numbers", "biuf"};
inline constexpr type_set inexact_numbers{"floating-point or complex numbers", "fc"};
inline constexpr type_set floats_or_doubles{"floats or doubles", "f", 4};
inline constexpr type_set index_integers{"integers of 32 or 64 bits", "iu", 4};
inline constexpr type_set long_integers{"integers of 64 bits", "iu", 8};
inline constexpr type_set mask_bytes{"bools or bytes", "biu", 1, 1};

inline bool is_given(const upsweep_array& array) {
  return array.type != 0 || array.data != nullptr || array.ndim != 0;
}

/// An array, with the shape and the strides that its any_array points to.
class argument : public any_array {
 public:
  argument(const char* function, const char* called, const upsweep_array& array,
           const type_set& types = any_numbers);
  argument(const argument&) = delete;
  argument& operator=(const argument&) = delete;

  /// It is absent unless is_given(array).
  static argument if_given(const char* function, const char* called, const upsweep_array& array,
                           const type_set& types = any_numbers);

  /// Repeats it to the shape of `other`, by NumPy's rule.
  void broadcast_to(const any_array& other);

  /// An absent array passes.
  void require_vector() const;
  void require_type(dtype wanted, const char* whose) const;

  /// The value of a scalar on the host, or null if it is absent.
  [[nodiscard]] const void* as_initial(dtype accumulator) const;

 private:
  argument() = default;
  void lay_out(const strided_shape& layout);

  const char* function_ = nullptr;
  strided_shape layout_{{}};
};

/// The options, or the defaults. It refuses any that is set but not named in `taken`. `when` says what else
/// narrows the choice, as in " with offsets".
const upsweep_options& options_among(const char* function, const upsweep_options* options,
                                     std::initializer_list<std::string_view> taken, const char* when = "");

void require_unused(const char* function, const char* what, std::span<const std::uint64_t> reserved);

call_site site_of(const char* function, const upsweep_policy& policy);
opcode opcode_for(const char* function, upsweep_op op, dtype output);
axis axis_of(const upsweep_options& options);

}  // namespace upsweep::detail::c
