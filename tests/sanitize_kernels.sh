#!/usr/bin/env bash
# usage: sanitize_kernels.sh TEST_GPU [TOOL]...
# Runs the GPU suite under compute-sanitizer's tools, a share of the tests on each core.
set -euo pipefail
program=${1:?usage: sanitize_kernels.sh TEST_GPU [TOOL]...}
shift
(($#)) || set -- memcheck racecheck initcheck synccheck

# The tools run one kernel at a time, which defeats the tests of concurrency. Of the others here, one makes
# CUDA report an error on purpose, and one is too large.
left_out='Gpu.EightStreams*:Gpu.AHundredThousand*:Gpu.ACallWaits*:Gpu.ThreadsMayAsk*:Gpu.AKernelThatStartsEarly*'
left_out+=':Gpu.ScratchIsLeftAlone*:Gpu.AnExhaustedPool*:*Passes32Bits'

cores=$(nproc)
for tool; do
  filter=-$left_out
  options=(--tool "$tool" --error-exitcode 1)
  if [[ $tool == racecheck ]]; then
    # Cooperative groups build that barrier of atomics, which racecheck does not take for one.
    filter+=:Collectives.ATileOfWarpsHasItsOwnBarrier
    # It also reports a relay's baton, as it does any word that a ring of warps passes by bar.arrive and bar.sync.
    options+=(--kernel-name-exclude kns=relay_kernel)
  fi
  seq 0 $((4 * cores - 1)) | xargs -P "$cores" -I '{}' env GTEST_TOTAL_SHARDS=$((4 * cores)) GTEST_SHARD_INDEX='{}' \
    compute-sanitizer "${options[@]}" "$program" --gtest_brief=1 --gtest_filter="$filter"
done
