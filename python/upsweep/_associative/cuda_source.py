"""Prints a program as the struct that program_kernel.cuh takes. It is made of numbers alone, so no text of a user's
gets into it."""

from collections.abc import Sequence
from string import Template

from .._types import DType
from .program import Format, Program, input_values
from .values import Value, in_order, leaves_read

_SOURCE = Template("""\
#include "algorithms/program/program_kernel.cuh"

namespace upsweep::detail {

struct traced_program {
static constexpr unsigned arrays = $arrays;
static constexpr unsigned constants = $constants;
static constexpr bool has_start = $has_start;
struct state { $state };
$structs
$routines
};

struct tiling {
$tiling};

extern "C" __global__ void __launch_bounds__(tiling::threads, tiling::resident)
    program_kernel(const __grid_constant__ program_arguments<traced_program> arguments) {
  program_block<traced_program, tiling>(arguments).run();
}

}  // namespace upsweep::detail
""")
_TYPES = {"bool": "std::uint8_t", "float32": "float", "float64": "double"}
_LEAVES = {"earlier": "earlier.s{}", "later": "later.s{}"}


def _type(dtype: DType) -> str:
    return _TYPES.get(dtype.name, dtype.name if dtype.kind == "f" else f"std::{dtype.name}_t")


def _struct(name: str, items: dict[int, Format]) -> str:
    """Of an item of each of some arrays, by their indices."""
    members = "".join(f"  program_item<{_type(dtype)}, {count}> a{i};\n" for i, (dtype, count) in items.items())
    visits = "".join(f" visit(a{i}, {i});" for i in items)
    return f"struct {name} {{\n{members}  template <class F> UPSWEEP_DEVICE void for_each(F visit) {{{visits} }}\n}};"


class _Printer:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.places = [(i, k) for i, item in enumerate(input_values(program.inputs)) for k in range(len(item))]

    def inputs_of(self, name: str) -> str:
        arrays = sorted({self.places[i][0] for i in leaves_read(getattr(self.program, name), "input")})
        return _struct(f"{name}_inputs", {i: self.program.inputs[i] for i in arrays})

    def _expression(self, value: Value, operands: str) -> str:
        if value.name == "input":
            array, number = self.places[value.datum]
            test = " != 0" if self.program.inputs[array].dtype.kind == "b" else ""
            return f"in.a{array}.numbers[{number}]{test}"
        if value.name == "flag":
            return "flags.is_last" if value.datum else "flags.is_first"
        if value.name == "argument":
            return f"constant_of<{_type(value.dtype)}>(constants[{value.datum}])"
        if value.name in _LEAVES:
            return _LEAVES[value.name].format(value.datum)
        return f"operations::{value.name}{f'<{_type(value.dtype)}>' if value.name == 'convert' else ''}({operands})"

    def routine(self, name: str, parameters: str, result: str, targets: Sequence[tuple[str, DType]]) -> str:
        roots = getattr(self.program, name)
        names = {value: f"v{i}" for i, value in enumerate(in_order(roots))}
        lines = [f"UPSWEEP_DEVICE static {result} {name}(const std::uint64_t* constants, {parameters}) {{"]
        for value, own in names.items():
            operands = ", ".join(names[x] for x in value.operands)
            lines.append(f"  const {_type(value.dtype)} {own} = {self._expression(value, operands)};")
        lines.append(f"  {result} out{{}};")
        lines += [f"  out.{to} = {_type(dtype)}({names[x]});" for (to, dtype), x in zip(targets, roots, strict=False)]
        return "\n".join([*lines, "  return out;", "}"])


def cuda_source(code: bytes, tiling: str) -> str:
    program = Program.decoded(code)
    printer = _Printer(program)
    state = [(f"s{i}", dtype) for i, dtype in enumerate(program.state)]
    outputs = dict(enumerate(program.outputs, len(program.inputs)))
    written = [(f"a{i}.numbers[{k}]", dtype) for i, (dtype, count) in outputs.items() for k in range(count)]
    routines = [
        printer.routine("start", "const start_inputs& in, item_flags flags", "state", state),
        printer.routine("lift", "const lift_inputs& in, item_flags flags", "state", state),
        printer.routine("combine", "const state& earlier, const state& later", "state", state),
        printer.routine(
            "finish", "const finish_inputs& in, item_flags flags, const state& earlier", "outputs", written
        ),
    ]
    return _SOURCE.substitute(
        arrays=len(program.inputs) + len(outputs),
        constants=len(leaves_read([x for routine in program.routines for x in routine], "argument")),
        has_start=int(bool(program.start)),
        state=" ".join(f"{_type(dtype)} {name};" for name, dtype in sorted(state, key=lambda x: -x[1].size)),
        structs="\n".join([*map(printer.inputs_of, ("start", "lift", "finish")), _struct("outputs", outputs)]),
        routines="\n".join(routines),
        tiling=tiling,
    )
