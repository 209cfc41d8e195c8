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
  # Cooperative groups build that barrier of atomics, which racecheck does not take for one.
  [[ $tool != racecheck ]] || filter+=:Collectives.ATileOfWarpsHasItsOwnBarrier
  seq 0 $((4 * cores - 1)) | xargs -P "$cores" -I '{}' env GTEST_TOTAL_SHARDS=$((4 * cores)) GTEST_SHARD_INDEX='{}' \
    compute-sanitizer --tool "$tool" --error-exitcode 1 "$program" --gtest_brief=1 --gtest_filter="$filter"
done
