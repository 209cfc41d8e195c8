#!/usr/bin/env bash
# usage: sanitize_kernels.sh TEST_GPU [TOOL]...
# Runs the GPU suite under compute-sanitizer's tools, a share of the tests on each core.
set -euo pipefail
program=$1
shift
(($#)) || set -- memcheck racecheck initcheck synccheck

# The tools run one kernel at a time, which defeats the tests of concurrency. The others here make CUDA
# report an error on purpose, or take hours.
left_out='Gpu.EightStreams*:Gpu.AHundredThousand*:Gpu.ACallWaits*:Gpu.ThreadsMayAsk*:Gpu.AnExhaustedPool*:*Passes32Bits*'

export GTEST_TOTAL_SHARDS
GTEST_TOTAL_SHARDS=$(nproc)
for tool; do
  seq 0 $((GTEST_TOTAL_SHARDS - 1)) | xargs -P 0 -I '{}' env GTEST_SHARD_INDEX='{}' \
    compute-sanitizer --tool "$tool" --error-exitcode 1 "$program" --gtest_brief=1 --gtest_filter="-$left_out"
done
