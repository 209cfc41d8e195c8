// The inputs and the hash of the reference digests in docs/reproducibility.md. They are compiled apart, so
// that no flag of a test changes them.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace test {

/// Of floats or doubles.
template <class T>
std::vector<T> reference_sample(std::size_t count);

std::string sha256(std::span<const std::byte> bytes);

template <class T>
std::string sha256(const std::vector<T>& values) {
  return sha256(std::as_bytes(std::span(values)));
}

}  // namespace test
