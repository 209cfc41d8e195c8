// Every row of the table of operators, with real numbers of every size. g++ compiles this file for the GPU
// too.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <vector>

#include "support/backend.hpp"

namespace test::operators_test {
namespace {

namespace detail = up::detail;

template <class Policy>
using Operators = on_every_backend<Policy>;
TYPED_TEST_SUITE(Operators, policies, );

/// Calls check(operator, type). The narrow types share the kernels of 32 bits.
template <class Check>
void for_each_kernel(Check check) {
  using kernels = detail::type_list<std::int8_t, std::uint8_t, std::uint16_t, std::int32_t, std::uint32_t,
                                    std::int64_t, std::uint64_t, float, double>;
  for (std::size_t row = 0; row < detail::builtin_operators::size; ++row) {
    for (std::size_t column = 0; column < kernels::size; ++column) {
      detail::builtin_operators::visit(row, [&]<class Op>(std::type_identity<Op>) {
        kernels::visit(column, [&]<class T>(std::type_identity<T> type) {
          SCOPED_TRACE(testing::Message() << detail::facts_of<Op>.name << " of type " << column);
          if constexpr (detail::builtin<Op, T>) check(Op{}, type);
        });
      });
    }
  }
}

/// Sums and products of them stay finite, and those of integers stay odd.
template <class T>
std::vector<T> tame_values(std::size_t count) {
  std::vector<T> x = random_values<T>(count);
  for (T& value : x) {
    if constexpr (std::is_integral_v<T>) {
      value |= 1;
    } else {
      value = 1 + value / (1 << 14);
    }
  }
  return x;
}

TYPED_TEST(Operators, EachKernelAgreesWithItsFunctor) {
  for_each_kernel([&]<class Op, class T>(Op op, std::type_identity<T>) {
    const std::vector<T> x = tame_values<T>(5003);
    const std::vector<T> expected = inclusive_by_definition(x, op);
    const buffer<T> items(x);
    EXPECT_TRUE(same_bits<T>({up::reduce(this->policy, items, op)}, {expected.back()}));
    up::inclusive_scan(this->policy, items, items, op);
    EXPECT_TRUE(same_bits(items.get(), expected));
  });
}

TEST(OperatorTable, ItsFactsHoldOfTheFunctors) {
  for_each_kernel([]<class Op, class T>(Op functor, std::type_identity<T>) {
    const auto op = [&](T a, T b) { return static_cast<T>(functor(a, b)); };
    std::vector<T> x = random_values<T>(100);
    x.insert(x.end(), {T{0}, static_cast<T>(-0.0)});
    for (std::size_t i = 0; i + 2 < x.size(); ++i) {
      const T a = x[i];
      const T b = x[i + 1];
      const T c = x[i + 2];
      EXPECT_TRUE(same_bits<T>({op(b, a)}, {op(a, b)})) << "it commutes";
      if (c != 0 || detail::facts_of<Op>.what != detail::effect::rounds) {
        EXPECT_TRUE(same_bits<T>({op(c, detail::identity_of<Op, T>)}, {c})) << "its identity changes no bit";
      }
      if (const std::optional<T> nothing = detail::total_of_nothing<T, Op>()) {
        EXPECT_EQ(op(*nothing, a), a);
      }
      if constexpr (detail::exact<Op, T>) {
        EXPECT_TRUE(same_bits<T>({op(op(a, b), c)}, {op(a, op(b, c))})) << "any grouping will do";
      }
    }
  });
}

}  // namespace
}  // namespace test::operators_test
