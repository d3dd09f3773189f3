//===- Report.h - What became of a program, in its author's terms ---------===//

#ifndef UNMAT_REPORT_REPORT_H
#define UNMAT_REPORT_REPORT_H

#include "unmat/ExecutionEngine/Program.h"
#include "unmat/Pipelines/Pipelines.h"

namespace mlir::unmat {

/// docs/programs.md says how all of this is counted. All text is valid UTF-8
/// with no control characters.
struct Report {
  enum class Fate : uint8_t { Input, Result, Stored, Streamed, Eliminated };

  /// A tensor of the program as written.
  struct Tensor {
    /// Such as "%scores" and "unmat.matmul". Either may be empty.
    std::string name, op;
    /// The line is 0 if unknown, and its text empty unless it is in the source.
    std::string file, source;
    unsigned line = 0;
    Shape shape;
    std::string elementType;
    double bytes = 0;
    /// Positions in `tensors`.
    SmallVector<unsigned> operands;
    /// Whether it shares another's memory when the program runs op by op.
    bool isView = false;
    /// Whether it is an intermediate that is worth a reader's attention.
    bool isLarge = false;

    Fate fate = Fate::Eliminated;
    /// Why it is stored, or the rule that eliminated it.
    std::string reason;
    /// The positions in `kernels` of those that compute it, and how often they
    /// compute each element.
    SmallVector<unsigned> kernels;
    double times = 0;
    /// Set if it is streamed. A tile in registers is never whole either.
    Shape tile;
    bool isInRegisters = false;
  };

  /// What a kernel reads or leaves whole in memory.
  struct Buffer {
    /// The tensor that it is, or that it is a step towards.
    std::optional<unsigned> tensor;
    bool isStep = false;
    bool isResult = false;
    Shape shape;
    std::string elementType;
    double bytes = 0;
    /// Why it is stored, unless the caller owns it.
    std::string reason;
  };

  /// Why a kernel may leave out terms. docs/programs.md says what each means.
  enum class Skipping : uint8_t {
    Positions,
    Data,
    Hidden,
    Beaten,
    Negligible,
    Uniform
  };

  struct KernelSummary {
    /// The source lines that it does work for, in increasing order.
    SmallVector<unsigned> lines;
    std::vector<Buffer> reads, writes;
    double operations = 0, tasks = 0;
    /// The tasks run once for each, in turn with those of other kernels.
    double strips = 1;
    /// Whether it is a call of cuBLAS.
    bool isInLibrary = false;
    /// For each thread or a GPU's block, and for the partial results of a split
    /// reduction.
    double scratchBytes = 0, partialBytes = 0;
    SmallVector<Skipping> skips;
    /// Whether it tries a search and a series, and the memory for those and for
    /// bounds.
    bool searches = false, expands = false;
    double skipBytes = 0;
  };

  /// Memory includes the results and one thread's scratch, but not the inputs.
  struct Totals {
    double operations = 0, peakBytes = 0;
  };

  std::string entry;
  CompileOptions options;
  /// A GPU's scratch is on the chip, and so no part of the workspace.
  bool isForGpu = false;
  /// Whether some input's extents come from hints or the default.
  bool areSizesAssumed = false;
  /// The arguments, then the results of ops in program order.
  std::vector<Tensor> tensors;
  /// In the order that they run.
  std::vector<KernelSummary> kernels;
  Totals before, after;
  /// The workspace is `sharedBytes` plus `scratchBytes` for each thread.
  double sharedBytes = 0, scratchBytes = 0;
};

/// Describes the plan of `planCall`, or with no `inputs` that of `planProgram`,
/// and fails as they do. Leaves the calls in `program` inlined.
llvm::Expected<Report> explain(Program &program,
                               std::optional<ArrayRef<InputType>> inputs,
                               const CompileOptions &options);

std::string formatAsText(const Report &report);
std::string formatAsJson(const Report &report);
std::string formatAsSvg(const Report &report);

} // namespace mlir::unmat

#endif // UNMAT_REPORT_REPORT_H
