// The softmax and quantisation that both back ends are timed on.
#pragma once

#include <cstdint>
#include <string>

#include "report.hpp"
#include "shapes.hpp"
#include "upsweep/upsweep.hpp"

namespace bench {

/// `in` has batch_items floats, `halves` twice as many values, and `out` three times as many floats.
template <class Policy>
void row_table(const std::string& where, Policy policy, const float* in, const upsweep::float16* halves,
               float* out, const against_copy& time) {
  namespace up = upsweep;
  const table results(where + " row operations on 2^26 floats or 2^27 halves, in copies of the input",
                      {"softmax", "log", "log sum", "halves", "axis 0", "to 8 bits", "to 4 bits", "from 8"});
  for (const std::int64_t length :
       {8, 32, 128, 256, 512, 1000, 1024, 2048, 4096, 8192, 16384, 32000, 32768, 50257, 1 << 17, 1 << 24}) {
    const std::int64_t rows = batch_items / length;
    const up::view x(in, {rows, length});
    const up::view y(out, {rows, length});
    const up::view scales(out + batch_items, {rows});
    auto* const bytes = reinterpret_cast<std::uint8_t*>(out + 2 * batch_items);
    const up::view codes(bytes, {rows, length});
    results.row("rows of " + std::to_string(length),
                time({[&] { up::softmax(policy, x, y); }, [&] { up::log_softmax(policy, x, y); },
                      [&] { up::logsumexp(policy, x, scales); },
                      [&] {
                        up::softmax(policy, up::view(halves, {2 * rows, length}),
                                    up::view(reinterpret_cast<up::float16*>(out), {2 * rows, length}));
                      },
                      [&] { up::softmax(policy, x, y, 0); }, [&] { up::quantize(policy, x, codes, scales); },
                      [&] {
                        up::quantize(policy, x, up::view(bytes + batch_items, {rows, (length + 1) / 2}),
                                     scales, up::view(bytes + 2 * batch_items, {rows}),
                                     up::quantization{.bits = 4});
                      },
                      [&] { up::dequantize(policy, codes, scales, y); }}));
  }
}

}  // namespace bench
