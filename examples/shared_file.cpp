// Each rank writes its records, which differ in length, to their places in one file.
//
//     mpirun -n 4 shared_file records.txt

#include <mpi.h>

#include <array>
#include <cstdint>
#include <iostream>
#include <ranges>
#include <string>
#include <vector>

#include "upsweep/mpi.hpp"

namespace up = upsweep;

namespace {

void check(int code, const char* path) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> cause{};
  int length = 0;
  MPI_Error_string(code, cause.data(), &length);
  std::cerr << "shared_file: cannot write " << path << ": " << cause.data() << '\n';
  MPI_Abort(MPI_COMM_WORLD, 1);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: mpirun -n RANKS shared_file FILE\n";
    return 2;
  }
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  // Rank r has r records, so the first has none.
  std::vector<std::string> records;
  for (const int i : std::views::iota(0, rank))
    records.push_back("rank " + std::to_string(rank) + ' ' +
                      std::string(static_cast<std::size_t>(i) + 1, '*') + '\n');

  const up::distributed everywhere{MPI_COMM_WORLD};
  const auto length = [](const std::string& record) { return static_cast<MPI_Offset>(record.size()); };
  std::vector<MPI_Offset> offsets(records.size());
  up::transform_exclusive_scan(everywhere, records, offsets, MPI_Offset{0}, up::plus{}, length);
  const MPI_Offset size = up::transform_reduce(everywhere, records, MPI_Offset{0}, up::plus{}, length);

  MPI_File file = MPI_FILE_NULL;
  check(MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file),
        argv[1]);
  check(MPI_File_set_size(file, size), argv[1]);
  for (std::size_t i = 0; i < records.size(); ++i) {
    check(MPI_File_write_at(file, offsets[i], records[i].data(), static_cast<int>(records[i].size()),
                            MPI_CHAR, MPI_STATUS_IGNORE),
          argv[1]);
  }
  check(MPI_File_close(&file), argv[1]);
  MPI_Finalize();
}
