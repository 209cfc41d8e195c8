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

#include "cpu/step-inl.hpp"
#include "hwy/cache_control.h"
#include "upsweep/compiled/cpu.hpp"
#include "upsweep/cpu/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

template <class From, class T>
void widen(const void* array, std::size_t first, std::size_t count, void* tile) {
  const From* HWY_RESTRICT from = static_cast<const From*>(array) + first;
  T* HWY_RESTRICT to = static_cast<T*>(tile);
  for (std::size_t i = 0; i < count; ++i) to[i] = static_cast<T>(from[i]);
}

template <class T>
class leaf_source {
 public:
  explicit leaf_source(const cpu_load& load) : load_(load) {
    if (load.fill == nullptr && holds<T>(load.array.type)) return;
    element_types::visit(load.array.type, [&]<class From>(std::type_identity<From>) {
      item_bytes_ = sizeof(From);
      if constexpr (builtin_input<From, T>) {
        if (load.fill == nullptr) load_ = {load.array, widen<From, T>, load.array.data};
      }
    });
  }

  /// The leaves [first, first + count): where they lie if they can be, or else in `buffer`.
  HWY_INLINE const T* read(std::size_t first, std::size_t count, T* buffer) const {
    if (load_.fill == nullptr) return static_cast<const T*>(load_.array.data) + first;
    load_.fill(load_.context, first, count, buffer);
    return buffer;
  }

  HWY_INLINE void prefetch(std::size_t first, std::size_t count) const {
    if (load_.array.data == nullptr) return;
    const std::uintptr_t from = reinterpret_cast<std::uintptr_t>(load_.array.data) + first * item_bytes_;
    for (std::size_t i = 0; i < count * item_bytes_; i += 64) hwy::Prefetch(reinterpret_cast<const char*>(from + i));
  }

 private:
  cpu_load load_;
  std::size_t item_bytes_ = sizeof(T);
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
  streaming_sink(T* to, vector<T> previous) : to_(to), shift_(reinterpret_cast<std::uintptr_t>(to) / sizeof(T) % lanes<T>) {
    std::array<hwy::MakeSigned<T>, lanes<T>> from{};
    for (std::size_t i = 0; i < lanes<T>; ++i) from[i] = static_cast<hwy::MakeSigned<T>>((i - shift_) % lanes<T>);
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
  prefix_target(const cpu_job& job, emit what)
      : store_(job.store),
        lag_(what == emit::inclusive ? 1 : 0),
        streams_(job.count * sizeof(T) >= cpu_tuning::streaming_bytes && job.store.array != job.load.array.data &&
                 job.store.drain == nullptr) {}

  [[nodiscard]] bool is_array() const { return store_.drain == nullptr; }
  [[nodiscard]] bool is_inclusive() const { return lag_ != 0; }
  [[nodiscard]] bool streams() const { return streams_; }

  /// Where the prefix before an item goes. Not for the first item.
  [[nodiscard]] T* place(std::size_t item) const { return static_cast<T*>(store_.array) + (item - lag_); }

  /// Writes the prefixes before the items [first, first + count).
  HWY_INLINE void write(std::size_t first, std::size_t count, const T* prefixes) const {
    const std::size_t dropped = first == 0 ? lag_ : 0;
    if (is_array()) {
      std::memcpy(place(first + dropped), prefixes + dropped, (count - dropped) * sizeof(T));
    } else {
      store_.drain(store_.context, first + dropped - lag_, count - dropped, prefixes + dropped);
    }
  }

 private:
  cpu_store store_;
  std::size_t lag_;
  bool streams_;
};

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
