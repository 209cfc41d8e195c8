// Hands a selection to the library. Only the user's predicate, and the copying of items that are not plain
// bytes, are compiled here.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "upsweep/detail/abi/line_job.hpp"
#include "upsweep/detail/abi/select_job.hpp"
#include "upsweep/detail/cpu/head_bits.hpp"
#include "upsweep/detail/cpu/iterators.hpp"
#include "upsweep/error.hpp"

namespace upsweep::detail {

template <selection What, class I, class O, class Rule>
void select_on_cpu(call_site where, select_job job, I in, O out, const Rule& rule) {
  using item = std::iter_value_t<I>;
  if constexpr (!builtin_rule<Rule>) {
    job.callbacks.rule = &rule;
    job.callbacks.mark = [](const void* context, const void* marking) {
      mark_heads(*static_cast<const cpu_marking*>(marking), *static_cast<const Rule*>(context));
    };
  }
  const std::pair ends(in, out);
  constexpr bool moves_bytes = std::is_pointer_v<I> && std::same_as<O, item*> &&
                               std::is_trivially_copyable_v<item> && sizeof(item) <= 1024;
  if constexpr (What != selection::indices && !moves_bytes) {
    // With no buffer between them, a thread could write over what another has yet to read.
    if constexpr (!shareable_output<O>) {
      where.threads = 1;
    } else if constexpr (std::is_lvalue_reference_v<std::iter_reference_t<I>>) {
      if (job.items.size != 0 && job.out.size != 0 &&
          static_cast<const void*>(std::addressof(*in)) == std::addressof(*out)) {
        if (What == selection::partition) fail(where.function, "the output overlaps the input");
        where.threads = 1;
      }
    }
    job.callbacks.context = &ends;
    job.callbacks.copy = [](const void* context, std::int64_t first, const std::uint64_t* words,
                            std::int64_t count, std::int64_t place) {
      const auto& [from, to] = *static_cast<const std::pair<I, O>*>(context);
      iterator_writer<O> writer{to + place};
      for (; count != 0; ++words, first += 64) {
        for (std::uint64_t rest = *words; rest != 0 && count != 0; rest &= rest - 1, --count)
          writer.put(from[first + std::countr_zero(rest)]);
      }
    };
  }
  execute(where, job);
}

}  // namespace upsweep::detail
