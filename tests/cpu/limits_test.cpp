// Sizes past the limits of docs/limits.md. The arrays are address space that nobody may touch.

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "support/backend.hpp"

namespace test::limits_test {
namespace {

constexpr std::size_t too_many = std::size_t{1} << 31;

class Limits : public testing::Test {
 protected:
  ~Limits() override {
    for (const auto& bytes : mapped_) munmap(bytes.data(), bytes.size());
  }

  template <class T>
  std::span<T> forbidden(std::size_t count) {
    void* const first = mmap(nullptr, count * sizeof(T), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mapped_.emplace_back(static_cast<std::byte*>(first), count * sizeof(T));
    return {static_cast<T*>(first), count};
  }

 private:
  std::vector<std::span<std::byte>> mapped_;
};

TEST_F(Limits, TooManyBinsAreRefusedAtOnce) {
  const auto counts = forbidden<std::int64_t>(too_many);
  const auto refusal = refuses("2147483648 bins", "limit is 2^31 - 1");
  EXPECT_THAT([&] { up::bincount(forbidden<int>(1), counts); }, refusal);
  EXPECT_THAT([&] { up::histogram(forbidden<float>(1), counts, up::even_bins{0, 1}); }, refusal);
}

TEST_F(Limits, TooLargeAMatrixIsRefusedAtOnce) {
  const auto convert = [&](std::size_t rows, std::size_t entries) {
    const auto each = [&] { return forbidden<int>(entries); };
    up::coo_to_csr(each(), each(), each(), 1, forbidden<int>(rows + 1), each(), each());
  };
  EXPECT_THAT([&] { convert(too_many, 1); }, refuses("2147483648 rows", "limit is 2^31 - 1"));
  EXPECT_THAT([&] { convert(1, too_many); }, refuses("2147483648 entries", "32 bits"));
}

TEST_F(Limits, TooManyKeysForTheIndicesAreRefusedAtOnce) {
  EXPECT_THAT([&] { up::argsort(forbidden<std::uint8_t>(too_many + 1), forbidden<int>(too_many + 1)); },
              refuses("2147483649 keys", "32 bits"));
}

TEST_F(Limits, AGpuCallHasFewerThan2To31Tiles) {
  EXPECT_EQ(up::detail::blocks_for("scan", too_many - 1, 1), too_many - 1);
  EXPECT_THAT([] { up::detail::blocks_for("scan", too_many / 2, 2); }, refuses("2147483648 tiles"));
  EXPECT_THAT([] { up::detail::blocks_for("scan", 2 * too_many, 2 * too_many); }, refuses("tiles"));
}

}  // namespace
}  // namespace test::limits_test
