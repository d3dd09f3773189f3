//===- Cuda.h - The C API for running programs on a GPU -----------*- C -*-===//

#ifndef UNMAT_C_CUDA_H
#define UNMAT_C_CUDA_H

// A caller opens a device, sets it on a program, and prepares calls as usual.
// It then queues them on a stream, with device memory of its own.

#include "unmat-c/Unmat.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTNEXTLINE(modernize-use-using): this is C.
UNMAT_DEFINE_C_API_STRUCT(UnmatDevice);

/// The ordinal of a device that the CPU emulates, slowly, in the host's memory.
#define UNMAT_EMULATED_DEVICE (-1)

/// Opens a GPU in its primary context. The first call loads the driver. Large
/// plain products go to the library `cublas`, such as "libcublas.so.13", unless
/// that is null or does not load. Several threads may use a device at once.
UNMAT_CAPI_EXPORTED UnmatError unmatDeviceOpen(int ordinal, const char *cublas,
                                               UnmatDevice *device);
UNMAT_CAPI_EXPORTED void unmatDeviceDestroy(UnmatDevice device);

/// Fails if a kernel has met an index out of range that has not been reported.
/// It waits for nothing, so synchronise first to hear of all queued work.
UNMAT_CAPI_EXPORTED UnmatError unmatDeviceCheck(UnmatDevice device);

/// Makes the calls that are prepared later ones for `device`, until the option
/// "cpu" is set. `tf32` lets it round the factors of f32 products.
UNMAT_CAPI_EXPORTED UnmatError unmatProgramSetDevice(UnmatProgram program,
                                                     UnmatDevice device,
                                                     bool tf32);

/// Whether unmatCallEnqueue has a use for a cuBLAS handle.
UNMAT_CAPI_EXPORTED bool unmatCallUsesCublas(UnmatCall call);

/// Calls unmatDeviceCheck, and then queues `call` on the CUstream `stream`.
/// `buffers` are as for unmatCallRun, and `workspace` has the bytes that
/// unmatCallGetWorkspaceSize gives. Each starts at a multiple of 16 bytes on
/// the device. `cublas` is null, or a cublasHandle_t of the device's library
/// that is set to the stream. It waits only to stay within about a second of
/// the GPU.
UNMAT_CAPI_EXPORTED UnmatError unmatCallEnqueue(UnmatCall call,
                                                UnmatExecutor executor,
                                                void *const *buffers,
                                                void *workspace, void *stream,
                                                void *cublas);

#ifdef __cplusplus
}
#endif

#endif // UNMAT_C_CUDA_H
