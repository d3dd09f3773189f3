//===- Bytecode.cpp - Reading bytecode that may be damaged ----------------===//

#include "Bytecode.h"

#include "ChildProcess.h"
#include "Nesting.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Parser/Parser.h"
#include "unmat/Dialect/UnmatDialect.h"
#include "unmat/Pipelines/Pipelines.h"

using namespace mlir;
using namespace mlir::unmat;

static constexpr const char *kUnreadable = "cannot read the bytecode: ";

namespace {

/// Bytecode holds a constant once, however many ops have it. An alias makes the
/// text do the same.
struct ConstantAliases : OpAsmDialectInterface {
  explicit ConstantAliases(Dialect *dialect) : OpAsmDialectInterface(dialect) {}

  AliasResult getAlias(Attribute attribute, raw_ostream &alias) const override {
    if (!isa<DenseElementsAttr>(attribute))
      return AliasResult::NoAlias;
    alias << "constant";
    return AliasResult::FinalAlias;
  }
};

/// A file's one op, in a context of its own.
class ParsedFile {
public:
  ParsedFile(StringRef name, ContextSetup setUp);

  llvm::Error parse(StringRef contents);
  std::string printText();
  llvm::Expected<std::string> writeBytecode();

private:
  StringRef name;
  MLIRContext context{MLIRContext::Threading::DISABLED};
  /// Those that belong to no dialect, such as a reproducer's pipeline.
  FallbackAsmResourceMap resources;
  Block block;
};

} // namespace

ParsedFile::ParsedFile(StringRef name, ContextSetup setUp) : name(name) {
  if (setUp) {
    setUp(context);
    return;
  }
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
}

llvm::Error ParsedFile::parse(StringRef contents) {
  std::string cause;
  context.printOpOnDiagnostic(false);
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &message) {
    if (message.getSeverity() == DiagnosticSeverity::Error && cause.empty())
      cause = message.str();
  });
  // The last reader verifies the ops, and reports their own locations.
  ParserConfig config(&context, /*verifyAfterParse=*/false, &resources);
  if (succeeded(parseSourceString(contents, &block, config, name)) &&
      llvm::hasSingleElement(block))
    return llvm::Error::success();
  if (cause.empty())
    return makeError(name, kUnreadable + Twine("it is damaged"));
  // The cause may quote any amount of the file's bytes.
  constexpr size_t kMaxCauseLength = 500;
  cause.resize(std::min(cause.size(), kMaxCauseLength));
  std::ranges::replace_if(cause, std::not_fn(llvm::isPrint), '?');
  return makeError(name, kUnreadable + cause);
}

std::string ParsedFile::printText() {
  // A tool's command line sets the defaults, and may ask for text that is
  // shortened or cannot be parsed.
  constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
  OpPrintingFlags flags;
  flags.printGenericOpForm()
      .enableDebugInfo(/*enable=*/true, /*prettyForm=*/false)
      .elideLargeElementsAttrs(kNever)
      .elideLargeResourceString(kNever)
      .printLargeElementsAttrWithHex()
      .printNameLocAsPrefix(false)
      .printValueUsers(false)
      .skipRegions(false)
      .useLocalScope(false);
  context.getOrLoadDialect<UnmatDialect>()->addInterfaces<ConstantAliases>();
  // Only an op outside any block is printed with its aliases and resources.
  OwningOpRef<Operation *> op(&block.front());
  op->remove();
  AsmState state(*op, flags, /*locationMap=*/nullptr, &resources);
  std::string text;
  llvm::raw_string_ostream stream(text);
  op->print(stream, state);
  return text;
}

llvm::Expected<std::string> ParsedFile::writeBytecode() {
  std::string bytecode;
  llvm::raw_string_ostream stream(bytecode);
  if (failed(writeBytecodeToFile(&block.front(), stream,
                                 BytecodeWriterConfig(resources))))
    return makeError(name, kUnreadable + Twine("it is damaged"));
  return bytecode;
}

static llvm::Expected<std::string>
convertToText(StringRef bytecode, StringRef name, ContextSetup setUp) {
  ParsedFile file(name, setUp);
  if (llvm::Error error = file.parse(bytecode))
    return error;
  return file.printText();
}

static llvm::Expected<std::string>
passThroughText(StringRef bytecode, StringRef name, ContextSetup setUp) {
  llvm::Expected<std::string> text = convertToText(bytecode, name, setUp);
  if (!text)
    return text;
  if (llvm::Error error = checkNesting(*text, name, /*namesLine=*/false))
    return error;
  ParsedFile file(name, setUp);
  if (llvm::Error error = file.parse(*text))
    return error;
  return file.writeBytecode();
}

/// Several times what a sound file of `size` bytes takes, if it is all ops.
static ChildLimits chooseLimits(size_t size) {
  constexpr size_t kMebibyte = size_t{1} << 20;
  return {.seconds = 4 + (10 * size / kMebibyte),
          .memoryBytes =
              std::min((128 * kMebibyte) + (1024 * size), 16384 * kMebibyte),
          .answerBytes = kMebibyte + (4 * size)};
}

llvm::Expected<Source>
unmat::rewriteBytecode(StringRef bytecode, StringRef name, ContextSetup setUp) {
  // The reader needs the file's resources to be aligned.
  Source copy = llvm::MemoryBuffer::getMemBufferCopy(bytecode, name);
  std::optional<llvm::Expected<std::string>> rewritten =
      runInChildProcess(chooseLimits(bytecode.size()), [&] {
        return passThroughText(copy->getBuffer(), name, setUp);
      });
  if (!rewritten)
    return makeError(name, kUnreadable + Twine("it is damaged"));
  if (!*rewritten)
    return rewritten->takeError();
  return llvm::MemoryBuffer::getMemBufferCopy(**rewritten, name);
}
