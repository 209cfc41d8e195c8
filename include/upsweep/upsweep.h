// upsweep for C11: scans, reductions, recurrences, sorts and compaction, with the bits of C++ and Python.
//
//     double total;
//     if (upsweep_reduce(NULL, UPSWEEP_ARRAY(x, n), UPSWEEP_SCALAR(&total), UPSWEEP_OP_SUM, NULL))
//       fprintf(stderr, "%s\n", upsweep_last_error());
//
// A function takes a policy, its inputs, its outputs and its options, and returns a status. A null policy is
// the calling thread, and null options are the defaults. Many threads may call at once.
//
// Zero is the default of every member of a struct, so give each struct an initializer. Later releases put new
// members in the place of `reserved`, and no size, offset or constant changes. A library that is older than a
// member or a constant refuses it.
#ifndef UPSWEEP_UPSWEEP_H
#define UPSWEEP_UPSWEEP_H

// NOLINTBEGIN(modernize-*, performance-enum-size): this is C
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

// ---- Errors

/// What a function returns. Take any value but zero for a failure, since there may be more of them later.
typedef int upsweep_status;
enum {
  UPSWEEP_OK = 0,
  UPSWEEP_INVALID_ARGUMENT = 1,  ///< Nothing was written, unless an array's items are at fault.
  UPSWEEP_OUT_OF_MEMORY = 2,     ///< There was no scratch memory, on the host or the GPU.
  UPSWEEP_GPU_ERROR = 3,         ///< There is no usable GPU, or CUDA refused a call.
  UPSWEEP_RUNTIME_ERROR = 4      ///< Anything else, such as a failure of MPI.
};

/// The function and the cause of this thread's latest failure, or "" if it has had none. The next failure on
/// this thread overwrites the text.
const char* upsweep_last_error(void);

// ---- Arrays

typedef int upsweep_type;
enum {
  UPSWEEP_BOOL = 1,
  UPSWEEP_INT8 = 2,
  UPSWEEP_UINT8 = 3,
  UPSWEEP_INT16 = 4,
  UPSWEEP_UINT16 = 5,
  UPSWEEP_INT32 = 6,
  UPSWEEP_UINT32 = 7,
  UPSWEEP_INT64 = 8,
  UPSWEEP_UINT64 = 9,
  UPSWEEP_FLOAT16 = 10,
  UPSWEEP_BFLOAT16 = 11,
  UPSWEEP_FLOAT32 = 12,
  UPSWEEP_FLOAT64 = 13,
  UPSWEEP_COMPLEX64 = 14,  ///< two floats
  UPSWEEP_COMPLEX128 = 15  ///< two doubles
};

enum { UPSWEEP_MAX_NDIM = 8 };

/// The caller's items, in the memory that the policy works on. An input is never written.
typedef struct upsweep_array {
  void* data;  ///< It may be null if there are no items.
  upsweep_type type;
  int ndim;  ///< 0 for a single number.
  int64_t shape[UPSWEEP_MAX_NDIM];
  const int64_t* strides;  ///< One for each dimension, counted in items. Null means contiguous, in C order.
} upsweep_array;

#ifndef __cplusplus

/// A contiguous array with these extents, as in UPSWEEP_ARRAY(x, n) or UPSWEEP_ARRAY(x, rows, columns). Its
/// type is that of the pointer. Each argument is evaluated once.
#define UPSWEEP_ARRAY(pointer, ...) UPSWEEP_ARRAY_OF(UPSWEEP_TYPE_OF(pointer), pointer, __VA_ARGS__)

/// The same with a type that the pointer does not show: for halves, or a void*.
#define UPSWEEP_ARRAY_OF(type, pointer, ...) \
  ((upsweep_array){(void*)(pointer), type, sizeof((int64_t[]){__VA_ARGS__}) / 8, {__VA_ARGS__}, NULL})

/// The one number at `pointer`.
#define UPSWEEP_SCALAR(pointer) ((upsweep_array){(void*)(pointer), UPSWEEP_TYPE_OF(pointer), 0, {0}, NULL})

/// The type of *pointer. Any other than these does not compile.
// clang-format off
#define UPSWEEP_TYPE_OF(pointer) _Generic(*(pointer),                   \
    bool: UPSWEEP_BOOL,                                                 \
    char: (char)-1 < 0 ? UPSWEEP_INT8 : UPSWEEP_UINT8,                  \
    signed char: UPSWEEP_INT8,          unsigned char: UPSWEEP_UINT8,   \
    short: UPSWEEP_INT16,               unsigned short: UPSWEEP_UINT16, \
    int: UPSWEEP_INT32,                 unsigned: UPSWEEP_UINT32,       \
    long: sizeof(long) == 8 ? UPSWEEP_INT64 : UPSWEEP_INT32,            \
    unsigned long: sizeof(long) == 8 ? UPSWEEP_UINT64 : UPSWEEP_UINT32, \
    long long: UPSWEEP_INT64,       unsigned long long: UPSWEEP_UINT64, \
    float: UPSWEEP_FLOAT32,             double: UPSWEEP_FLOAT64,        \
    float _Complex: UPSWEEP_COMPLEX64,  double _Complex: UPSWEEP_COMPLEX128)
// clang-format on

#endif

// ---- Where a call runs

typedef int upsweep_backend;
enum {
  UPSWEEP_SEQ = 0,  ///< The calling thread, with SIMD.
  UPSWEEP_PAR = 1,  ///< Many threads. Small inputs stay on the calling one.
  UPSWEEP_GPU = 2   ///< The current CUDA device. Outputs are in its memory too, even a total or a count.
};

/// The processes that share an array. upsweep_mpi.h makes them from a communicator. They serve one call at a
/// time, so threads that call at once need their own.
typedef struct upsweep_ranks upsweep_ranks;

/// No member changes a bit of any result.
typedef struct upsweep_policy {
  upsweep_backend backend;

  /// For UPSWEEP_PAR, the most threads. With 0, UPSWEEP_NUM_THREADS, OMP_NUM_THREADS or the machine decides.
  int threads;

  /// For UPSWEEP_GPU, a cudaStream_t. A call queues its work there and returns.
  void* stream;

  /// For UPSWEEP_GPU, null or a word in its memory that starts as zero. A call that has returned cannot fail
  /// for bad offsets or an output that proves too short, so it records them here for upsweep_synchronize.
  uint64_t* data_errors;

  /// If not null, the array is the shards of these ranks, joined in rank order along the axis. Each rank
  /// passes its own shard, which may be empty, and the same operator and options. A scan writes that shard's
  /// results, and a reduction gives all ranks the total. What fails on one rank fails on all. With
  /// UPSWEEP_GPU, a call waits for the stream before any message. One stride must walk all the axes but
  /// the sharded one, as it does in any matrix, or beside the first or last axis of a contiguous array.
  upsweep_ranks* ranks;

  uint64_t reserved[8];
} upsweep_policy;

/// Whether the library has its CUDA back end, and this machine a GPU that can run it.
bool upsweep_gpu_available(void);

/// Waits for the policy's stream. If `data_errors` then shows a fault, it clears the word and returns
/// UPSWEEP_INVALID_ARGUMENT. On the CPU it does nothing.
upsweep_status upsweep_synchronize(const upsweep_policy* policy);

// ---- Options

/// Each function lists those that it takes, and refuses the others. An array that is left out is absent.
///
///     &(upsweep_options){.axis = 1, .initial = UPSWEEP_SCALAR(&start)}
typedef struct upsweep_options {
  int axis;         ///< The dimension to go along. A negative one counts from the last.
  bool reverse;     ///< Go from the last item to the first.
  bool sequential;  ///< Combine in the order of a plain loop, in place of the canonical tree.
  bool skip_nan;    ///< A NaN counts as no item.
  bool descending;  ///< Sort from the greatest key down. Equal keys still keep their order.

  /// What comes before each line or segment: a scalar on the host, of the accumulator's type.
  upsweep_array initial;

  /// Segment i is the items from offsets[i] up to offsets[i + 1], and has the bits that it would have alone.
  /// Items outside all segments are left alone. They are contiguous integers of 32 or 64 bits.
  upsweep_array offsets;

  /// A segment starts at each item whose flag is not zero. They are contiguous, and not complex.
  upsweep_array flags;

  /// Receives a recurrence's state after each line or segment: contiguous, and of the accumulator's type.
  upsweep_array last_state;

  uint64_t reserved[32];
} upsweep_options;

// ---- Scans and reductions
//
// Items are converted to the *accumulator* before they are combined. That is the output's type, or float for
// an output of halves. So floats may be summed in double, and bytes counted in int64_t. Integers wrap.

typedef int upsweep_op;
enum {
  UPSWEEP_OP_SUM = 1,
  UPSWEEP_OP_PROD = 2,
  UPSWEEP_OP_MIN = 3,       ///< Not of complex numbers. It propagates NaN, and has no value for no items.
  UPSWEEP_OP_MAX = 4,       ///< Likewise.
  UPSWEEP_OP_AND = 5,       ///< Bitwise, of integers or bools.
  UPSWEEP_OP_OR = 6,        ///< Likewise.
  UPSWEEP_OP_XOR = 7,       ///< Likewise.
  UPSWEEP_OP_LOGSUMEXP = 8  ///< log(exp(a) + exp(b)), of real floating-point numbers.
};

/// out[i] = initial op in[0] op ... op in[i], along the axis. `out` has the shape of `in`, and may be `in`.
///
/// Options: axis, reverse, sequential, skip_nan, initial. For a contiguous vector, offsets or flags with
/// initial. Across ranks: axis, initial, flags.
upsweep_status upsweep_inclusive_scan(const upsweep_policy* policy, upsweep_array in, upsweep_array out,
                                      upsweep_op op, const upsweep_options* options);

/// The same without in[i]. So out[0] is `initial`, or else the total of no items: 0 for a sum.
upsweep_status upsweep_exclusive_scan(const upsweep_policy* policy, upsweep_array in, upsweep_array out,
                                      upsweep_op op, const upsweep_options* options);

/// The last value of each inclusive scan. `out` lacks the axis, or has it with extent 1. With offsets it is a
/// vector that has an item for each segment.
///
/// Options: those of a scan, but for flags.
upsweep_status upsweep_reduce(const upsweep_policy* policy, upsweep_array in, upsweep_array out,
                              upsweep_op op, const upsweep_options* options);

/// The sum of x[i] * y[i] along the axis, each product rounded. `out` is shaped as for upsweep_reduce, and
/// holds floats or doubles. `y` is broadcast to the shape of `x`, as in NumPy, so one call takes the dot
/// products of many vectors with one. Contiguous vectors of the output's type are read once, and on the CPU
/// so are long rows of a matrix. Otherwise the products go through scratch memory.
///
/// Options: axis, also across ranks.
upsweep_status upsweep_dot(const upsweep_policy* policy, upsweep_array x, upsweep_array y, upsweep_array out,
                           const upsweep_options* options);

/// h[t] = a[t] * h[t - 1] + b[t] along the axis, of floating-point or complex numbers. `a` and `b` are
/// broadcast to the shape of `h`, which may be either. Without `initial`, h[0] = b[0].
///
/// Options: axis, reverse, sequential, initial, offsets, last_state. Here `initial` may also be an array in
/// the policy's memory, with a state for each line. It and last_state lack the axis, or have it with extent
/// 1; with offsets, last_state has an item along it for each segment. Across ranks: axis, and a scalar
/// initial.
upsweep_status upsweep_linear_recurrence(const upsweep_policy* policy, upsweep_array a, upsweep_array b,
                                         upsweep_array h, const upsweep_options* options);

// ---- Sorts
//
// They are stable, and sort each row of contiguous arrays of one shape. Keys are not complex. The two zeros
// are equal, and NaNs are above infinity. An output may be its input.
//
// Their options are descending and axis. That must be the last, so give -1 for more than one dimension. They
// have no form across ranks.

upsweep_status upsweep_sort(const upsweep_policy* policy, upsweep_array keys, upsweep_array sorted_keys,
                            const upsweep_options* options);

/// Each value goes with its key.
upsweep_status upsweep_sort_pairs(const upsweep_policy* policy, upsweep_array keys, upsweep_array values,
                                  upsweep_array sorted_keys, upsweep_array sorted_values,
                                  const upsweep_options* options);

/// The indices, within each row, that would sort it. They are integers of 32 or 64 bits.
upsweep_status upsweep_argsort(const upsweep_policy* policy, upsweep_array keys, upsweep_array indices,
                               const upsweep_options* options);

// ---- Compaction
//
// It is stable, and takes contiguous vectors. `count` receives the number selected. The output may be shorter
// than the input. If it proves too short the call fails, and `count` says what it needs.
//
// They have no options yet, and no form across ranks.

/// Copies the items whose byte in `mask` is not zero. `out` has the type of `in`, and may be `in`.
upsweep_status upsweep_copy_if(const upsweep_policy* policy, upsweep_array in, upsweep_array mask,
                               upsweep_array out, int64_t* count, const upsweep_options* options);

/// Writes the index of each item that is not zero, as an integer of 64 bits. Items are not complex.
upsweep_status upsweep_flatnonzero(const upsweep_policy* policy, upsweep_array in, upsweep_array indices,
                                   int64_t* count, const upsweep_options* options);

/// Copies the first item of each run of equal ones. `out` has the type of `in`, which is not complex, and may
/// be `in`.
upsweep_status upsweep_unique(const upsweep_policy* policy, upsweep_array in, upsweep_array out,
                              int64_t* count, const upsweep_options* options);

// ---- Ranks

/// Releases what upsweep_ranks_from_mpi or upsweep_ranks_create made. Every rank calls it. Null is ignored.
void upsweep_ranks_free(upsweep_ranks* ranks);

// The rest is for bindings, such as upsweep_mpi.h and the Fortran module. Programs do not need it.

/// How ranks reach each other. The library links to no MPI, so it suits any.
typedef struct upsweep_transport {
  int rank;
  int size;
  intptr_t context;  ///< The first argument of both functions.

  /// As MPI_Sendrecv, so the message that arrives may have fewer than `received_bytes`. A side with no bytes
  /// has no message, and its rank means nothing. It returns zero for success. It is called on the thread that
  /// has called the library, with memory of the host.
  int (*exchange)(intptr_t context, const void* sent, int sent_bytes, int to, void* received,
                  int received_bytes, int from);

  /// Called by upsweep_ranks_free, unless it is null.
  void (*release)(intptr_t context);

  uint64_t reserved[8];
} upsweep_transport;

/// Copies `transport` into new ranks. If it fails, *ranks is null.
upsweep_status upsweep_ranks_create(const upsweep_transport* transport, upsweep_ranks** ranks);

/// Makes "function: cause" this thread's last error, and returns `status`.
upsweep_status upsweep_set_error(upsweep_status status, const char* function, const char* cause);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, performance-enum-size)

#endif
