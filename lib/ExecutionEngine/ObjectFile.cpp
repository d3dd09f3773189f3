//===- ObjectFile.cpp - Compiling a program ahead of time -----------------===//

#include "unmat/ExecutionEngine/ObjectFile.h"

#include "Host.h"
#include "unmat-c/Runtime.h"
#include "unmat/Analysis/Bytes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace mlir::unmat;

/// {0} is the name, {1} the prefix of the object's symbols, {2} and {3} the
/// fields for inputs and results, {4} and {5} the description for the runtime,
/// {6} the parameters for buffers, and {7} their names.
static constexpr const char *kHeader =
    R"(/* Written by unmat-compile. Link its object file and libunmat-runtime.a. */

#ifndef UNMAT_OBJECT_{0}_H
#define UNMAT_OBJECT_{0}_H

#include "unmat-c/Runtime.h"

#if UNMAT_OBJECT_VERSION != {8}
#error "this header is from another release of unmat; run unmat-compile again"
#endif

#ifdef __cplusplus
extern "C" {{
#endif

typedef struct {0}_sizes {{
  /* The caller sets these. */
{2}  int64_t threads; /* The most to use, or 0 for one for each core */
  /* {0}_prepare sets these. */
{3}  int64_t workspace_bytes; /* What a run allocates */
} {0}_sizes;

/* Private. These names are undefined if the object file is of another header. */
void {1}_prepare(void);
void {1}_run(void);
extern const char *const {1}_errors[];
static inline const UnmatObject *{1}_describe(void) {{
{4}  static const UnmatObject object = {{
{5}
      {1}_prepare,
      {1}_run,
      {1}_errors};
  return &object;
}

/* Checks the sizes of the inputs, and finds the others. */
static inline UnmatError {0}_prepare({0}_sizes *sizes) {{
  return unmatObjectPrepare({1}_describe(), sizes);
}

/* Tensors are dense and row-major. Results overlap nothing. */
static inline UnmatError {0}_run(
    UnmatExecutor executor,
    const {0}_sizes *sizes{6}) {{
  const void *buffers[] = {{{7}0};
  return unmatObjectRun({1}_describe(), executor, sizes, buffers);
}

#ifdef __cplusplus
}
#endif

#endif
)";

namespace {

/// An input or a result, as the header shows it.
struct Parameter {
  std::string name;
  ElementType element;
  bool isIndex, isInput;
  /// Those that the code serves. An index has one: its value.
  Shape extents;
};

} // namespace

static SmallVector<Parameter>
listParameters(func::FuncOp entry, std::optional<ArrayRef<InputType>> inputs) {
  SmallVector<Parameter> parameters;
  auto add = [&](StringRef role, size_t position, Type type) -> Parameter & {
    auto tensor = dyn_cast<RankedTensorType>(type);
    parameters.push_back(
        {(role + Twine(position + 1)).str(), *getArrayElementType(type),
         !tensor, role == "input",
         tensor ? tensor.getShape().vec() : Shape{ShapedType::kDynamic}});
    return parameters.back();
  };
  for (auto [position, type] : llvm::enumerate(entry.getArgumentTypes())) {
    Parameter &input = add("input", position, type);
    if (inputs)
      input.extents = (*inputs)[position].extents;
  }
  for (auto [position, type] : llvm::enumerate(entry.getResultTypes()))
    add("result", position, type);
  return parameters;
}

static StringRef getCType(ElementType type) {
  switch (type) {
  case ElementType::Bool:
    return "bool";
  case ElementType::I8:
    return "int8_t";
  case ElementType::I16:
    return "int16_t";
  case ElementType::I32:
    return "int32_t";
  case ElementType::I64:
    return "int64_t";
  case ElementType::F16:
  case ElementType::BF16:
    return "uint16_t";
  case ElementType::F32:
  case ElementType::ComplexF32:
    return "float";
  case ElementType::F64:
  case ElementType::ComplexF64:
    return "double";
  }
  llvm_unreachable("unknown element type");
}

/// A C string literal for any bytes.
static std::string quoteForC(StringRef text) {
  std::string literal;
  llvm::raw_string_ostream stream(literal);
  for (unsigned char byte : text) {
    // A question mark could begin a trigraph.
    if (llvm::isPrint(byte) && !StringRef("\"\\?").contains(byte))
      stream << byte;
    else
      stream << llvm::format("\\%03o", byte);
  }
  return '"' + literal + '"';
}

static std::string joinExtents(const Shape &extents, StringRef dynamic,
                               StringRef after) {
  std::string text;
  for (int64_t extent : extents)
    text += (ShapedType::isDynamic(extent) ? dynamic.str()
                                           : std::to_string(extent)) +
            after.str();
  return text;
}

static std::string declareField(const Parameter &parameter) {
  if (parameter.isIndex)
    return llvm::formatv("  int64_t {0}; /* index */\n", parameter.name);
  std::string type =
      llvm::formatv("tensor<{0}{1}>", joinExtents(parameter.extents, "?", "x"),
                    getName(parameter.element));
  if (parameter.extents.empty())
    return llvm::formatv("  /* {0} is a {1}, and has no extents */\n",
                         parameter.name, type);
  return llvm::formatv("  int64_t {0}[{1}]; /* {2} */\n", parameter.name,
                       parameter.extents.size(), type);
}

/// Defines `values`. Each array has a spare item, since C allows no empty one.
static std::string defineValues(ArrayRef<Parameter> parameters) {
  std::string extents, values;
  size_t first = 0;
  for (const Parameter &parameter : parameters) {
    extents += joinExtents(parameter.extents, "UNMAT_DYNAMIC", ", ");
    values +=
        llvm::formatv("      {{{0}, {1}, extents + {2}},\n",
                      parameter.isIndex ? 0 : getAlignment(parameter.element),
                      parameter.extents.size(), first);
    first += parameter.extents.size();
  }
  return "  static const int64_t extents[] = {" + extents + "0};\n" +
         "  static const UnmatObjectValue values[] = {\n" + values +
         "      {0, 0, extents}};\n";
}

/// The fields of an UnmatObject, up to its symbols.
static std::string describeObject(const Program &program, const Target &target,
                                  const CompileOptions &options) {
  return llvm::formatv(
      "      {0}, {1},\n      {2}, {3},\n      {4}, {5}, {6}, values,",
      UNMAT_OBJECT_VERSION,
      quoteForC(program.getSource().getBufferIdentifier()),
      quoteForC(target.cpu), quoteForC(listRequiredFeatures(target)),
      parseBytes(options.budget).value_or(-1),
      program.getEntry().getNumArguments(), program.getEntry().getNumResults());
}

static std::string writeHeader(StringRef name, StringRef prefix,
                               ArrayRef<Parameter> parameters,
                               StringRef description) {
  std::string inputFields, resultFields, declarations, buffers;
  for (const Parameter &parameter : parameters) {
    (parameter.isInput ? inputFields : resultFields) += declareField(parameter);
    if (parameter.isIndex)
      continue;
    declarations +=
        llvm::formatv(",\n    {0}{1} *{2}", parameter.isInput ? "const " : "",
                      getCType(parameter.element), parameter.name);
    buffers += parameter.name + ", ";
  }
  return llvm::formatv(kHeader, name, prefix, inputFields, resultFields,
                       defineValues(parameters), description, declarations,
                       buffers, UNMAT_OBJECT_VERSION);
}

bool unmat::isValidObjectName(StringRef name) {
  return !name.empty() && llvm::isAlpha(name.front()) &&
         llvm::all_of(name, [](char letter) {
           return llvm::isAlnum(letter) || letter == '_';
         });
}

llvm::Expected<ObjectFile>
unmat::compileToObjectFile(Program &program,
                           std::optional<ArrayRef<InputType>> inputs,
                           const CompileOptions &options, StringRef name) {
  assert(isValidObjectName(name) && "the name goes into C as it is");
  llvm::Expected<Target> target = checkOptions(options);
  if (!target)
    return target.takeError();
  if (target->isGpu())
    return makeError("an object file can be written only for a CPU, and '" +
                     options.cpu + "' is a GPU");
  llvm::Expected<PlannedModule> plan = inputs
                                           ? planCall(program, *inputs, options)
                                           : planProgram(program, options);
  if (!plan)
    return plan.takeError();

  // The symbols hold a hash of all that the header says, so that the linker
  // refuses a header that is wrong about its object.
  SmallVector<Parameter> parameters =
      listParameters(program.getEntry(), inputs);
  std::string description = describeObject(program, *target, options);
  uint64_t hash =
      llvm::xxh3_64bits(writeHeader(name, "", parameters, description));
  std::string prefix = llvm::formatv("{0}_{1:x-16}", name, hash);
  program.findEntry(**plan).setName(prefix);

  llvm::Expected<std::string> object =
      emitPlan(program, std::move(*plan), options, CodeFormat::Object);
  if (!object)
    return object.takeError();
  return ObjectFile{std::move(*object),
                    writeHeader(name, prefix, parameters, description)};
}
