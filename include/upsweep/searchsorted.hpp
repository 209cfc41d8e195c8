// Binary searches in sorted tables.
#pragma once

#include <concepts>
#include <cstdint>

#include "upsweep/detail/abi/searchsorted_job.hpp"
#include "upsweep/detail/front/arrays.hpp"
#include "upsweep/detail/front/function_object.hpp"

namespace upsweep {

/// Whether a value goes before the items that equal it, as in std::lower_bound, or after them.
enum class search_side : std::uint8_t { left, right };

namespace detail {

struct searchsorted_overloads {
  static constexpr const char* name = "searchsorted";

  template <real_array Table, real_array Values, index_array Places>
    requires std::same_as<element_t<Table>, element_t<Values>>
  static void call(const auto& backend, Table&& table, Values&& values, Places&& places,
                   search_side side = search_side::left) {
    execute(backend.where(),
            searchsorted_job{as_argument("the table", table), as_argument("the array of values", values),
                             as_output("the output", places), side == search_side::right});
  }
};

}  // namespace detail

/// The place at which each value would enter a table that ascends in the order of `sort`. The table is a
/// vector, or has a row for each row of the values. If it is not sorted, a place is unspecified but still
/// from 0 to its length.
///
/// Arrays are in C order. The places have the values' shape, and are integers of 32 or 64 bits. It throws
/// std::invalid_argument for a wrong shape or for any overlap with them.
///
///     searchsorted([policy,] table, values, places [, search_side])
inline constexpr detail::function_object<detail::searchsorted_overloads> searchsorted;

}  // namespace upsweep
