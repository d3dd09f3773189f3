//===- Runtime.h - Errors, executors and compiled objects ---------*- C -*-===//

// The part of the C API that needs no LLVM. It is all that a program needs to
// call what `unmat-compile --emit=object` wrote. Both libunmat-runtime.a and
// libunmat.so have it.

#ifndef UNMAT_C_RUNTIME_H
#define UNMAT_C_RUNTIME_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using, performance-enum-size): this is C.

#define UNMAT_CAPI_EXPORTED __attribute__((visibility("default")))

#define UNMAT_DEFINE_C_API_STRUCT(name)                                        \
  struct name {                                                                \
    void *ptr;                                                                 \
  };                                                                           \
  typedef struct name name

UNMAT_DEFINE_C_API_STRUCT(UnmatError);
UNMAT_DEFINE_C_API_STRUCT(UnmatExecutor);

/// An extent that a type leaves open.
#define UNMAT_DYNAMIC INT64_MIN

//===----------------------------------------------------------------------===//
// Errors. A function that can fail returns one, which is null on success.
//===----------------------------------------------------------------------===//

typedef enum UnmatErrorKind {
  /// The program is malformed, or past one of the compiler's limits.
  UnmatErrorProgram,
  /// An input or an option does not suit the program.
  UnmatErrorInput,
  /// An index in the data is out of range.
  UnmatErrorIndexRange,
  UnmatErrorBudget,
  UnmatErrorOutOfMemory,
  UnmatErrorCancelled,
  /// There is no suitable GPU or driver, or one of them failed.
  UnmatErrorDevice
} UnmatErrorKind;

static inline bool unmatErrorIsNull(UnmatError error) { return !error.ptr; }
/// `error` must not be null.
UNMAT_CAPI_EXPORTED UnmatErrorKind unmatErrorGetKind(UnmatError error);
/// Names the place and the cause, and lives as long as `error`. It is empty for
/// a null error.
UNMAT_CAPI_EXPORTED const char *unmatErrorGetMessage(UnmatError error);
UNMAT_CAPI_EXPORTED void unmatErrorDestroy(UnmatError error);

//===----------------------------------------------------------------------===//
// Executors. Each has threads and a workspace, and serves one run at a time.
//===----------------------------------------------------------------------===//

/// Calls `body(closure)` on up to `threads` threads and waits for them. This is
/// the signature of OpenMP's `GOMP_parallel`, and `flags` is 0.
typedef void (*UnmatParallelFn)(void (*body)(void *), void *closure,
                                unsigned threads, unsigned flags);

/// Borrows threads through `parallel`, or starts its own if that is null. The
/// handle is null if there is no memory. After a fork, the child must neither
/// use nor destroy the parent's executors.
UNMAT_CAPI_EXPORTED UnmatExecutor unmatExecutorCreate(UnmatParallelFn parallel);
UNMAT_CAPI_EXPORTED void unmatExecutorDestroy(UnmatExecutor executor);
static inline bool unmatExecutorIsNull(UnmatExecutor executor) {
  return !executor.ptr;
}

/// Ends the current run, or else the next one, with UnmatErrorCancelled. Any
/// thread or signal handler may call it.
UNMAT_CAPI_EXPORTED void unmatExecutorCancel(UnmatExecutor executor);

/// Sets `step` to the number of steps that the run has begun, and returns the
/// finished share of the latest, from 0 to 1. Any thread may call it.
UNMAT_CAPI_EXPORTED double unmatExecutorGetProgress(UnmatExecutor executor,
                                                    int64_t *step);

/// Returns the terms of the kernels that may skip some by their data, and sets
/// `skipped` to those that they did. It sets `degree` to the highest of a
/// series that stood for some, or to -1. It counts the runs on a CPU since it
/// was last called, and must not be called during one.
UNMAT_CAPI_EXPORTED double unmatExecutorTakeTerms(UnmatExecutor executor,
                                                  double *skipped,
                                                  int64_t *degree);

//===----------------------------------------------------------------------===//
// Objects. Only the headers that unmat-compile writes should use these.
//===----------------------------------------------------------------------===//

/// Changes whenever UnmatObject does, or the way that its code is called.
#define UNMAT_OBJECT_VERSION 2

typedef struct UnmatObjectValue {
  /// The alignment of its elements, or 0 for an `index`, which has no buffer.
  int64_t alignment;
  /// An `index` has one extent: its value.
  int64_t numExtents;
  /// Those that the code was compiled for, or UNMAT_DYNAMIC.
  const int64_t *extents;
} UnmatObjectValue;

typedef struct UnmatObject {
  /// First in every version.
  int64_t version;
  /// What errors call the program.
  const char *name;
  /// The processor that the code is for, and LLVM's names of the features that
  /// it needs, each followed by a space.
  const char *cpu, *features;
  /// In bytes, or -1 for none.
  int64_t budget;
  int64_t numInputs, numResults;
  /// The inputs, then the results.
  const UnmatObjectValue *values;
  void (*prepare)(void), (*run)(void);
  const char *const *errors;
} UnmatObject;

/// `sizes` is a struct of int64_t: the extents of each input and a number of
/// threads, which this reads, then the extents of each result and the bytes of
/// the workspace, which it writes.
UNMAT_CAPI_EXPORTED UnmatError unmatObjectPrepare(const UnmatObject *object,
                                                  void *sizes);

/// `buffers` has the address of each tensor input, then of each result.
UNMAT_CAPI_EXPORTED UnmatError unmatObjectRun(const UnmatObject *object,
                                              UnmatExecutor executor,
                                              const void *sizes,
                                              const void *const *buffers);

// NOLINTEND(modernize-use-using, performance-enum-size)

#ifdef __cplusplus
}
#endif

#endif // UNMAT_C_RUNTIME_H
