// What all the public functions share: an optional policy in front, the warnings, and a short error for a
// call that fits no form. They are objects, so argument-dependent lookup cannot make them ambiguous with
// std's.
#pragma once

#include <concepts>
#include <limits>
#include <type_traits>
#include <utility>

#include "upsweep/detail/cpu/cpu_backend.hpp"
#include "upsweep/detail/cuda/gpu_backend.hpp"
#include "upsweep/policy.hpp"

// libstdc++'s <execution> is a hundred thousand lines, and can make a program need -ltbb.
#if defined(__GLIBCXX__) && __has_include(<pstl/execution_defs.h>)
#include <pstl/execution_defs.h>
#define UPSWEEP_STD_EXECUTION __pstl::execution
#else
#include <execution>
#if defined(__cpp_lib_execution) || defined(_LIBCPP_HAS_EXPERIMENTAL_PSTL) && _LIBCPP_HAS_EXPERIMENTAL_PSTL
#define UPSWEEP_STD_EXECUTION std::execution
#endif
#endif

namespace upsweep::detail {

inline cpu_backend backend_for(const char* function, sequenced_policy /*policy*/) { return {function, 1}; }
inline cpu_backend backend_for(const char* function, parallel_policy policy) {
  return {function, policy.threads()};
}

UPSWEEP_INLINE gpu_backend backend_for(const char* function, const gpu& policy) {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  // To this caller the null stream is cudaStreamPerThread, and to the library it is not.
  if (policy.stream() == nullptr) return {function, policy.stream(reinterpret_cast<gpu_stream>(0x2))};
#endif
  return {function, policy};
}

#ifdef UPSWEEP_STD_EXECUTION
template <one_of<UPSWEEP_STD_EXECUTION::sequenced_policy, UPSWEEP_STD_EXECUTION::unsequenced_policy> Policy>
cpu_backend backend_for(const char* function, const Policy& /*policy*/) {
  return backend_for(function, seq);
}

template <
    one_of<UPSWEEP_STD_EXECUTION::parallel_policy, UPSWEEP_STD_EXECUTION::parallel_unsequenced_policy> Policy>
cpu_backend backend_for(const char* function, const Policy& /*policy*/) {
  return backend_for(function, par);
}
#undef UPSWEEP_STD_EXECUTION
#endif

template <class P>
concept local_policy = requires(const P& candidate) { backend_for("", candidate); };

/// The base of a policy whose calls go to call_on_every_rank, in mpi.hpp.
struct collective_policy {};

template <class P>
concept policy = local_policy<P> || std::is_base_of_v<collective_policy, std::remove_cvref_t<P>>;

/// Whether accumulating in T loses something of an Element.
template <class Element, class T>
constexpr bool narrows() {
  if constexpr (!real_number<Element> || !real_number<T>) {
    return false;
  } else if constexpr (half_number<Element> || half_number<T>) {
    return std::is_integral_v<T> || (std::is_floating_point_v<Element>);
  } else if constexpr (std::is_integral_v<Element> == std::is_integral_v<T>) {
    return std::numeric_limits<T>::digits < std::numeric_limits<Element>::digits;
  } else {
    return std::is_integral_v<T>;
  }
}

template <class Result>
struct narrowed {
  narrowed(Result result) : value(std::move(result)) {}  // NOLINT(google-explicit-constructor)
  Result value;
};

/// The return type of an overload whose accumulator is the type of its init.
template <class Result, class Source, class T>
using checked = std::conditional_t<narrows<typename Source::value_type, T>(), narrowed<Result>, Result>;

template <class T>
inline constexpr bool is_narrowed = false;

template <class T>
inline constexpr bool is_narrowed<narrowed<T>> = true;

/// The base of the overloads of a scan or a reduction, whose operator must be associative.
struct folding {
  static constexpr bool ends_in_transform = false;  // of two inputs, which may well be a difference
};

template <class Overloads, class... Args>
constexpr bool has_wrong_operator() {
  if constexpr (std::is_base_of_v<folding, Overloads>) {
    std::size_t after = sizeof...(Args);
    return (((--after != 0 || !Overloads::ends_in_transform) && not_associative<std::remove_cvref_t<Args>>) ||
            ...);
  } else {
    return false;
  }
}

/// `Overloads` has a `name`, and static functions `call` that take a back end first.
template <class Overloads, bool TakesPolicy = true>
class function_object {
  template <local_policy Policy, class... Args>
    requires TakesPolicy
  static auto call(Policy&& where, Args&&... arguments)
      -> decltype(Overloads::call(backend_for("", where), std::forward<Args>(arguments)...)) {
    return Overloads::call(backend_for(Overloads::name, where), std::forward<Args>(arguments)...);
  }

  template <policy Policy, class... Args>
    requires(TakesPolicy && !local_policy<Policy>)
  static auto call(Policy&& where, Args&&... arguments)
      -> decltype(call_on_every_rank(std::type_identity<Overloads>{}, where,
                                     std::forward<Args>(arguments)...)) {
    return call_on_every_rank(std::type_identity<Overloads>{}, where, std::forward<Args>(arguments)...);
  }

  template <class First, class... Args>
    requires(!policy<First>)
  static auto call(First&& first, Args&&... arguments)
      -> decltype(Overloads::call(backend_for("", seq), std::forward<First>(first),
                                  std::forward<Args>(arguments)...)) {
    return Overloads::call(backend_for(Overloads::name, seq), std::forward<First>(first),
                           std::forward<Args>(arguments)...);
  }

  template <class... Args>
  using result = decltype(call(std::declval<Args>()...));

 public:
  // Deleted, where a static_assert would make std::invocable true of any arguments.
  template <class... Args>
  void operator()(Args&&...) const = delete;  // upsweep: these arguments fit no form of the function

  template <class... Args>
    requires(!is_narrowed<result<Args...>> && !has_wrong_operator<Overloads, Args...>())
  auto operator()(Args&&... arguments) const {
    return call(std::forward<Args>(arguments)...);
  }

  template <class... Args>
    requires(!is_narrowed<result<Args...>> && has_wrong_operator<Overloads, Args...>())
  UPSWEEP_NOT_ASSOCIATIVE auto operator()(Args&&... arguments) const {
    return call(std::forward<Args>(arguments)...);
  }

  template <class... Args>
    requires is_narrowed<result<Args...>>
  [[deprecated(
      "upsweep: the type of init narrows the input, as the 0 in reduce(first, last, 0) does to doubles. "
      "Give init the input's type, or use the range form")]]
  auto operator()(Args&&... arguments) const {
    return call(std::forward<Args>(arguments)...).value;
  }
};

}  // namespace upsweep::detail
