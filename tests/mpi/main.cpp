// Every rank runs every test. Only failures are printed, and any rank's fails the run.

#include <gtest/gtest.h>
#include <mpi.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  testing::GTEST_FLAG(brief) = true;
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  constexpr int skipped = 77;
  return status == 0 && testing::UnitTest::GetInstance()->successful_test_count() == 0 ? skipped : status;
}
