// The bits that users store, which no release, machine or compiler flag may change. Each digest is of the
// definition's result. g++ compiles this file for the GPU too, and again with -ffast-math -march=native.

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <list>
#include <numeric>
#include <string>
#include <type_traits>
#include <vector>

#include "support/backend.hpp"
#include "support/digest.hpp"
#include "support/exponentials.hpp"

namespace test::digests_test {
namespace {

using testing::Each;
using testing::ElementsAre;
using complex = std::complex<float>;

template <class Policy>
using Digests = on_every_backend<Policy>;
TYPED_TEST_SUITE(Digests, policies, );

constexpr std::size_t n = 70000;

std::vector<complex> near_one() {
  const std::vector<float> parts = reference_sample<float>(2000);
  std::vector<complex> values;
  for (std::size_t i = 0; i < parts.size(); i += 2) values.emplace_back(1 + parts[i] / 4, parts[i + 1] / 4);
  return values;
}

template <class To, class From>
std::vector<To> cast_bits(const std::vector<From>& values) {
  std::vector<To> cast(values.size());
  std::ranges::transform(values, cast.begin(), [](const From& value) { return std::bit_cast<To>(value); });
  return cast;
}

TYPED_TEST(Digests, OfSums) {
  const auto digests = [&]<class T>(const std::vector<T>& x) {
    const buffer<T> in(x);
    const buffer<T> out(x.size());
    up::inclusive_scan(this->policy, in, out);
    const std::string inclusive = sha256(out.get());
    up::exclusive_scan(this->policy, in, out, T(0.5));
    return std::vector{inclusive, sha256(out.get())};
  };
  EXPECT_THAT(digests(reference_sample<float>(1000)),
              ElementsAre("41b7b0a1f30bfd740e139fb982b92d2826ba3a27cf1ae2dc77900c42da4d320a",
                          "7d0ebfcf661e825a554239b4d1c47604319e32f337f009bd8f496ffe96604d14"));
  EXPECT_THAT(digests(reference_sample<float>(1000003)),
              ElementsAre("f3fa01f4b4db0018e5246e3a6cbcc973e006a5d15db8ba360d784c7a25f2ea66",
                          "0308ed9ab3c524d34ab622c1f5ce7c8875e9512f950aa1e34b3519c1eb472857"));
  EXPECT_THAT(digests(reference_sample<double>(1000)),
              ElementsAre("15276ce7781e9af8696234366c1569e902a2789e70a026e0ccd563e86c2c4d50",
                          "60680ca87d8814b1f949ed5c07393910438a0f1baaa1b82724ef83fbdb35161d"));
  EXPECT_THAT(digests(reference_sample<double>(1000003)),
              ElementsAre("f336334d175f7c6aae59ed2be451ab48b819ae935ab9a189cc9b722df96f679e",
                          "79f4d055659c2f02d7216504ab9711d8707368de23814794c829c547572ed409"));
}

TYPED_TEST(Digests, OfReverseSums) {
  const auto digest = [&]<class T>(const std::vector<T>& x) {
    const buffer<T> values(x);
    up::inclusive_scan_along(this->policy, values, values, up::axis(0).reversed());
    return sha256(values.get());
  };
  EXPECT_EQ(digest(reference_sample<float>(1000)),
            "f8c8bceb18c3c968c48652958cb505ca31a97e3bf65295f53dcb538cf4f87cc6");
  EXPECT_EQ(digest(reference_sample<float>(1000003)),
            "92f1e459ffd4c993bb322e9ec75ea85ba12460fbe5032f08cfb6c5a6bd2b25bc");
  EXPECT_EQ(digest(reference_sample<double>(1000)),
            "3472664d7dd463c5e3421f9c2c6cd278fb2d3422a014130b8878550caebe21c6");
  EXPECT_EQ(digest(reference_sample<double>(1000003)),
            "b7652e95ad6ebc498b8ab20ee92470f33bb3843986dd911fbabb714957f45f2e");
}

TYPED_TEST(Digests, OfRecurrences) {
  const auto digest = [&]<class T>(const std::vector<T>& x) {
    std::vector<T> a = x;
    for (T& value : a) value = 1 - std::abs(value);
    const buffer<T> h(x);
    up::linear_recurrence(this->policy, buffer<T>(a), h, h, 0, 0.5);
    return sha256(h.get());
  };
  EXPECT_EQ(digest(reference_sample<float>(1000)),
            "9d0b3999bb721de5c797f8546a7c1557a384b5c225c2d4aa58aa07d955949d5a");
  EXPECT_EQ(digest(reference_sample<float>(1000003)),
            "182dd81d9671817bed6f0af428f773d8aec0bfed29693fb431035c88a41b799f");
  EXPECT_EQ(digest(reference_sample<double>(1000)),
            "8faa777612d789732d9dcb88816280654366bbf9d946a6ba21338adf25af22b2");
  EXPECT_EQ(digest(reference_sample<double>(1000003)),
            "671822b218c53af3e99b01726a5a60b86cb9ff77ab67794d0bbf393c5a3b5598");
}

TYPED_TEST(Digests, OfCdfs) {
  const auto digest = [&]<class T>(std::vector<T> x) {
    for (T& weight : x) weight = std::max<T>(weight, 0);
    const buffer<T> values(x);
    up::cdf(this->policy, values, values);
    return sha256(values.get());
  };
  EXPECT_EQ(digest(reference_sample<float>(1000)),
            "7194ed74e0fc6113614241ff64ed6fe50cad6ddacefd7d495a822f45269e4509");
  EXPECT_EQ(digest(reference_sample<float>(1000003)),
            "913a46e874dcc559b974e6f77be294fffe6057400b19bf6cc853af9a3169294a");
  EXPECT_EQ(digest(reference_sample<double>(1000)),
            "0245064472d9e7f495df029c22065e4cbf3ec4c14e11734d88bb084b73accab5");
  EXPECT_EQ(digest(reference_sample<double>(1000003)),
            "e9fd121e3e699dd1d01f0914b96bd892508eb3825bd08de08f3e9448d9b99913");
}

TYPED_TEST(Digests, OfQuantisations) {
  const buffer<float> x(reference_sample<float>(1000));
  const up::view rows(x.begin(), {4, 250});
  const buffer<std::uint8_t> codes(1000);
  const buffer<float> scales(20);
  up::quantize(this->policy, rows, up::view(codes.begin(), {4, 250}), up::view(scales.begin(), {4, 1}));
  EXPECT_EQ(sha256(codes.get()), "ed5edfd4ddd80d477abf37a94f960d4e1cc9ecc36b818efae3a5719e61f43e70");

  const buffer<std::uint8_t> zero_points(20);
  const up::view packed(codes.begin(), {4, 125});
  const up::view steps(scales.begin(), {4, 5});
  const up::view zeros(zero_points.begin(), {4, 5});
  const up::quantization how{.bits = 4, .group_size = 50};
  up::quantize(this->policy, rows, packed, steps, zeros, how);
  up::dequantize(this->policy, packed, steps, zeros, rows, how);
  EXPECT_EQ(sha256(x.get()), "fce69bd1a3c1f5df15e185e6e2798f120e2161a151233807c348aab220b78032");
}

TYPED_TEST(Digests, OfRowsColumnsAndSegments) {
  const buffer<float> x(reference_sample<float>(n));
  const buffer<float> y(n);
  up::inclusive_scan_along(this->policy, up::view(x.begin(), {10000, 7}), up::view(y.begin(), {10000, 7}), 1);
  EXPECT_EQ(sha256(y.get()), "2c2b892f2371d910b77c3b7d8a1cf3bb1cdafe2eebbe2b9a3e8e05bdb8264701");
  up::inclusive_scan_along(this->policy, up::view(x.begin(), {700, 100}), up::view(y.begin(), {700, 100}), 0);
  EXPECT_EQ(sha256(y.get()), "57a429336be3a2b90ad624caf5f77fc3072e66504a791236b4e2ee145ef22206");
  up::segmented_inclusive_scan(this->policy, x, y, up::by_offsets(buffer<int>{0, 3, 3, 1000, n}));
  EXPECT_EQ(sha256(y.get()), "c9deb0466a3f9c433e6734f19fdae0389b3cf13554676cbf3e73e496970d33d2");
}

TYPED_TEST(Digests, OfHalves) {
  const auto digest = [&]<class Half>(std::vector<Half> x) {
    for (const float value : reference_sample<float>(n)) x.emplace_back(value);
    const buffer<Half> values(x);
    up::inclusive_scan(this->policy, values, values);
    return sha256(values.get());
  };
  EXPECT_EQ(digest(std::vector<up::float16>{}),
            "e6f7c430f77c5597aa4d144338935a13a634b054a209381e7609dfdaf5bab5f3");
  EXPECT_EQ(digest(std::vector<up::bfloat16>{}),
            "f87f6a6ec7e1ea75dbf0d9d682929ac54a6a0e441d1601643856cc4529fa70a9");
}

TYPED_TEST(Digests, OfProductsThatCouldBeFused) {
  const buffer<float> x(reference_sample<float>(n));
  const float dot = up::transform_reduce(this->policy, x.first(n - 1), x.slice(1, n - 1), 0.5F);
  EXPECT_EQ(sha256(std::vector{dot}), "43fa4e65b71ce6589564c627ecd8170614c38f33203c31237770a378e2644fa8");
  const auto [sum, squares] = up::sum_and_squares(this->policy, x);
  EXPECT_EQ(sha256(std::vector{sum, squares}),
            "24f28c5bedf4c522ede6ebeab5d67e635a3799cb64a995d954f4186ca84d9610");
  const buffer<complex> z(near_one());
  up::inclusive_scan(this->policy, z, z, up::multiplies{});
  EXPECT_EQ(sha256(z.get()), "d6ca8db4fe26bf6bf499a5b0ef63db0b230fa178dc5a05412125056d578724d0");
}

TYPED_TEST(Digests, OfDifferences) {
  const buffer<float> y(n);
  up::adjacent_difference(this->policy, buffer<float>(reference_sample<float>(n)), y);
  EXPECT_EQ(sha256(y.get()), "b926cf93ed82d9dba02617a28a1f37ed232162eef9cbbbb92c83ca90b81abd50");
}

/// The reference sample times 64, which is exact: from -5.3 to 16.
template <class Element>
std::vector<Element> logits(std::size_t count) {
  std::vector<Element> x;
  for (const auto value : reference_sample<std::conditional_t<sizeof(Element) == 8, double, float>>(count))
    x.emplace_back(value * 64);
  return x;
}

TYPED_TEST(Digests, OfLogSumExpScans) {
  const auto digests = [&]<class T>(const std::vector<T>& x) {
    const buffer<T> values(x);
    up::inclusive_scan(this->policy, values, values, up::log_add_exp{});
    return std::vector{sha256(values.get()),
                       sha256(inclusive_by_definition(x, exponentials<T>::log_add_exp))};
  };
  EXPECT_THAT(digests(logits<float>(n)),
              Each("573396a642048242060bc579d59abb315be9498e99bfaa18b5635ec4f14781c9"));
  EXPECT_THAT(digests(logits<double>(n)),
              Each("309f86ddd701de3d4de2825fba572692cac1d1e575747793bf9908bf5360d320"));
}

/// The digests of the library's results and of the definition's: softmax, log_softmax and then logsumexp, of
/// short rows, of rows, of columns and then of one long line.
template <class Element, class Policy>
std::vector<std::string> softmax_digests(Policy policy) {
  std::vector<Element> got;
  std::vector<Element> expected;
  for (const line_shape shape : {line_shape{100, 7, 1}, {10, 1000, 1}, {1, 300, 50}, {1, 150001, 1}}) {
    const auto [outer, length, inner] = shape;
    const std::vector<Element> x = logits<Element>(shape.size());
    const buffer<Element> in(x);
    const buffer<Element> out(2 * x.size() + outer * inner);
    const up::view lines(in.begin(), {outer, length, inner});
    up::softmax(policy, lines, up::view(out.begin(), {outer, length, inner}), 1);
    up::log_softmax(policy, lines, up::view(out.begin() + x.size(), {outer, length, inner}), 1);
    up::logsumexp(policy, lines, up::view(out.begin() + 2 * x.size(), {outer, inner}), 1);
    std::ranges::copy(out.get(), std::back_inserter(got));
    for (const softmax_kind wanted :
         {softmax_kind::softmax, softmax_kind::log_softmax, softmax_kind::logsumexp})
      std::ranges::copy(softmax_by_definition(wanted, x, shape), std::back_inserter(expected));
  }
  return {sha256(got), sha256(expected)};
}

TYPED_TEST(Digests, OfSoftmax) {
  EXPECT_THAT(softmax_digests<float>(this->policy),
              Each("f86719218688556d4fdc87a6246f4d1c300c8fce17a1a62dee25c47f95889ef9"));
  EXPECT_THAT(softmax_digests<double>(this->policy),
              Each("4146c65a06c93403abe0861291421e4e9c359530458259742e8451aa825221e4"));
  EXPECT_THAT(softmax_digests<up::float16>(this->policy),
              Each("47cdf9c20de4952cd6cd93f31951dd8758962d8294a4ff8a3c46b63f12c6a2eb"));
  EXPECT_THAT(softmax_digests<up::bfloat16>(this->policy),
              Each("d3f11144fd79b10294c5773ed4b722ab9d156318dc401eea0da3e8caf5b3bc0a"));
}

TYPED_TEST(Digests, SubnormalsAddLikeIntegers) {
  std::vector<std::uint32_t> steps(n, 3);
  const buffer<float> x(cast_bits<float>(steps));
  up::inclusive_scan(this->policy, x, x);
  std::inclusive_scan(steps.begin(), steps.end(), steps.begin());
  EXPECT_EQ(cast_bits<std::uint32_t>(x.get()), steps);
}

TYPED_TEST(Digests, ZerosKeepTheirSignsAndANanPropagates) {
  constexpr std::uint32_t minus_zero = 0x80000000;
  const auto is_nan = testing::Truly([](std::uint32_t bits) { return (bits & ~minus_zero) > 0x7F800000; });
  const buffer<float> x(
      cast_bits<float>(std::vector<std::uint32_t>{minus_zero, minus_zero, 0, 0x7FC00000, 0}));
  const auto scanned = [&](auto op) {
    const buffer<float> y(5);
    up::inclusive_scan(this->policy, x, y, op);
    return cast_bits<std::uint32_t>(y.get());
  };
  EXPECT_THAT(scanned(up::plus{}), ElementsAre(minus_zero, minus_zero, 0, is_nan, is_nan));
  EXPECT_THAT(scanned(up::maximum{}), ElementsAre(minus_zero, minus_zero, 0, is_nan, is_nan));
  EXPECT_THAT(scanned(up::minimum{}), ElementsAre(minus_zero, minus_zero, minus_zero, is_nan, is_nan));
}

#ifndef UPSWEEP_TEST_GPU

template <class T>
std::vector<std::string> elementary_digests(elementary function) {
  const std::vector<T> x = exponentials<T>::arguments(n);
  return {sha256(exponentials<T>::by_library(function, x)),
          sha256(exponentials<T>::by_definition(function, x))};
}

TEST(HostDigests, OfExpAndLog) {
  EXPECT_THAT(elementary_digests<float>(elementary::exp),
              Each("7b00e20390b8b3a9563dd56f53adb66690b483c2f5f99b067a36d1b557441294"));
  EXPECT_THAT(elementary_digests<double>(elementary::exp),
              Each("a7ac6a636e06acb28fc8d6b2bab36baef12f89c5920d3d7022fcbe38d585f87a"));
  EXPECT_THAT(elementary_digests<float>(elementary::log),
              Each("3d7c7aa4da4f3abb8cbcd6a04fc2756eb339d0ce6a1ee628d1795c79abaf1c24"));
  EXPECT_THAT(elementary_digests<double>(elementary::log),
              Each("d58425774c3752212ac24dc0db9ea83260131b7f1fc35ec0b8eadfe7db58f814"));
  EXPECT_THAT(elementary_digests<float>(elementary::log1p),
              Each("0f3b53723dc56f6f12bc1eae387b7d7c776e4cd997c42bca0870c7f28de0a89c"));
  EXPECT_THAT(elementary_digests<double>(elementary::log1p),
              Each("3e20c36567e8f99fa1835bc05a8b202a14a8965ba1d83ad494fb86c8fda32bba"));
}

TEST(HostDigests, OfLogAddExpInTheCallersOwnCode) {
  std::vector<float> x = logits<float>(n);
  up::inclusive_scan(x, x, [](float a, float b) { return up::log_add_exp{}(a, b); });
  EXPECT_EQ(sha256(x), "573396a642048242060bc579d59abb315be9498e99bfaa18b5635ec4f14781c9");
  EXPECT_EQ(std::bit_cast<std::uint32_t>(up::log_add_exp{}(0.0F, -100.0F)), 27);  // exp(-100) is subnormal
}

TEST(HostDigests, OfAList) {
  const std::vector<complex> z = near_one();
  std::list<complex> linked(z.begin(), z.end());
  up::inclusive_scan(linked, linked, std::multiplies<>{});
  EXPECT_EQ(sha256(std::vector(linked.begin(), linked.end())),
            "d6ca8db4fe26bf6bf499a5b0ef63db0b230fa178dc5a05412125056d578724d0");
}

TEST(HostDigests, OfAComplexDotProduct) {
  const std::vector<complex> z = near_one();
  const complex dot = up::transform_reduce(z.begin(), z.end() - 1, z.begin() + 1, complex{});
  EXPECT_EQ(sha256(std::vector{dot}), "5eba29575f130dd03eaf4f4fba368447bf72c50284b5deaecbbf9096fb399e0c");
}

TEST(HostDigests, OfTheLeftToRightOrder) {
  std::vector<float> x = reference_sample<float>(n);
  EXPECT_EQ(sha256(std::vector{up::inner_product(x.begin(), x.end() - 1, x.begin() + 1, 0.5F)}),
            "db0a7e31d6507978f81eae660cf7a4357cc5b3a138a282c5ae46910993127bb6");
  up::partial_sum(x, x);
  EXPECT_EQ(sha256(x), "9750e4624920e7737d5e4dea82ffbbb5a536c821892bf891844362cfac8cda62");

  std::vector<complex> z = near_one();
  EXPECT_EQ(sha256(std::vector{up::inner_product(z.begin(), z.end() - 1, z.begin() + 1, complex{})}),
            "ec67cf568c7a778ebfd1f8e460cf1971187de7280e6831c94bb12d92625c4b28");
  up::partial_sum(z, z, std::multiplies<>{});
  EXPECT_EQ(sha256(z), "d52cb6df21fc81b99c9ea1894f4cf57378cb2ad8c8c441003d4e0f91efad1541");
}

#endif

}  // namespace
}  // namespace test::digests_test
