//===- Source.h - Reading programs, and reporting errors in them ----------===//

#ifndef UNMAT_EXECUTIONENGINE_SOURCE_H
#define UNMAT_EXECUTIONENGINE_SOURCE_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir {
class MLIRContext;
} // namespace mlir

namespace mlir::unmat {

/// What an error blames, in the order of the C API's UnmatErrorKind.
enum class ErrorKind : uint8_t {
  Program,
  Input,
  IndexRange,
  Budget,
  OutOfMemory,
  Cancelled,
  Device
};

struct EngineError : llvm::ErrorInfo<EngineError> {
  EngineError(ErrorKind kind, std::string text)
      : kind(kind), text(std::move(text)) {}
  /// Consumes a failure. One of another class blames the program.
  static EngineError take(llvm::Error error);

  void log(raw_ostream &stream) const override { stream << text; }
  std::error_code convertToErrorCode() const override {
    return llvm::inconvertibleErrorCode();
  }

  static char ID;
  ErrorKind kind;
  std::string text;
};

/// A failure with the message of `error`.
llvm::Error withKind(ErrorKind kind, llvm::Error error);

/// The error "place: error: cause". Every error of the execution engine has
/// this form, and is ready to show.
llvm::Error makeError(const Twine &place, const Twine &cause,
                      ErrorKind kind = ErrorKind::Program);
/// An error in no file, such as one in the options.
llvm::Error makeError(const Twine &cause);

/// Such as "1 input" and "2 inputs".
std::string formatCount(size_t count, StringRef noun);

using Source = std::unique_ptr<llvm::MemoryBuffer>;

/// Lets a context read all that the caller's own will. Null stands for the
/// dialects of a Program.
using ContextSetup = function_ref<void(MLIRContext &)>;

/// Readies text or bytecode for MLIR's parser. Text may have any line ends, and
/// be UTF-8 or UTF-16 with a byte order mark. Refuses what would crash the
/// parser, or exhaust its stack or memory.
llvm::Expected<Source> makeSource(StringRef contents, StringRef name,
                                  ContextSetup setUp = nullptr);

/// The same for a file, or for standard input when `path` is "-".
llvm::Expected<Source> readSource(StringRef path, ContextSetup setUp = nullptr);

} // namespace mlir::unmat

#endif // UNMAT_EXECUTIONENGINE_SOURCE_H
