//===- Source.cpp - Reading programs, and reporting errors in them --------===//

#include "unmat/ExecutionEngine/Source.h"

#include "Bytecode.h"
#include "Nesting.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::unmat;

static constexpr size_t kMaxSourceMebibytes = 256;
static constexpr size_t kMaxSourceBytes = kMaxSourceMebibytes << 20;

char EngineError::ID;

EngineError EngineError::take(llvm::Error error) {
  EngineError taken(ErrorKind::Program, "");
  handleAllErrors(
      std::move(error), [&](const EngineError &own) { taken = own; },
      [&](const llvm::ErrorInfoBase &other) { taken.text += other.message(); });
  return taken;
}

llvm::Error unmat::withKind(ErrorKind kind, llvm::Error error) {
  return llvm::make_error<EngineError>(kind, toString(std::move(error)));
}

llvm::Error unmat::makeError(const Twine &place, const Twine &cause,
                             ErrorKind kind) {
  return llvm::make_error<EngineError>(kind,
                                       (place + ": error: " + cause).str());
}

llvm::Error unmat::makeError(const Twine &cause) {
  return makeError("unmat", cause);
}

std::string unmat::formatCount(size_t count, StringRef noun) {
  return llvm::formatv("{0} {1}{2}", count, noun, count == 1 ? "" : "s");
}

static llvm::Error makeSizeError(StringRef name) {
  return makeError(name, "a program may be at most " +
                             Twine(kMaxSourceMebibytes) +
                             " MiB long; pass large constants as inputs");
}

static std::string withPlainLineEnds(StringRef text) {
  std::string plain;
  plain.reserve(text.size());
  for (auto [position, character] : llvm::enumerate(text)) {
    if (character != '\r')
      plain += character;
    else if (!text.substr(position).starts_with("\r\n"))
      plain += '\n';
  }
  return plain;
}

llvm::Expected<Source> unmat::makeSource(StringRef contents, StringRef name,
                                         ContextSetup setUp) {
  if (contents.size() > kMaxSourceBytes)
    return makeSizeError(name);
  if (isBytecode(llvm::MemoryBufferRef(contents, name)))
    return rewriteBytecode(contents, name, setUp);

  std::string converted;
  ArrayRef<char> bytes(contents.data(), contents.size());
  if (llvm::hasUTF16ByteOrderMark(bytes)) {
    if (!llvm::convertUTF16ToUTF8String(bytes, converted))
      return makeError(name, "the file is not valid UTF-16");
    contents = converted;
  }
  contents.consume_front("\xEF\xBB\xBF");
  if (contents.contains('\0'))
    return makeError(name, "the file is neither MLIR text nor MLIR bytecode");

  std::string text = withPlainLineEnds(contents);
  if (llvm::Error error = checkNesting(text, name))
    return error;
  return llvm::MemoryBuffer::getMemBufferCopy(text, name);
}

/// Reads in chunks, so that an endless stream is refused too.
static llvm::Error readBounded(llvm::sys::fs::file_t file,
                               std::string &contents) {
  SmallVector<char, 0> chunk(size_t{64} << 10);
  while (contents.size() <= kMaxSourceBytes) {
    llvm::Expected<size_t> length = llvm::sys::fs::readNativeFile(file, chunk);
    if (!length)
      return length.takeError();
    if (*length == 0)
      break;
    contents.append(chunk.data(), *length);
  }
  return llvm::Error::success();
}

static llvm::Error readBounded(StringRef path, std::string &contents) {
  if (path == "-")
    return readBounded(llvm::sys::fs::getStdinHandle(), contents);
  auto file = llvm::sys::fs::openNativeFileForRead(path);
  if (!file)
    return file.takeError();
  llvm::scope_exit close([&] { (void)llvm::sys::fs::closeFile(*file); });
  return readBounded(*file, contents);
}

llvm::Expected<Source> unmat::readSource(StringRef path, ContextSetup setUp) {
  StringRef name = path == "-" ? "<stdin>" : path;
  std::string contents;
  if (llvm::Error error = readBounded(path, contents))
    return makeError(name,
                     "cannot read the program: " + toString(std::move(error)));
  return makeSource(contents, name, setUp);
}
