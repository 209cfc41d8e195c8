// The operators of the kernels in this folder. Each commutes, and has
//
//   item, result            what is read, and what is written
//   part, node              a total within a tile, which may be narrower, and any other total
//   lift(item, position)    a part; the position counts from the tile's first step
//   widen(part, first_step) a node
//   operator()              of two parts, or of two nodes
//   identity()              a node that changes no bit
//   store(a, b, i, node)    writes the results of a reduction at index i of its outputs
//   is_exact                whether any grouping gives the same bits
//   scans                   whether it also has lower(node), the result of a scan
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "gpu/axis/strided_job.hpp"
#include "upsweep/detail/core/builtins.hpp"

namespace upsweep::detail {

template <class Op>
inline constexpr axis_sizes sizes_of{sizeof(typename Op::item), sizeof(typename Op::part),
                                     sizeof(typename Op::node), sizeof(typename Op::result)};

/// Reads a byte as a uint8 or as a bool. PyTorch lets any byte but 0 stand for true.
class byte_reader {
 public:
  byte_reader() = default;  // of uint8
  explicit byte_reader(dtype type) : most_(type == dtype_of<bool> ? 1 : 0xFF) {}
  UPSWEEP_HOST_DEVICE unsigned operator()(unsigned byte) const { return byte < most_ ? byte : most_; }

 private:
  unsigned most_ = 0xFF;
};

/// A sum or a product. Halves are computed as floats, and integers in 64 bits. Halves cannot afford a test
/// for NaN that is not wanted, so for them it takes a kernel of its own.
template <class Op, class Item, bool MaySkipNan = std::is_floating_point_v<Item>>
struct axis_arithmetic {
  static constexpr bool is_exact = std::is_integral_v<Item>;
  static constexpr bool scans = true;
  using item = Item;
  using result = std::conditional_t<std::is_integral_v<Item>, std::uint64_t, Item>;
  using node = std::conditional_t<half_number<Item>, float, result>;
  using part = std::conditional_t<sizeof(Item) == 1 && std::same_as<Op, plus>, std::uint32_t, node>;

  [[nodiscard]] UPSWEEP_DEVICE part lift(item value, unsigned /*position*/) const {
    if constexpr (sizeof(item) == 1) {
      return read_byte(value);
    } else if constexpr (MaySkipNan) {
      const part number = convert<part>(value);
      // NOLINTNEXTLINE(misc-redundant-expression)
      return skips_nan && number != number ? part{std::same_as<Op, multiplies>} : number;
    } else {
      return convert<part>(value);
    }
  }
  UPSWEEP_DEVICE static node widen(part total, std::int64_t /*first_step*/) { return total; }
  template <class T>
  UPSWEEP_DEVICE T operator()(T a, T b) const {
    return Op{}(a, b);
  }
  UPSWEEP_HOST_DEVICE static node identity() { return identity_of<Op, node>; }
  UPSWEEP_DEVICE static result lower(node prefix) { return convert<result>(prefix); }
  UPSWEEP_DEVICE static void store(void* first, void* /*second*/, std::int64_t index, node total) {
    static_cast<result*>(first)[index] = lower(total);
  }

  byte_reader read_byte;
  bool skips_nan = false;
};

/// The least or the greatest of bytes, which cannot afford keys. A bool is made 0 or 1 only when it is
/// written.
template <class Op>
struct axis_byte_extremum {
  static constexpr bool is_exact = true;
  static constexpr bool scans = true;
  using item = std::uint8_t;
  using result = std::uint8_t;
  using part = unsigned;
  using node = unsigned;

  UPSWEEP_DEVICE static part lift(item value, unsigned /*position*/) { return value; }
  UPSWEEP_DEVICE static node widen(part total, std::int64_t /*first_step*/) { return total; }
  UPSWEEP_DEVICE node operator()(node a, node b) const { return Op{}(a, b); }
  UPSWEEP_HOST_DEVICE static node identity() { return identity_of<Op, node>; }
  [[nodiscard]] UPSWEEP_DEVICE result lower(node prefix) const {
    return static_cast<result>(read_byte(prefix));
  }
  UPSWEEP_DEVICE void store(void* first, void* /*second*/, std::int64_t index, node total) const {
    static_cast<result*>(first)[index] = lower(total);
  }

  byte_reader read_byte;
};

/// Gives the numbers of one size unsigned keys, of which the greatest wins. So one kernel finds the least and
/// the greatest of integers and floats alike.
///
/// A float's bits ascend once those of the negative ones are reversed: NaN, -inf ... -0, +0 ... inf, NaN.
/// Subtracting the number of NaNs at the low end then wraps them around to the top. To skip NaNs, those at
/// the high end are wrapped around to the bottom instead.
template <std::unsigned_integral Bits>
class sort_keys {
 public:
  using key = std::conditional_t<sizeof(Bits) == 8, std::uint64_t, std::uint32_t>;

  /// A narrow item's key is in the top bits, where it wraps around for free.
  static constexpr unsigned spare_bits = 8 * (sizeof(key) - sizeof(Bits));

  sort_keys(dtype type, bool greatest, bool skips_nan = false)
      : read_byte_(type), factor_(greatest ? 1 : ~key{0}) {
    constexpr key unit = key{1} << spare_bits;
    key bias = 0;
    key nans = 0;
    element_types::visit(type, [&]<class T>(std::type_identity<T>) {
      if constexpr (real_number<T> && sizeof(T) == sizeof(Bits)) {
        if (!std::is_unsigned_v<T>) bias = sign;
        if constexpr (!std::is_integral_v<T>) {
          magnitude_ = sign - unit;
          nans = magnitude_ - static_cast<key>(infinity_bits<T> << spare_bits);
        }
      }
    });
    addend_ = (greatest ? bias : bias - unit) + (skips_nan ? nans : -nans);
    first_nan_ = nans == 0 ? ~key{0} : key{0} - 2 * nans;
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE key of(Bits item) const {
    if constexpr (sizeof(Bits) == 1) {
      return read_byte_(item) * (factor_ << spare_bits) + addend_;
    } else {
      return unfold(key{item} << spare_bits) * factor_ + addend_;
    }
  }

  /// The same, with one key for all NaNs.
  [[nodiscard]] UPSWEEP_DEVICE key tied(Bits item) const {
    return sizeof(Bits) == 1 ? of(item) : minimum{}(of(item), first_nan_);
  }

  [[nodiscard]] UPSWEEP_DEVICE Bits item(key found) const {
    const key ascending = (found - addend_) * factor_;
    return static_cast<Bits>((sizeof(Bits) == 1 ? ascending : unfold(ascending)) >> spare_bits);
  }

 private:
  static constexpr key sign = key{1} << (8 * sizeof(key) - 1);

  /// Its own inverse.
  [[nodiscard]] UPSWEEP_HOST_DEVICE key unfold(key bits) const {
    return bits ^ (static_cast<key>(static_cast<std::make_signed_t<key>>(bits) >> (8 * sizeof(key) - 1)) &
                   magnitude_);
  }

  byte_reader read_byte_;
  key factor_;         // 1 or -1
  key magnitude_ = 0;  // the bits to reverse in a negative number
  key addend_;
  key first_nan_;
};

/// The least or the greatest item.
template <class Bits>
struct axis_extremum {
  static constexpr bool is_exact = true;
  static constexpr bool scans = true;
  using item = Bits;
  using result = Bits;
  using part = typename sort_keys<Bits>::key;
  using node = part;

  [[nodiscard]] UPSWEEP_DEVICE part lift(item value, unsigned /*position*/) const { return keys.of(value); }
  UPSWEEP_DEVICE static node widen(part total, std::int64_t /*first_step*/) { return total; }
  UPSWEEP_DEVICE node operator()(node a, node b) const { return maximum{}(a, b); }
  UPSWEEP_HOST_DEVICE static node identity() { return 0; }
  [[nodiscard]] UPSWEEP_DEVICE result lower(node prefix) const { return keys.item(prefix); }
  UPSWEEP_DEVICE void store(void* first, void* /*second*/, std::int64_t index, node total) const {
    static_cast<result*>(first)[index] = lower(total);
  }

  sort_keys<Bits> keys;
};

}  // namespace upsweep::detail
