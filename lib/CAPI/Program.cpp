//===- Program.cpp - Parsing, options, compiling and explaining -----------===//

#include "Handles.h"
#include "unmat/ExecutionEngine/Engine.h"
#include "unmat/ExecutionEngine/ObjectFile.h"
#include "unmat/Report/Report.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::capi;

static_assert(static_cast<int>(ElementType::ComplexF64) ==
              UnmatElementComplexF64);
static_assert(ShapedType::kDynamic == UNMAT_DYNAMIC);

namespace {

struct ConfiguredProgram {
  std::unique_ptr<Program> program;
  CompileOptions options;
  /// Made on first use, since a plan may be explained for any processor.
  std::optional<Engine> engine;
  /// Made at once, so that reading them cannot fail.
  SmallVector<UnmatType> arguments, results;
  /// Null for the CPU.
  std::shared_ptr<Device> device = nullptr;
  std::map<const Executable *, std::shared_ptr<DeviceExecutable>> loaded = {};
};

} // namespace

static ConfiguredProgram &unwrap(UnmatProgram program) {
  return *static_cast<ConfiguredProgram *>(program.ptr);
}

static UnmatType wrap(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return wrapType(*getArrayElementType(type),
                  tensor ? tensor.getShape() : ArrayRef<int64_t>(), !tensor);
}

UnmatError unmatProgramParse(UnmatStringRef source, UnmatStringRef name,
                             UnmatStringRef entry, UnmatProgram *program) {
  if (!program)
    return refuseNull("the place for the program");
  program->ptr = nullptr;
  if (isMissing(source) || isMissing(name) || isMissing(entry))
    return refuseNull("the data of a string");
  return guard([&]() -> llvm::Error {
    llvm::Expected<Source> contents = makeSource(toText(source), toText(name));
    if (!contents)
      return contents.takeError();
    auto parsed = Program::parse(std::move(*contents), toText(entry));
    if (!parsed)
      return parsed.takeError();
    CompileOptions options;
    options.cpu = "native";
    FunctionType type = (*parsed)->getEntry().getFunctionType();
    program->ptr =
        new ConfiguredProgram{std::move(*parsed),
                              options,
                              {},
                              llvm::map_to_vector(type.getInputs(), wrap),
                              llvm::map_to_vector(type.getResults(), wrap)};
    return llvm::Error::success();
  });
}

void unmatProgramDestroy(UnmatProgram program) {
  delete static_cast<ConfiguredProgram *>(program.ptr);
}

static llvm::Error setOption(CompileOptions &options, StringRef name,
                             StringRef value) {
  if (name == "cpu")
    options.cpu = value;
  else if (name == "budget")
    options.budget = value;
  else if (name == "test-search")
    options.search = value;
  else if (name != "strict")
    return makeError("there is no option '" + name +
                     "'; the options are budget, cpu and strict");
  else if (value == "true" || value == "false")
    options.strict = value == "true";
  else
    return makeError("strict must be true or false, but is '" + value + "'");
  return checkOptions(options).takeError();
}

UnmatError unmatProgramSetOption(UnmatProgram program, UnmatStringRef name,
                                 UnmatStringRef value) {
  if (!program.ptr)
    return refuseNull("the program");
  if (isMissing(name) || isMissing(value))
    return refuseNull("the data of a string");
  return guard([&]() -> llvm::Error {
    ConfiguredProgram &self = unwrap(program);
    CompileOptions options = self.options;
    if (llvm::Error error = setOption(options, toText(name), toText(value)))
      return withKind(ErrorKind::Input, std::move(error));
    self.options = std::move(options);
    self.engine.reset();
    self.loaded.clear();
    if (toText(name) == "cpu")
      self.device = nullptr;
    return llvm::Error::success();
  });
}

UnmatError unmatProgramSetDevice(UnmatProgram program, UnmatDevice device,
                                 bool tf32) {
  if (!program.ptr || !device.ptr)
    return refuseNull(program.ptr ? "the device" : "the program");
  return catchAll([&] {
    ConfiguredProgram &self = unwrap(program);
    self.device = getDevice(device);
    self.options.cpu = Target::nameGpu(getArchitecture(*self.device), tf32,
                                       self.device->getProperties().hasCublas);
    self.engine.reset();
    self.loaded.clear();
    return kSuccess;
  });
}

static ArrayRef<UnmatType> getArguments(UnmatProgram program) {
  return program.ptr ? unwrap(program).arguments : ArrayRef<UnmatType>();
}

static ArrayRef<UnmatType> getResults(UnmatProgram program) {
  return program.ptr ? unwrap(program).results : ArrayRef<UnmatType>();
}

static UnmatType getTypeAt(ArrayRef<UnmatType> types, intptr_t pos) {
  return pos >= 0 && pos < std::ssize(types) ? types[pos] : kNoType;
}

intptr_t unmatProgramGetNumArguments(UnmatProgram program) {
  return std::ssize(getArguments(program));
}

UnmatType unmatProgramGetArgumentType(UnmatProgram program, intptr_t pos) {
  return getTypeAt(getArguments(program), pos);
}

intptr_t unmatProgramGetNumResults(UnmatProgram program) {
  return std::ssize(getResults(program));
}

UnmatType unmatProgramGetResultType(UnmatProgram program, intptr_t pos) {
  return getTypeAt(getResults(program), pos);
}

static llvm::Expected<SmallVector<InputType>>
readInputs(Program &program, intptr_t count, const UnmatInput *inputs) {
  if (llvm::Error error = program.checkInputCount(count))
    return error;
  StringRef name = program.getSource().getBufferIdentifier();
  SmallVector<InputType> types;
  for (const UnmatInput &input : ArrayRef(inputs, count)) {
    if (static_cast<unsigned>(input.element) > UnmatElementComplexF64 ||
        input.numExtents < 0 || (input.numExtents > 0 && !input.extents))
      return makeError(name,
                       "input " + Twine(types.size() + 1) +
                           " has no valid element type or list of extents",
                       ErrorKind::Input);
    size_t numStrides = input.strides ? input.numExtents : 0;
    types.push_back({name.str(), static_cast<ElementType>(input.element),
                     ArrayRef(input.extents, input.numExtents).vec(),
                     ArrayRef(input.strides, numStrides).vec()});
  }
  return types;
}

static llvm::Expected<PreparedCall> prepare(ConfiguredProgram &self,
                                            ArrayRef<InputType> inputs) {
  if (!self.engine)
    if (llvm::Error error = Engine::create(self.options).moveInto(self.engine))
      return withKind(ErrorKind::Input, std::move(error));
  auto executable = self.engine->compile(*self.program, inputs);
  if (!executable)
    return executable.takeError();
  llvm::Expected<Call> call = (*executable)->prepare(inputs);
  if (!call)
    return self.program->noteInputs(call.takeError(), inputs);
  std::vector<BufferRule> rules;
  for (auto [position, type, input] : llvm::enumerate(self.arguments, inputs))
    if (!type.isIndex)
      rules.push_back(BufferRule::of(
          "input", position, getAlignment(input.elementType), input.extents));
  for (auto [position, result] : llvm::enumerate(call->results))
    rules.push_back(BufferRule::of(
        "result", position, getAlignment(result.elementType), result.shape));
  if (self.device && !self.loaded.contains(executable->get())) {
    auto loaded = DeviceExecutable::load(*executable, self.device);
    if (!loaded)
      return loaded.takeError();
    self.loaded[executable->get()] =
        std::make_shared<DeviceExecutable>(std::move(*loaded));
  }
  return PreparedCall{*executable, std::move(*call), std::move(rules),
                      self.device ? self.loaded[executable->get()] : nullptr};
}

UnmatError unmatProgramPrepare(UnmatProgram program, intptr_t numInputs,
                               const UnmatInput *inputs, UnmatCall *call) {
  if (!call)
    return refuseNull("the place for the call");
  call->ptr = nullptr;
  if (!program.ptr)
    return refuseNull("the program");
  if (!inputs && numInputs != 0)
    return refuseNull("the list of inputs");
  return guard([&]() -> llvm::Error {
    auto types = readInputs(*unwrap(program).program, numInputs, inputs);
    if (!types)
      return types.takeError();
    llvm::Expected<PreparedCall> prepared = prepare(unwrap(program), *types);
    if (!prepared)
      return prepared.takeError();
    call->ptr = new PreparedCall(std::move(*prepared));
    return llvm::Error::success();
  });
}

static llvm::Expected<Report> makeReport(const ConfiguredProgram &self,
                                         intptr_t numInputs,
                                         const UnmatInput *inputs) {
  // Explaining alters a program, and later calls must not depend on that.
  const llvm::MemoryBuffer &source = self.program->getSource();
  auto copy =
      Program::parse(llvm::MemoryBuffer::getMemBuffer(source.getMemBufferRef()),
                     self.program->getEntry().getName());
  if (!copy)
    return copy.takeError();
  if (!inputs)
    return explain(**copy, std::nullopt, self.options);
  auto types = readInputs(**copy, numInputs, inputs);
  if (!types)
    return types.takeError();
  for (InputType &type : *types)
    type.strides.clear();
  return explain(**copy, *types, self.options);
}

UnmatError unmatProgramExplain(UnmatProgram program, intptr_t numInputs,
                               const UnmatInput *inputs, UnmatPlanFormat format,
                               UnmatText *text) {
  if (!text)
    return refuseNull("the place for the text");
  text->ptr = nullptr;
  if (!program.ptr)
    return refuseNull("the program");
  return guard([&]() -> llvm::Error {
    constexpr std::array kFormatters{formatAsText, formatAsJson, formatAsSvg};
    if (static_cast<size_t>(format) >= kFormatters.size())
      return withKind(ErrorKind::Input, makeError("the format is unknown"));
    auto report = makeReport(unwrap(program), numInputs, inputs);
    if (!report)
      return report.takeError();
    text->ptr = new std::string(kFormatters[format](*report));
    return llvm::Error::success();
  });
}

const char *unmatTextGetData(UnmatText text) {
  return text.ptr ? static_cast<std::string *>(text.ptr)->c_str() : "";
}

void unmatTextDestroy(UnmatText text) {
  delete static_cast<std::string *>(text.ptr);
}
