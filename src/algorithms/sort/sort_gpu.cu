// Compiles the radix sort for each kind of key, and plans its launches.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "algorithms/sort/sort_pass.cuh"
#include "algorithms/sort/sort_plan.hpp"
#include "algorithms/sort/sort_rows.cuh"
#include "upsweep/detail/cuda/launch.cuh"

namespace upsweep::detail {
namespace {

/// With no bits to sort by, one pass still has to copy.
unsigned passes_for(int bits) {
  return std::max(1U, (static_cast<unsigned>(bits) + digit_bits - 1) / digit_bits);
}

template <class Order, class Key = typename Order::key>
void sort_short_rows(const gpu_call& call, const sort_plan& job, const Order& order) {
  const auto rows = static_cast<unsigned>(std::min(row_sort_size / job.length, job.keys.size / job.length));
  const auto tile_size = static_cast<unsigned>(rows * job.length);
  const rows_plan<Order> plan{
      .keys = job.keys.as<Key>(),
      .sorted_keys = job.sorted_keys.as<Key>(),
      .values = {job.values.data, job.sorted_values.data, job.sorted_values.item_bytes},
      .size = job.keys.size,
      .length = divisor(job.length),
      .tile_size = tile_size,
      .order = order,
      .begin_bit = job.begin_bit,
      .end_bit = job.end_bit,
      .key_passes = passes_for(job.end_bit - job.begin_bit),
      .row_passes = rows == 1 ? 0 : passes_for(static_cast<int>(std::bit_width(rows - 1)))};
  launch(call.function, call.policy, sort_rows_kernel<Order>,
         {static_cast<unsigned>((job.keys.size - 1) / tile_size + 1), radix}, sizeof(rows_memory), false,
         plan);
}

/// A key whose digit no other exceeds. Not every rank belongs to a float, but NaN has all ones, zero has
/// all zeros below the sign, and -infinity is the least.
template <class Order>
typename Order::key padding_for(const Order& order, digit_place digit) {
  using word = typename Order::word;
  word padding = order.flip ^ Order::top;
  if (Order::is_float && order.flip != 0)
    padding = (word{digit.mask} << digit.shift) >= Order::sign ? Order::sign | order.infinity : 0;
  return static_cast<typename Order::key>(padding);
}

/// The spare arrays of a relay.
class relay_memory {
 public:
  relay_memory(const any_array& input, const any_array& output, std::size_t item_bytes,
               std::int64_t batch_items, unsigned passes, const gpu_call& call)
      : input_(input.as<std::byte>()),
        output_(output.as<std::byte>()),
        item_bytes_(item_bytes),
        is_in_the_way_(is_in_place() && passes % 2 != 0),
        spare_(call.function, call.policy,
               passes > 1 || is_in_the_way_ ? item_bytes * static_cast<std::size_t>(batch_items) : 0),
        stand_in_(call.function, call.policy,
                  output_ == nullptr && passes > 2 ? item_bytes * static_cast<std::size_t>(batch_items) : 0) {
  }

  [[nodiscard]] bool is_in_place() const { return input_ != nullptr && input_ == output_; }

  [[nodiscard]] relay start_batch(const gpu_call& call, std::int64_t first, std::int64_t count) const {
    const auto at = [&](std::byte* array) {
      return array != nullptr ? array + static_cast<std::size_t>(first) * item_bytes_ : nullptr;
    };
    auto* const spare = static_cast<std::byte*>(spare_.data());
    if (is_in_the_way_) {
      check_cuda(call.function, "copy the input",
                 cudaMemcpyAsync(spare, at(input_), static_cast<std::size_t>(count) * item_bytes_,
                                 cudaMemcpyDefault, call.policy.stream()));
    }
    return {is_in_the_way_ ? spare : at(input_), at(output_), spare,
            static_cast<std::byte*>(stand_in_.data())};
  }

 private:
  std::byte* input_;
  std::byte* output_;
  std::size_t item_bytes_;
  bool is_in_the_way_;
  gpu_scratch spare_;
  gpu_scratch stand_in_;
};

/// A batch has a spare copy of its rows, and `note_words` for each. Together those stay within five quarters
/// of the input.
std::int64_t rows_per_batch(std::int64_t rows, std::int64_t length, std::size_t item_bytes,
                            std::int64_t note_words) {
  const std::int64_t row_bytes = length * static_cast<std::int64_t>(item_bytes);
  const std::int64_t affordable = rows * row_bytes / 4 * 5 / (row_bytes + 8 * note_words);
  return std::clamp<std::int64_t>(std::min(gpu_tuning::sort_batch_keys / length, affordable), 1, rows);
}

template <class Memory, class Order, class Key = typename Order::key>
void sort_long_rows(const gpu_call& call, const gpu_device& device, const sort_plan& job,
                    const Order& order) {
  const unsigned passes = passes_for(job.end_bit - job.begin_bit);
  const std::int64_t row_tiles = (job.length - 1) / Memory::size + 1;
  const std::int64_t all_rows = job.keys.size / job.length;
  const std::size_t value_bytes = job.sorted_values.item_bytes;
  const std::int64_t batch_rows =
      rows_per_batch(all_rows, job.length, sizeof(Key) + value_bytes, (passes + row_tiles) * radix);
  const relay_memory key_memory(job.keys, job.sorted_keys, sizeof(Key), batch_rows * job.length, passes,
                                call);
  const relay_memory value_memory(job.values, job.sorted_values, value_bytes, batch_rows * job.length, passes,
                                  call);

  // A ticket for each pass, the digits that vary, the totals, and the tile states.
  const auto total_words = static_cast<std::size_t>(batch_rows) * passes * radix;
  const std::size_t note_bytes =
      (radix + total_words + static_cast<std::size_t>(batch_rows * row_tiles) * radix) *
      sizeof(std::uint64_t);
  const gpu_scratch notes(call.function, call.policy, note_bytes);
  std::uint64_t* const totals = static_cast<std::uint64_t*>(notes.data()) + radix;
  std::uint64_t* const varies = totals - 1;

  for (std::int64_t first_row = 0; first_row < all_rows; first_row += batch_rows) {
    const std::int64_t rows = std::min(batch_rows, all_rows - first_row);
    check_cuda(call.function, "clear scratch memory",
               cudaMemsetAsync(notes.data(), 0, note_bytes, call.policy.stream()));
    const relay keys = key_memory.start_batch(call, first_row * job.length, rows * job.length);
    const relay values = value_memory.start_batch(call, first_row * job.length, rows * job.length);
    const std::int64_t row_blocks =
        std::max({std::min(2 * device.multiprocessors / rows, row_tiles), job.length >> 30, std::int64_t{1}});
    launch(call.function, call.policy, count_digits_kernel<Order>,
           {static_cast<unsigned>(rows * row_blocks), gpu_tuning::histogram_threads}, 0, false,
           reinterpret_cast<const Key*>(keys.input), job.length, divisor(row_blocks), order,
           std::min<int>(job.begin_bit, 8 * sizeof(Key) - 1),
           job.end_bit == job.begin_bit ? std::min<int>(job.begin_bit, 8 * sizeof(Key) - 1) : job.end_bit,
           passes, reinterpret_cast<unsigned long long*>(totals), reinterpret_cast<std::uint8_t*>(varies));
    for (unsigned pass = 0; pass < passes; ++pass) {
      const digit_place digit = digit_of_pass(pass, job.begin_bit, job.end_bit);
      const pass_plan<Order> plan{
          .keys = keys,
          .values = values,
          .words = {values.input, values.output, value_bytes},
          .is_in_place = key_memory.is_in_place() || value_memory.is_in_place(),
          .varies = varies,
          .pass = pass,
          .length = job.length,
          .row_tiles = divisor(row_tiles),
          .order = order,
          .digit = digit,
          .digit_flip = digit.of(order.flip),
          .padding = padding_for(order, digit),
          .tickets = static_cast<unsigned*>(notes.data()) + pass,
          .totals = totals + pass * radix,
          .passes = passes,
          .tile_states = {totals + total_words, pass},
          .prefetch_tiles = static_cast<unsigned>(gpu_tuning::prefetch_bytes / (Memory::size * sizeof(Key)))};
      launch(call.function, call.policy, sort_pass_kernel<Order, Memory>,
             {static_cast<unsigned>(rows * row_tiles), Memory::threads}, Memory::bytes(plan.words.word_bytes),
             false, plan);
    }
  }
}

}  // namespace

void perform(const gpu_call& call, const sort_plan& job) {
  const gpu_device device = current_gpu(call.function);
  visit_key_order(job, [&]<class Order>(const Order& order) {
    using key = typename Order::key;
    static_assert(std::max(pass_memory<key, false>::bytes(0), pass_memory<key, true>::bytes(8)) <= 64U << 10,
                  "sm_75 gives a block no more");
    if (job.length <= row_sort_size) return sort_short_rows(call, job, order);
    if (job.sorted_values.data == nullptr)
      return sort_long_rows<pass_memory<key, false>>(call, device, job, order);
    if constexpr (sizeof(key) == 4) {
      using large = pass_memory<key, true, true>;
      if (device.hopper && large::bytes(8) <= device.shared_bytes &&
          job.length >= std::int64_t{large::size} * device.multiprocessors)
        return sort_long_rows<large>(call, device, job, order);
    }
    sort_long_rows<pass_memory<key, true>>(call, device, job, order);
  });
}

}  // namespace upsweep::detail
