//===- unmat-run.cpp - Runs a program on .npy files -----------------------===//

#include "Monitor.h"
#include "Npy.h"
#include "Support/CommandLine.h"
#include "Support/OutputFiles.h"
#include "unmat/Analysis/Bytes.h"
#include "unmat/ExecutionEngine/DeviceExecutable.h"
#include "unmat/ExecutionEngine/Engine.h"
#include "unmat/Reference/Interpreter.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::unmat;
namespace cl = llvm::cl;

namespace {

struct Flags : ProgramFlags {
  SmallVector<std::string> getOutputs() const {
    return llvm::to_vector(outputs);
  }

  cl::list<std::string> inputs{cl::Positional, cl::desc("<input.npy>...")};
  cl::list<std::string> outputs{
      "o", cl::value_desc("output.npy"),
      cl::desc("Where to write a result; give one for each, in order")};
  cl::opt<unsigned> threads{
      "threads", cl::value_desc("count"), cl::init(getDefaultThreadCount()),
      cl::desc("The most threads to use (default: one for each core)")};
  cl::opt<unsigned> repeat{
      "repeat", cl::value_desc("count"), cl::init(1),
      cl::desc("Run this many times, and print the compile time, the median "
               "run time and the workspace")};
  cl::opt<bool> skipped{
      "skipped", cl::desc("Print the share of terms that were left out, in the "
                          "kernels that may skip some by their data")};
  cl::opt<bool> reference{
      "reference",
      cl::desc("Interpret the program op by op in float64, to check results")};
  cl::opt<Guard> guard{
      "test-guard-pages", cl::Hidden, cl::init(Guard::None),
      cl::desc("Poison every buffer, and put a guard page at one end of it"),
      cl::values(clEnumValN(Guard::Before, "before", "At the start"),
                 clEnumValN(Guard::After, "after", "At the end"))};
  cl::opt<int> gpu{"gpu", cl::value_desc("number"),
                   cl::desc("Which GPU to use (default: 0)")};
  cl::opt<uint64_t> order{"test-order", cl::Hidden,
                          cl::desc("Picks the emulator's order of threads")};
  cl::opt<bool> ignoreRaces{"test-ignore-races", cl::Hidden,
                            cl::desc("Let the emulator run on after a race")};
};

struct Inputs {
  SmallVector<Array> arrays;
  SmallVector<InputType> types;
};

struct Measurements {
  double compileSeconds = 0;
  std::vector<double> runSeconds;
  int64_t workspaceBytes = 0;
  Terms terms;
};

} // namespace

using Results = SmallVector<Array>;

/// Calls `action`, and adds the time that it takes to `seconds`.
template <typename Action>
static auto timed(double &seconds, Action action) {
  auto start = std::chrono::steady_clock::now();
  auto result = action();
  std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  seconds += time.count();
  return result;
}

static llvm::Error checkFlags(const Flags &flags, Program &program) {
  if (flags.threads < 1 || flags.threads > kMaxThreads)
    return makeError("--threads must be from 1 to " + Twine(kMaxThreads));
  if (llvm::Error error = flags.target.checkIsFor(/*isForGpu=*/true, flags.gpu))
    return error;
  if (llvm::Error error =
          flags.target.checkIsFor(/*isForGpu=*/false, flags.threads))
    return error;
  if (flags.repeat < 1)
    return makeError("--repeat must be at least 1");
  if (flags.reference && flags.repeat.getNumOccurrences() > 0)
    return makeError(
        "--repeat measures compiled code, so it cannot go with --reference");
  if (llvm::Error error = program.checkInputCount(flags.inputs.size()))
    return error;
  func::FuncOp entry = program.getEntry();
  bool onlyMeasures =
      flags.outputs.empty() && flags.repeat.getNumOccurrences() > 0;
  if (flags.outputs.size() != entry.getNumResults() && !onlyMeasures)
    return program.makeEntryError("@" + entry.getName() + " has " +
                                  formatCount(entry.getNumResults(), "result") +
                                  " and needs one -o for each, but was given " +
                                  Twine(flags.outputs.size()));
  return checkOutputs(flags.getOutputs());
}

static llvm::Expected<Inputs> readInputs(const Flags &flags, Program &program) {
  Inputs inputs;
  for (auto [path, type] :
       llvm::zip_equal(flags.inputs, program.getEntry().getArgumentTypes())) {
    llvm::Expected<Array> array =
        type.isIndex() ? readNpyIndex(path) : readNpy(path, flags.guard);
    if (!array)
      return array.takeError();
    inputs.types.push_back(InputType::of(path, *array, type));
    inputs.arrays.push_back(std::move(*array));
  }
  if (llvm::Error error = program.checkInputs(inputs.types))
    return error;
  return inputs;
}

static llvm::Expected<Results> allocateResults(const Flags &flags,
                                               const Call &call) {
  Results results;
  double totalBytes = 0;
  for (auto [position, result] : llvm::enumerate(call.results)) {
    auto bytes = static_cast<double>(getByteSize(result.elementType));
    for (int64_t extent : result.shape)
      bytes *= static_cast<double>(extent);
    totalBytes += bytes;
    std::optional<Array> array =
        Array::allocate(result.elementType, result.shape, flags.guard);
    if (!array || totalBytes > static_cast<double>(getMemoryLimit()))
      return makeError(flags.outputs.empty() ? flags.path
                                             : flags.outputs[position],
                       "cannot allocate " + formatBytes(bytes) +
                           " for result " + Twine(position + 1) + ", a " +
                           formatType(result.elementType, result.shape));
    results.push_back(std::move(*array));
  }
  return results;
}

/// Calls `runOnce` as often as the flags ask, and shows its progress.
static llvm::Error repeat(const Flags &flags, Executor &executor,
                          Measurements &measured,
                          function_ref<llvm::Error()> runOnce) {
  Monitor monitor(executor);
  for (unsigned run = 0; run < flags.repeat; ++run)
    if (llvm::Error error = timed(measured.runSeconds.emplace_back(), runOnce))
      return error;
  return llvm::Error::success();
}

/// The copies to and from the device are not timed.
static llvm::Error runOnDevice(const Flags &flags,
                               const DeviceExecutable &executable,
                               const Call &call, const Inputs &inputs,
                               const Results &results, Measurements &measured) {
  llvm::Expected<UploadedCall> uploaded =
      UploadedCall::upload(executable, call, inputs.arrays);
  if (!uploaded)
    return uploaded.takeError();
  Executor executor;
  if (llvm::Error error = repeat(flags, executor, measured,
                                 [&] { return uploaded->run(executor); }))
    return error;
  measured.workspaceBytes = call.workspace.shared;
  return uploaded->download(results);
}

static llvm::Expected<Results>
runCompiled(const Flags &flags, Engine &engine,
            const std::shared_ptr<Device> &device, Program &program,
            const Inputs &inputs, Measurements &measured) {
  auto executable = timed(measured.compileSeconds, [&] {
    return engine.compile(program, inputs.types);
  });
  if (!executable)
    return executable.takeError();
  llvm::Expected<Call> call = (*executable)->prepare(inputs.types);
  if (!call)
    return program.noteInputs(call.takeError(), inputs.types);
  llvm::Expected<Results> results = allocateResults(flags, *call);
  if (!results)
    return results;

  if (device) {
    auto loaded = timed(measured.compileSeconds, [&] {
      return DeviceExecutable::load(*executable, device);
    });
    if (llvm::Error error = loaded ? runOnDevice(flags, *loaded, *call, inputs,
                                                 *results, measured)
                                   : loaded.takeError())
      return error;
    return results;
  }
  Executor executor(static_cast<int>(flags.threads), flags.guard);
  if (llvm::Error error = repeat(flags, executor, measured, [&] {
        return (*executable)->run(*call, inputs.arrays, *results, executor);
      }))
    return error;
  measured.workspaceBytes = executor.getWorkspaceBytes();
  measured.terms = executor.takeTerms();
  return results;
}

static llvm::Expected<Results> runReference(Program &program,
                                            const Inputs &inputs) {
  FailureOr<Results> results;
  if (llvm::Error error = program.diagnose([&]() -> LogicalResult {
        return results =
                   reference::interpret(program.getEntry(), inputs.arrays);
      }))
    return program.noteInputs(std::move(error), inputs.types);
  return std::move(*results);
}

static void printMeasurements(raw_ostream &stream, Measurements &measured) {
  std::vector<double> &times = measured.runSeconds;
  llvm::sort(times);
  double median = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
  stream << llvm::formatv("compile_s {0:F6} run_s {1:F9} workspace_bytes {2}\n",
                          measured.compileSeconds, median,
                          measured.workspaceBytes);
}

static llvm::Error run(const Flags &flags) {
  auto device = flags.target.openDevice(
      flags.gpu, {.seed = flags.order, .reportsRaces = !flags.ignoreRaces});
  if (!device)
    return device.takeError();
  llvm::Expected<CompileOptions> options = flags.getOptions(device->get());
  if (!options)
    return options.takeError();
  llvm::Expected<Engine> engine = Engine::create(*options);
  if (!engine)
    return engine.takeError();
  Measurements measured;
  auto program =
      timed(measured.compileSeconds, [&] { return flags.readProgram(); });
  if (!program)
    return program.takeError();
  if (llvm::Error error = checkFlags(flags, **program))
    return error;
  llvm::Expected<Inputs> inputs = readInputs(flags, **program);
  if (!inputs)
    return inputs.takeError();

  llvm::Expected<Results> results =
      flags.reference
          ? runReference(**program, *inputs)
          : runCompiled(flags, *engine, *device, **program, *inputs, measured);
  if (!results)
    return results.takeError();
  if (llvm::Error error = writeOutputs(flags.getOutputs(),
                                       [&](size_t position, raw_ostream &file) {
                                         writeNpy(file, (*results)[position]);
                                       }))
    return error;
  raw_ostream &stream =
      llvm::is_contained(flags.outputs, "-") ? llvm::errs() : llvm::outs();
  if (flags.repeat.getNumOccurrences() > 0)
    printMeasurements(stream, measured);
  if (auto [all, skipped, degree] = measured.terms; flags.skipped)
    stream << llvm::formatv("skipped_share {0:F6} series_degree {1}\n",
                            skipped / std::max(all, 1.0), degree);
  return llvm::Error::success();
}

int main(int argc, char **argv) {
  Flags flags;
  flags.parse(argc, argv,
              "Compiles a tensor program and runs it on .npy files\n");
  return reportOutcome(run(flags));
}
