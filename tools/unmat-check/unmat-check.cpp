//===- unmat-check.cpp - Compares passes and code with the reference ------===//
//
// A tool for tests. docs/contributing.md describes it.
//
//===----------------------------------------------------------------------===//

#include "Compare.h"
#include "Compiled.h"
#include "Inputs.h"
#include "Support/CommandLine.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"
#include "unmat/Analysis/Bytes.h"
#include "unmat/Conversion/Passes.h"
#include "unmat/Reference/Interpreter.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"

using namespace mlir;
using namespace mlir::unmat;
using llvm::createStringError;
namespace cl = llvm::cl;

namespace {

struct Flags : WithoutLLVMFlags {
  cl::opt<std::string> path{cl::Positional, cl::desc("<file.mlir>"),
                            cl::init("-")};
  cl::list<std::string> entries{
      "entry", cl::CommaSeparated,
      cl::desc("The functions to check (default: all public ones)")};

  PassPipelineCLParser passes{"", "Passes to check, as in unmat-opt"};
  cl::opt<bool> stages{
      "stages", cl::desc("Check the IR after normalize, simplify and stream")};
  cl::opt<bool> compile{
      "compile", cl::desc("Check the compiled program (default, unless passes "
                          "or --stages are given)")};

  cl::opt<uint64_t> seed{"seed", cl::desc("The seed of the inputs")};
  cl::list<int64_t> sizes{"sizes", cl::CommaSeparated,
                          cl::list_init<int64_t>({7}),
                          cl::desc("Values to give every dynamic extent")};
  cl::list<Values> values{
      "values", cl::CommaSeparated,
      cl::list_init<Values>({Values::Grid, Values::Real}),
      cl::desc("How to draw floats (default: grid,real)"),
      cl::values(clEnumValN(Values::Grid, "grid", "Multiples of 1/4"),
                 clEnumValN(Values::Real, "real", "Any value"),
                 clEnumValN(Values::Special, "special", "With inf and NaN"))};

  cl::list<std::string> cpus{"cpu", cl::CommaSeparated,
                             cl::desc("Processors (default: native)")};
  TargetFlags target;
  cl::list<unsigned> threads{"threads", cl::CommaSeparated,
                             cl::list_init<unsigned>({1, 3}),
                             cl::desc("Thread counts (default: 1,3)")};
  cl::opt<bool> strict{"strict",
                       cl::desc("Keep the written order of products")};
  cl::opt<std::string> search{
      "search", cl::init("auto"),
      cl::desc("When to search sorted terms: auto, never or always")};
  cl::opt<std::string> budget{"budget", cl::desc("A bound on the workspace")};
  cl::opt<bool> mayRefuseBudget{
      "may-refuse-budget",
      cl::desc("Accept a refusal, if the budget that it names works")};
  cl::opt<bool> mayRefuseInputs{
      "may-refuse-inputs",
      cl::desc("Accept that the reference fails, if every other form does")};
  cl::opt<bool> planAhead{
      "plan-ahead", cl::desc("Plan for the size hints instead of the inputs")};
  cl::opt<std::string> maxWorkspace{
      "max-workspace",
      cl::desc("A bound on the workspace that the planner is not told of")};
  cl::opt<bool> tally{"tally",
                      cl::desc("Print how many elements were compared, and how "
                               "tightly, instead of failing when none was")};
};

/// A form of a function that must agree with the reference.
struct Candidate {
  std::string name;
  std::function<llvm::Expected<SmallVector<Array>>(ArrayRef<Array>)> run;
};

/// Checks the functions of one module.
class Checker {
public:
  Checker(const Flags &flags, MLIRContext &context, Tally &tally,
          CompileOptions options, std::shared_ptr<Device> device)
      : flags(flags), context(context), tally(tally),
        common(std::move(options)), device(std::move(device)) {}

  /// Prints each failure, and returns the number of functions that it checked.
  FailureOr<int> checkModule(const std::string &text);

private:
  template <typename Action>
  llvm::Error diagnose(Action action);
  llvm::Error rewrite(StringRef name, ModuleOp from,
                      function_ref<LogicalResult(PassManager &)> build);
  llvm::Error rewriteAll(ModuleOp module);
  CompileOptions getOptions(StringRef cpu) const;
  SmallVector<std::string> getCpus() const;
  Candidate interpreted(const Twine &name, func::FuncOp function);
  llvm::Error checkFunction(func::FuncOp function, const std::string &text);
  llvm::Error runTrials(func::FuncOp function, ArrayRef<Candidate> candidates);
  llvm::Error runTrial(func::FuncOp function, const Trial &trial,
                       ArrayRef<Candidate> candidates);

  const Flags &flags;
  MLIRContext &context;
  Tally &tally;
  CompileOptions common;
  /// Null for the CPU.
  std::shared_ptr<Device> device;
  SmallVector<std::pair<std::string, OwningOpRef<ModuleOp>>> rewritten;
};

} // namespace

static llvm::Error within(const Twine &place, llvm::Error error) {
  if (!error)
    return error;
  return createStringError(place + ": " + toString(std::move(error)));
}

/// Runs `action`, and returns the errors that it emits if it fails.
template <typename Action>
llvm::Error Checker::diagnose(Action action) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &message) {
    if (message.getSeverity() != DiagnosticSeverity::Error || !text.empty())
      return;
    if (auto place = message.getLocation()->findInstanceOf<FileLineColLoc>())
      stream << "line " << place.getLine() << ": ";
    stream << message;
  });
  return succeeded(action()) ? llvm::Error::success() : createStringError(text);
}

CompileOptions Checker::getOptions(StringRef cpu) const {
  CompileOptions options = common;
  options.cpu = cpu;
  return options;
}

SmallVector<std::string> Checker::getCpus() const {
  return flags.cpus.empty() ? SmallVector<std::string>{common.cpu}
                            : llvm::to_vector(flags.cpus);
}

llvm::Error Checker::rewrite(StringRef name, ModuleOp from,
                             function_ref<LogicalResult(PassManager &)> build) {
  OwningOpRef<ModuleOp> module = from.clone();
  auto pm = PassManager::on<ModuleOp>(&context, PassManager::Nesting::Implicit);
  llvm::Error error =
      diagnose([&] { return failed(build(pm)) ? failure() : pm.run(*module); });
  rewritten.emplace_back(name, std::move(module));
  return within(name, std::move(error));
}

llvm::Error Checker::rewriteAll(ModuleOp module) {
  using Stage = void (*)(OpPassManager &, const CompileOptions &);
  const std::array<std::pair<StringRef, Stage>, 3> stages = {
      {{"after normalize",
        [](OpPassManager &pm, const CompileOptions &) {
          buildNormalizeStage(pm);
        }},
       {"after simplify", buildSimplifyStage},
       {"after stream", buildStreamStage}}};
  ModuleOp latest = module;
  for (auto [name, stage] : ArrayRef(stages).take_front(flags.stages ? 3 : 0)) {
    if (llvm::Error error = rewrite(name, latest, [&](PassManager &pm) {
          CompileOptions options = getOptions(getCpus().front());
          // Only a compiled run knows the sizes that a refusal depends on.
          if (flags.mayRefuseBudget)
            options.budget.clear();
          stage(pm, options);
          return success();
        }))
      return error;
    latest = *rewritten.back().second;
  }
  if (!flags.passes.hasAnyOccurrences())
    return llvm::Error::success();
  return rewrite("after the passes", module, [&](PassManager &pm) {
    return flags.passes.addToPipeline(pm, [&](const Twine &cause) {
      return emitError(module.getLoc(), cause);
    });
  });
}

/// Requires each candidate to refuse inputs that the reference did for `cause`.
static llvm::Error expectRefusals(StringRef cause, ArrayRef<Array> inputs,
                                  ArrayRef<Candidate> candidates) {
  // A position that no result depends on need not be checked. The guard pages
  // still catch a stray access.
  bool isOptional = cause.contains("is out of range");
  for (const Candidate &candidate : candidates)
    if (!errorToBool(candidate.run(inputs).takeError()) && !isOptional)
      return createStringError(candidate.name +
                               " accepts what the reference refuses: " + cause);
  return llvm::Error::success();
}

llvm::Error Checker::runTrial(func::FuncOp function, const Trial &trial,
                              ArrayRef<Candidate> candidates) {
  llvm::Expected<SmallVector<Array>> inputs = makeInputs(function, trial);
  if (!inputs)
    return inputs.takeError();
  FailureOr<SmallVector<reference::Tensor>> expected;
  if (llvm::Error error = diagnose([&]() -> LogicalResult {
        return expected = reference::interpretWithTolerances(function, *inputs);
      }))
    return flags.mayRefuseInputs
               ? expectRefusals(toString(std::move(error)), *inputs, candidates)
               : within("the reference", std::move(error));
  for (const Candidate &candidate : candidates) {
    llvm::Expected<SmallVector<Array>> actual = candidate.run(*inputs);
    if (llvm::Error error =
            actual ? compare(*expected, *actual, tally) : actual.takeError())
      return within(candidate.name, std::move(error));
  }
  return llvm::Error::success();
}

llvm::Error Checker::runTrials(func::FuncOp function,
                               ArrayRef<Candidate> candidates) {
  Tally before = tally;
  for (int64_t size : flags.sizes) {
    for (Values values : flags.values) {
      Trial trial = {flags.seed, values, size};
      if (llvm::Error error = runTrial(function, trial, candidates))
        return within(trial.describe(), std::move(error));
    }
  }
  if (!flags.tally && tally.open > before.open && tally.exact == before.exact &&
      tally.bounded == before.bounded)
    return createStringError("nothing was compared, since the numerics "
                             "contract fixes no element for these inputs");
  return llvm::Error::success();
}

Candidate Checker::interpreted(const Twine &name, func::FuncOp function) {
  auto run = [this, function](
                 ArrayRef<Array> inputs) -> llvm::Expected<SmallVector<Array>> {
    FailureOr<SmallVector<Array>> results;
    if (llvm::Error error = diagnose([&]() -> LogicalResult {
          return results = reference::interpret(function, inputs);
        }))
      return error;
    return *results;
  };
  return {name.str(), run};
}

llvm::Error Checker::checkFunction(func::FuncOp function,
                                   const std::string &text) {
  SmallVector<Candidate> candidates;
  for (auto &[name, module] : rewritten) {
    auto after = module->lookupSymbol<func::FuncOp>(function.getName());
    if (!after)
      return createStringError(name + ": the function is gone");
    candidates.push_back(interpreted(name, after));
  }
  if (auto name = function->getAttrOfType<FlatSymbolRefAttr>("check.against")) {
    auto other =
        SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(function, name);
    if (!other)
      return createStringError("check.against names no function");
    candidates.push_back(interpreted("@" + name.getValue(), other));
  }
  if (!flags.compile && !candidates.empty())
    return runTrials(function, candidates);

  llvm::Expected<std::unique_ptr<Program>> program = Program::parse(
      llvm::MemoryBuffer::getMemBuffer(text, flags.path), function.getName());
  if (program && flags.planAhead)
    program = planAhead(**program, getOptions(getCpus().front()));
  if (!program)
    return program.takeError();
  RunOptions runOptions = {llvm::to_vector(flags.threads),
                           parseBytes(flags.maxWorkspace),
                           flags.mayRefuseBudget, device};
  for (const std::string &cpu : getCpus()) {
    auto compiled = std::make_shared<CompiledFunction>(
        **program, getOptions(cpu), runOptions);
    candidates.push_back({"compiled for " + cpu, [=](ArrayRef<Array> inputs) {
                            return compiled->run(inputs);
                          }});
  }
  return runTrials(function, candidates);
}

FailureOr<int> Checker::checkModule(const std::string &text) {
  bool hasFailed = false;
  auto report = [&](const Twine &place, llvm::Error error) {
    if (!error)
      return;
    hasFailed = true;
    llvm::errs() << place << ": error: " << toString(std::move(error)) << "\n";
  };
  OwningOpRef<ModuleOp> module;
  llvm::Error error = diagnose([&] {
    module = parseSourceString<ModuleOp>(text, &context, flags.path);
    return success(static_cast<bool>(module));
  });
  report(flags.path, error ? std::move(error) : rewriteAll(*module));
  if (hasFailed)
    return failure();
  // The reference runs the dialect, so it sees other ops as they are imported.
  auto importer = PassManager::on<ModuleOp>(&context);
  importer.addPass(createUnmatImport());
  report(flags.path, diagnose([&] { return importer.run(*module); }));
  for (auto &form : rewritten)
    report(flags.path, diagnose([&] { return importer.run(*form.second); }));
  if (hasFailed)
    return failure();
  int count = 0;
  for (auto function : module->getOps<func::FuncOp>()) {
    if (flags.entries.empty()
            ? !function.isPublic() || function->hasAttr("check.skip")
            : !llvm::is_contained(flags.entries, function.getName()))
      continue;
    ++count;
    report(flags.path + ": @" + function.getName(),
           checkFunction(function, text));
  }
  return hasFailed ? FailureOr<int>() : count;
}

/// The modules between lines of `// -----`, each at its own line numbers.
static SmallVector<std::string> splitModules(StringRef text) {
  SmallVector<std::string> modules;
  size_t lines = 0;
  for (StringRef part : llvm::split(text, "// -----\n")) {
    modules.push_back(std::string(lines, '\n') + part.str());
    lines += part.count('\n') + 1;
  }
  return modules;
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  registerTransformsPasses();
  registerPassesAndPipelines();
  Flags flags;
  cl::ParseCommandLineOptions(
      argc, argv,
      "Compares a program's forms with the reference interpreter\n");
  llvm::ExitOnError orExit;
  if (!flags.maxWorkspace.empty() && !parseBytes(flags.maxWorkspace))
    orExit(makeError(describeBadBudget(flags.maxWorkspace)));
  if (llvm::is_contained(flags.threads, 0U))
    orExit(makeError("--threads must be at least 1"));
  std::shared_ptr<Device> device = orExit(flags.target.openDevice());
  CompileOptions options{"native", flags.budget, flags.strict};
  options.search = flags.search;
  orExit(flags.target.checkIsFor(/*isForGpu=*/false, flags.cpus));
  orExit(flags.target.apply(options, device.get()));
  Source source = orExit(readSource(flags.path));

  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  Tally tally;
  bool hasFailed = false;
  size_t checked = 0;
  for (const std::string &text : splitModules(source->getBuffer())) {
    FailureOr<int> count =
        Checker(flags, context, tally, options, device).checkModule(text);
    hasFailed |= failed(count);
    checked += count.value_or(0);
  }
  if (!hasFailed && checked < std::max<size_t>(flags.entries.size(), 1))
    orExit(makeError(flags.path, "a function to check is missing"));
  if (flags.tally)
    tally.print(llvm::outs());
  return hasFailed ? 1 : 0;
}
