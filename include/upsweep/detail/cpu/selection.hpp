// Hands a selection to the library. Only the user's predicate, and the copying of items that are not plain
// bytes, are compiled here.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "upsweep/detail/abi/select_job.hpp"
#include "upsweep/detail/cpu/head_bits.hpp"
#include "upsweep/detail/cpu/iterators.hpp"
#include "upsweep/error.hpp"

namespace upsweep::detail {

/// The library reads arrays of real numbers itself.
template <class Rule>
segmentation marks_for(const Rule& rule) {
  segmentation marks{.by = Rule::is_by_keys ? segmentation::kind::keys : segmentation::kind::flags,
                     .marks = {}};
  if constexpr (builtin_rule<Rule>) {
    marks.marks = {rule.items, dtype_of<std::iter_value_t<decltype(rule.items)>>};
  } else {
    marks.context = &rule;
    marks.mark = [](const void* context, const void* marking) {
      mark_heads(*static_cast<const cpu_marking*>(marking), *static_cast<const Rule*>(context));
    };
  }
  return marks;
}

template <selection What, class I, class O, class Rule>
void select_on_cpu(cpu_call call, const select_plan& plan, I in, O out, const Rule& rule) {
  using item = std::iter_value_t<I>;
  select_job job{.plan = plan, .marks = marks_for(rule), .items = {}, .out = nullptr};
  const std::pair ends(in, out);
  if constexpr (What == selection::indices) {
    job.out = out;
  } else if constexpr (std::is_pointer_v<I> && std::same_as<O, item*> && std::is_trivially_copyable_v<item> &&
                       sizeof(item) <= 1024) {
    job.items = {"the input", const_cast<item*>(in), plan.count, sizeof(item)};
    job.out = out;
  } else {
    // With no buffer between them, a thread could write over what another has yet to read.
    if constexpr (!shareable_output<O>) {
      call.threads = 1;
    } else if constexpr (std::is_lvalue_reference_v<std::iter_reference_t<I>>) {
      if (plan.count != 0 && plan.room != 0 &&
          static_cast<const void*>(std::addressof(*in)) == std::addressof(*out)) {
        if (What == selection::partition) fail(call.function, "the output overlaps the input");
        call.threads = 1;
      }
    }
    job.context = &ends;
    job.copy = [](const void* context, std::int64_t first, const std::uint64_t* words, std::int64_t count,
                  std::int64_t place) {
      const auto& [from, to] = *static_cast<const std::pair<I, O>*>(context);
      iterator_writer<O> writer{to + place};
      for (; count != 0; ++words, first += 64) {
        for (std::uint64_t rest = *words; rest != 0 && count != 0; rest &= rest - 1, --count)
          writer.put(from[first + std::countr_zero(rest)]);
      }
    };
  }
  execute(call, job);
}

}  // namespace upsweep::detail
