// Moves a box of lines between arrays of any strides and a dense buffer.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <utility>

#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/core/layout.hpp"

namespace upsweep::detail {

/// A vector of fixed size that has a data() for bools too.
template <class T>
class item_buffer {
 public:
  item_buffer() = default;
  item_buffer(const T* items, std::size_t size)
      : item_buffer(size, [&](T* to) { std::uninitialized_copy_n(items, size, to); }) {}

  /// Unspecified values: where a T must be constructed, copies of `sample`.
  item_buffer(std::size_t size, const T* sample)
      : item_buffer(size, [&](T* to) {
          if constexpr (!std::is_trivially_copyable_v<T>) std::uninitialized_fill_n(to, size, *sample);
        }) {}

  item_buffer(const item_buffer& other) : item_buffer(other.data(), other.size()) {}
  item_buffer(item_buffer&& other) noexcept
      : items_(std::move(other.items_)), size_(std::exchange(other.size_, 0)) {}
  item_buffer& operator=(item_buffer other) noexcept {
    std::swap(items_, other.items_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~item_buffer() { std::destroy_n(data(), size_); }

  [[nodiscard]] T* data() const { return items_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  struct release {
    void operator()(T* items) const { std::allocator<T>().deallocate(items, size); }
    std::size_t size;
  };

  template <class Construct>
    requires std::invocable<Construct, T*>
  item_buffer(std::size_t size, Construct construct)
      : items_(std::allocator<T>().allocate(size), release{size}), size_(size) {
    construct(data());
  }

  std::unique_ptr<T, release> items_;
  std::size_t size_ = 0;
};

/// Evenly spaced items of one side's arrays, and their spacing in a buffer.
struct strided_run {
  offset_pair origin;
  offset_pair stride;
  std::size_t count;
  std::ptrdiff_t spacing = 1;
};

/// Calls visit(origin, done, count) for parts of a run that have at most `batch` items.
template <class Visit>
void for_each_batch(const strided_run& run, std::size_t batch, Visit visit) {
  for (std::size_t done = 0; done < run.count; done += batch) {
    const auto first = static_cast<std::int64_t>(done);
    visit(run.origin + run.stride * first, first, std::min(batch, run.count - done));
  }
}

/// An init for each line, read at the offsets of its output.
template <class T>
class line_inits {
 public:
  virtual void read(const strided_run& run, T* to) const = 0;
  virtual ~line_inits() = default;
};

/// The load and the store of a job over lines. Threads call them at once.
template <class T>
class line_io {
 public:
  virtual void read(const strided_run& run, T* to) const = 0;
  virtual void write(const strided_run& run, const T* from) const = 0;

  /// The total of an aligned block of one line, if the load has a faster way to it than reading its items.
  [[nodiscard]] virtual std::optional<T> total(const strided_run& /*block*/) const { return std::nullopt; }

  /// Scans one long line and returns true, if the load and the store have a faster way than a panel.
  virtual bool scan_line(const places& /*origin*/, const dimension& /*steps*/, const T* /*init*/,
                         int /*threads*/) const {
    return false;
  }

  virtual ~line_io() = default;

  // The arrays themselves, where they hold Ts.
  const T* source = nullptr;
  T* target = nullptr;
};

/// One side of a box, with its dimensions in the order of a buffer, the fastest first.
class box_walk {
 public:
  struct side {
    std::int64_t extent;
    offset_pair stride;
  };

  box_walk(offset_pair origin, const std::array<side, 3>& sides) : origin_(origin) {
    for (const side& next : sides) {
      if (next.extent == 1) continue;
      if (rank_ != 0 && next.stride == sides_[rank_ - 1].stride * sides_[rank_ - 1].extent) {
        sides_[rank_ - 1].extent *= next.extent;
      } else {
        sides_[rank_++] = next;
      }
    }
  }

  [[nodiscard]] std::int64_t origin() const { return origin_.first; }

  [[nodiscard]] bool is_dense() const { return rank_ == 0 || (rank_ == 1 && sides_[0].stride.first == 1); }

  template <class T>
  void read(const auto& io, T* to) const {
    for_each_run([&](const strided_run& run, std::int64_t at) { io.read(run, to + at); });
  }

  template <class T>
  void write(const line_io<T>& io, const T* from) const {
    for_each_run([&](const strided_run& run, std::int64_t at) { io.write(run, from + at); });
  }

  template <class T>
  void fill(const line_io<T>& io, const T& value) const {
    for_each_run([&](const strided_run& run, std::int64_t /*at*/) {
      io.write({run.origin, run.stride, run.count, 0}, &value);
    });
  }

 private:
  /// The runs follow the nearest dimension that is long enough to be worth a call, or else the longest.
  template <class Visit>
  void for_each_run(Visit visit) const {
    const auto cost = [](const side& one) {
      return std::pair(-std::min<std::int64_t>(one.extent, 16), std::abs(one.stride.first));
    };
    const auto a = static_cast<std::size_t>(std::ranges::min_element(sides_, {}, cost) - sides_.begin());
    const std::size_t b = a == 0 ? 1 : 0;
    const std::size_t c = 3 - a - b;
    const std::array<std::int64_t, 3> spacing{1, sides_[0].extent, sides_[0].extent * sides_[1].extent};
    for (std::int64_t k = 0; k < sides_[c].extent; ++k) {
      for (std::int64_t j = 0; j < sides_[b].extent; ++j) {
        visit({origin_ + sides_[b].stride * j + sides_[c].stride * k, sides_[a].stride,
               static_cast<std::size_t>(sides_[a].extent), spacing[a]},
              j * spacing[b] + k * spacing[c]);
      }
    }
  }

  offset_pair origin_;
  std::array<side, 3> sides_{side{1, {}}, side{1, {}}, side{1, {}}};
  std::size_t rank_ = 0;
};

/// A box as a buffer holds it line after line.
inline box_walk by_lines(const line_layout& layout, const line_box& box, offset_pair places::* side) {
  return {box.origin.*side,
          {{{box.steps, layout.steps.stride.*side},
            {box.columns, layout.columns.stride.*side},
            {box.lines, layout.lines.stride.*side}}}};
}

/// A box as a buffer holds it step after step.
inline box_walk by_steps(const line_layout& layout, const line_box& box, offset_pair places::* side) {
  return {box.origin.*side,
          {{{box.columns, layout.columns.stride.*side},
            {box.lines, layout.lines.stride.*side},
            {box.steps, layout.steps.stride.*side}}}};
}

}  // namespace upsweep::detail
