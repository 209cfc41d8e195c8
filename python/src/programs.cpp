// The bindings of a program, whose number of arrays is its own, and the way back to Python's compiler.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "scan_arguments.hpp"
#include "shortcut.hpp"
#include "upsweep/detail/abi/program_job.hpp"

namespace upsweep::detail::python {
namespace {

/// It may be called from XLA's threads, which know no Python exception.
std::string compile_in_python(const char* function, std::span<const std::byte> code, std::string_view tiling,
                              int architecture, bool afresh) {
  const with_gil gil;
  try {
    const nb::object cubin =
        call_python(nb::getattr(nb::module_::import_("upsweep._associative.nvrtc"), "cubin_of"),
                    nb::bytes(code.data(), code.size()), nb::str(tiling.data(), tiling.size()),
                    nb::int_(architecture), nb::bool_(afresh));
    const auto bytes = nb::cast<nb::bytes>(cubin);
    return {bytes.c_str(), bytes.size()};
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;  // an interrupt
    throw std::runtime_error(std::string("upsweep::") + function + ": " + nb::str(error.value()).c_str());
  }
}

/// The arrays are the inputs, and then the outputs.
void run_program(call& on, raw_bytes code, raw_bytes constants, std::string_view form, int rank, int axis,
                 bool reverse, std::size_t inputs, const optional_input& offsets,
                 std::span<const input_tensor> arrays) {
  std::vector<any_array> taken;
  for (const input_tensor& array : arrays) taken.push_back(on.take("an array of elems", array));
  if (inputs > taken.size()) throw nb::value_error("upsweep._native: too few arrays");
  on.run(program_job{code, constants, std::span(taken).first(inputs), std::span(taken).subspan(inputs),
                     on.take("offsets", offsets), rank, axis, reverse, emit_named(form), compile_in_python},
         offsets ? data_errors::thrown : data_errors::impossible);
}

/// For a program whose outputs are like its inputs, which are a tuple or a list. A total keeps its axis.
nb::object try_program(plain_call& on, nb::handle given, nb::handle code, nb::handle constants,
                       std::string_view form, std::int64_t rank, std::int64_t along, bool reverse) {
  const emit what = emit_named(form);
  const auto axis = static_cast<int>(along);
  const std::size_t count = nb::len(given);
  std::vector<item_array> arrays(2 * count);
  nb::list results;
  for (std::size_t i = 0; i < count; ++i) {
    if (!on.read(given[i], arrays[i])) return {};
    on.make_dense(arrays[i]);
    const plain_shape& shape = arrays[i].shape;
    arrays[count + i] = {on.empty(what == emit::total ? shape.with_extent(axis, 1) : shape, arrays[i].type)};
    results.append(arrays[count + i].object);
  }
  const std::vector<any_array> views(arrays.begin(), arrays.end());
  const auto bytes_of = [](nb::handle text) {
    return from_python<raw_bytes>::get(nb::cast<nb::bytes>(text));
  };
  on.run(program_job{bytes_of(code),
                     bytes_of(constants),
                     std::span(views).first(count),
                     std::span(views).subspan(count),
                     {},
                     static_cast<int>(rank),
                     axis,
                     reverse,
                     what,
                     compile_in_python});
  return results;
}

}  // namespace

void define_programs(nb::module_& module) {
  define_shortcut<try_program>(module, "try_program");
  module.def("program", [](const char* function, nb::tuple gpu, const nb::bytes& code,
                           const nb::bytes& constants, std::string_view form, int rank, int axis,
                           bool reverse, std::size_t inputs, std::size_t /*outputs*/,
                           const std::optional<input_array>& offsets, const nb::args& rest) {
    std::vector<input_array> held;
    std::vector<input_tensor> arrays;
    for (const nb::handle each : rest)
      arrays.push_back({tensor_of(held.emplace_back(nb::cast<input_array>(each)))});
    call on(function, std::move(gpu));
    run_program(on, from_python<raw_bytes>::get(code), from_python<raw_bytes>::get(constants), form, rank,
                axis, reverse, inputs, from_python<optional_input>::get(offsets), arrays);
  });
  compiled_kernels["program"] = [](call& on, word_reader& words) {
    const auto code = words.read<raw_bytes>();
    const auto constants = words.read<raw_bytes>();
    const auto form = words.read<std::string_view>();
    const auto rank = words.read<int>();
    const auto axis = words.read<int>();
    const auto reverse = words.read<bool>();
    const auto inputs = words.read<std::size_t>();
    const auto outputs = words.read<std::size_t>();
    const auto offsets = words.read<optional_input>();
    std::vector<input_tensor> arrays;
    while (arrays.size() < inputs + outputs) arrays.push_back(words.read<input_tensor>());
    run_program(on, code, constants, form, rank, axis, reverse, inputs, offsets, arrays);
  };
}

}  // namespace upsweep::detail::python
