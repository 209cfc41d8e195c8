// How the SIMD engine reads its leaves and writes its prefixes.
#if defined(UPSWEEP_IO_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef UPSWEEP_IO_INL
#undef UPSWEEP_IO_INL
#else
#define UPSWEEP_IO_INL
#endif

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "hwy/cache_control.h"
#include "simd/convert.hpp"
#include "simd/step-inl.hpp"
#include "upsweep/detail/abi/callback_job.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"
#include "upsweep/detail/cpu/prefetch.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

template <class T>
class leaf_source {
 public:
  HWY_INLINE explicit leaf_source(const frontier_job& job)
      : load_(job.load),
        array_(load_.array.data),
        is_plain_(load_.fill == nullptr && holds<T>(load_.array.type)),
        far_(job.batch_count * sizeof(T) >= cpu_tuning::far_bytes) {
    if (is_plain_) return;
    item_bytes_ = size_of(load_.array.type);
    if (load_.fill == nullptr) convert_ = find_converter(load_.array.type, dtype_of<T>);
  }

  /// The leaves [first, first + count): where they lie if they can be, or else in `buffer`.
  HWY_INLINE const T* read(std::size_t first, std::size_t count, T* buffer) const {
    if (is_plain_) return static_cast<const T*>(array_) + first;
    convert_ != nullptr
        ? convert_(static_cast<const std::byte*>(array_) + first * item_bytes_, 1, buffer, 1, count)
        : load_.fill(load_.context, first, count, buffer);
    return buffer;
  }

  /// The leaves, if they need no conversion, and otherwise null.
  [[nodiscard]] const T* array() const { return is_plain_ ? static_cast<const T*>(array_) : nullptr; }

  /// Whether the input is too large to be in the cache.
  [[nodiscard]] bool is_far() const { return far_; }

  /// `left` and `others` are those of tree_prefetch_distance.
  HWY_INLINE void prefetch(std::size_t first, std::size_t count, std::size_t left = 0,
                           std::size_t others = 0) const {
    if (!far_ || array_ == nullptr) return;
    prefetch_ahead(static_cast<const std::byte*>(array_) + first * item_bytes_, count * item_bytes_,
                   tree_prefetch_distance(item_bytes_, left, others));
  }

 private:
  const cpu_load& load_;
  const void* array_;
  converter convert_ = nullptr;
  std::size_t item_bytes_ = sizeof(T);
  bool is_plain_;
  bool far_;
};

template <class T>
struct plain_sink {
  HWY_INLINE void put(vector<T> values) {
    hn::StoreU(values, tag<T>(), to);
    to += lanes<T>;
  }

  T* to;
};

/// Non-temporal stores need aligned addresses, and the tree cannot move to suit them. So each vector
/// is rotated, and completed from the one before it.
template <class T>
class streaming_sink {
 public:
  /// `previous` is the vector that ends at `to`.
  streaming_sink(T* to, vector<T> previous)
      : to_(to), shift_(reinterpret_cast<std::uintptr_t>(to) / sizeof(T) % lanes<T>) {
    std::array<hwy::MakeSigned<T>, lanes<T>> from{};
    for (std::size_t i = 0; i < lanes<T>; ++i)
      from[i] = static_cast<hwy::MakeSigned<T>>((i - shift_) % lanes<T>);
    rotation_ = hn::SetTableIndices(tag<T>(), from.data());
    carried_ = hn::FirstN(tag<T>(), shift_);
    previous_ = hn::TableLookupLanes(previous, rotation_);
  }

  HWY_INLINE void put(vector<T> values) {
    const vector<T> rotated = hn::TableLookupLanes(values, rotation_);
    hn::Stream(hn::IfThenElse(carried_, previous_, rotated), tag<T>(), to_ - shift_);
    previous_ = rotated;
    to_ += lanes<T>;
  }

  void flush() {
    std::array<T, lanes<T>> rest{};
    hn::StoreU(previous_, tag<T>(), rest.data());
    std::memcpy(to_ - shift_, rest.data(), shift_ * sizeof(T));
  }

 private:
  T* to_;
  std::size_t shift_;
  decltype(hn::SetTableIndices(tag<T>(), static_cast<const hwy::MakeSigned<T>*>(nullptr))) rotation_;
  hn::Mask<tag<T>> carried_;
  vector<T> previous_;
};

/// Both kinds of scan write the prefix before each item: an exclusive one at the item's place, and an
/// inclusive one a place earlier. So an inclusive scan drops the first, and adds one at the end.
template <class T>
class prefix_target {
 public:
  HWY_INLINE explicit prefix_target(const frontier_job& job)
      : store_(job.store),
        lag_(job.what == emit::inclusive ? 1 : 0),
        is_array_(store_.drain == nullptr && holds<T>(store_.array.type)),
        streams_(store_.array.data != job.load.array.data &&
                 job.count * sizeof(T) >= cpu_tuning::least_streaming_line_bytes &&
                 job.batch_count * sizeof(T) >= cpu_tuning::streaming_bytes) {
    if (!is_array_ && store_.drain == nullptr && job.what != emit::total)
      convert_ = find_converter(promoted(job.accumulator), store_.array.type);
  }

  [[nodiscard]] bool is_array() const { return is_array_; }
  [[nodiscard]] bool is_inclusive() const { return lag_ != 0; }
  [[nodiscard]] bool streams() const { return streams_; }

  /// Where the prefix before an item goes. Not for the first item.
  [[nodiscard]] T* place(std::size_t item) const {
    return static_cast<T*>(store_.array.data) + (item - lag_);
  }

  /// Writes the prefixes before the items [first, first + count).
  HWY_INLINE void write(std::size_t first, std::size_t count, const T* prefixes) const {
    const std::size_t dropped = first == 0 ? lag_ : 0;
    if (is_array()) {
      std::memcpy(place(first + dropped), prefixes + dropped, (count - dropped) * sizeof(T));
    } else if (convert_ != nullptr) {
      void* const to =
          static_cast<std::byte*>(store_.array.data) + (first + dropped - lag_) * size_of(store_.array.type);
      convert_(prefixes + dropped, 1, to, 1, count - dropped);
    } else {
      store_.drain(store_.context, first + dropped - lag_, count - dropped, prefixes + dropped);
    }
  }

  /// Ends an inclusive scan of `count` items.
  HWY_INLINE void write_last(std::size_t count, T total) const {
    is_array() ? void(*place(count) = total) : write(count, 1, &total);
  }

 private:
  const cpu_store& store_;
  converter convert_ = nullptr;
  std::size_t lag_;
  bool is_array_;
  bool streams_;
};

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
