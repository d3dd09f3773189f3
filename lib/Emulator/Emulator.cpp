//===- Emulator.cpp - Runs GPU kernels on the CPU, for tests --------------===//

#include "unmat/Emulator/Emulator.h"

#include "Narrow.h"
#include "Products.h"
#include "Translate.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Support/TargetSelect.h"

#include <map>
#include <thread>

using namespace mlir::unmat;
using namespace mlir::unmat::emulator;
namespace orc = llvm::orc;

namespace {

class Emulator : public Device {
public:
  explicit Emulator(const EmulatorOptions &options);

  DeviceResult allocate(int64_t bytes, Memory &memory) override;
  DeviceResult upload(void *target, const void *source,
                      int64_t bytes) override {
    std::memcpy(target, source, bytes);
    return std::nullopt;
  }
  DeviceResult download(void *target, const void *source,
                        int64_t bytes) override {
    return upload(target, source, bytes);
  }
  void declareBuffers(std::span<const DeviceRange> ranges) override {
    std::scoped_lock lock(mutex);
    callers[std::this_thread::get_id()].buffers.assign(ranges.begin(),
                                                       ranges.end());
  }
  DeviceResult multiply(const abi::Product &product, Queue) override {
    emulator::multiply(product);
    return std::nullopt;
  }
  // Work is done by the time that it is queued.
  DeviceResult mark(Queue, Marker &) override { return std::nullopt; }
  DeviceResult wait(const Marker &) override { return std::nullopt; }

  std::optional<std::string> run(Block::KernelCall launch);

  Block block;

private:
  /// A thread of the host that queues work.
  struct Caller {
    std::vector<DeviceRange> buffers;
    RaceDetector races;
  };

  DeviceResult loadCode(const char *code,
                        std::unique_ptr<DeviceModule> &module) override;

  EmulatorOptions options;
  int32_t status = abi::kSuccess;
  /// One launch runs at a time.
  std::mutex mutex;
  std::map<std::thread::id, Caller> callers;
};

class EmulatedModule : public DeviceModule {
public:
  explicit EmulatedModule(Emulator &device) : device(device) {}

  llvm::Error compile(llvm::StringRef bitcode);
  DeviceResult launch(int64_t kernel, Grid grid, std::span<int64_t> words,
                      Queue queue) override;

private:
  llvm::Error createJit();

  Emulator &device;
  std::deque<PtxInstruction> instructions;
  std::unique_ptr<orc::LLJIT> jit;
  std::vector<Block::KernelFunction> kernels;
  int64_t constantBytes = 0;
};

} // namespace

// The conversions that LLVM calls where the host has no instruction, and which
// an older libgcc lacks. A narrow float travels in the low bits of an f32's
// register.

template <const llvm::fltSemantics &(*GetType)(), typename Wide>
static float truncate(Wide value) {
  return std::bit_cast<float>(uint32_t{narrowTo(GetType(), value)});
}

static float extendHalf(float bits) {
  return widenHalf(static_cast<uint16_t>(std::bit_cast<uint32_t>(bits)));
}

llvm::Error EmulatedModule::createJit() {
  [[maybe_unused]] static const bool initialized =
      llvm::InitializeNativeTarget() ||
      llvm::InitializeNativeTargetAsmPrinter();
  auto host = orc::JITTargetMachineBuilder::detectHost();
  if (!host)
    return host.takeError();
  // Tests are small, so compiling would take longer than running.
  host->setCodeGenOptLevel(llvm::CodeGenOptLevel::None);
  host->getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
  if (llvm::Error error = orc::LLJITBuilder()
                              .setJITTargetMachineBuilder(std::move(*host))
                              .setPlatformSetUp(orc::setUpInactivePlatform)
                              .create()
                              .moveInto(jit))
    return error;
  orc::SymbolMap symbols;
  auto define = [&](const char *name, auto function) {
    symbols[jit->mangleAndIntern(name)] = {orc::ExecutorAddr::fromPtr(function),
                                           llvm::JITSymbolFlags::Exported};
  };
  define("__extendhfsf2", extendHalf);
  define("__truncsfhf2", truncate<llvm::APFloat::IEEEhalf, float>);
  define("__truncdfhf2", truncate<llvm::APFloat::IEEEhalf, double>);
  define("__truncsfbf2", truncate<llvm::APFloat::BFloat, float>);
  define("__truncdfbf2", truncate<llvm::APFloat::BFloat, double>);
  return jit->getMainJITDylib().define(orc::absoluteSymbols(symbols));
}

llvm::Error EmulatedModule::compile(llvm::StringRef bitcode) {
  if (llvm::Error error = createJit())
    return error;
  auto context = std::make_unique<llvm::LLVMContext>();
  auto parsed = llvm::parseBitcodeFile({bitcode, "kernels"}, *context);
  if (!parsed)
    return parsed.takeError();
  llvm::Module &code = **parsed;
  code.setTargetTriple(jit->getTargetTriple());
  code.setDataLayout(jit->getDataLayout());
  kernels.resize(llvm::range_size(code.getFunctionDefs()));
  if (auto *global = code.getGlobalVariable(abi::kConstantsName))
    constantBytes =
        static_cast<int64_t>(global->getValueType()->getArrayNumElements());
  if (llvm::Error error = translate(code, device.block, instructions))
    return error;
  if (llvm::Error error =
          jit->addIRModule({std::move(*parsed), std::move(context)}))
    return error;

  auto lookUp = [&](const llvm::Twine &name, auto &pointer) {
    llvm::Expected<orc::ExecutorAddr> address = jit->lookup(name.str());
    if (address)
      pointer = address->toPtr<std::remove_reference_t<decltype(pointer)>>();
    return address.takeError();
  };
  for (auto [number, kernel] : llvm::enumerate(kernels))
    if (llvm::Error error = lookUp(
            abi::kKernelPrefix + llvm::Twine(number) + kEntrySuffix, kernel))
      return error;
  return constantBytes == 0 ? llvm::Error::success()
                            : lookUp(abi::kConstantsName, constants);
}

DeviceResult EmulatedModule::launch(int64_t kernel, Grid grid,
                                    std::span<int64_t> words, Queue) {
  std::optional<std::string> failure =
      device.run({kernels[kernel],
                  words.data(),
                  grid,
                  {{constants, constantBytes, /*isWritable=*/false}}});
  if (!failure)
    return std::nullopt;
  return DeviceError{"in the emulator, kernel " + std::to_string(kernel) +
                     ", " + *failure};
}

Emulator::Emulator(const EmulatorOptions &options) : options(options) {
  properties.name = "the CUDA emulator";
  properties.computeCapability = 80;
  // So few that tests of ordinary size split their grids.
  properties.maxBlocks = 5;
  properties.instructionsPerLaunch = 1e7;
  properties.hasCublas = options.hasCublas;
  statusOnHost = statusOnDevice = &status;
}

DeviceResult Emulator::allocate(int64_t bytes, Memory &memory) {
  memory = allocateMemory(bytes, Guard::Before);
  if (!memory)
    return DeviceError{"the emulator is out of memory", /*isOutOfMemory=*/true};
  return std::nullopt;
}

DeviceResult Emulator::loadCode(const char *code,
                                std::unique_ptr<DeviceModule> &module) {
  const char *rest = code + std::strlen(code) + 1;
  int64_t bytes = 0;
  std::memcpy(&bytes, rest, sizeof(bytes));
  auto loaded = std::make_unique<EmulatedModule>(*this);
  if (llvm::Error error =
          loaded->compile(std::string(rest + sizeof(bytes), bytes)))
    return DeviceError{"in the emulator, " + toString(std::move(error))};
  module = std::move(loaded);
  return std::nullopt;
}

std::optional<std::string> Emulator::run(Block::KernelCall launch) {
  if (launch.grid.sharedBytes > SharedMemory::kMaxBytes)
    return "a block asks for " + std::to_string(launch.grid.sharedBytes) +
           " bytes of shared memory";
  std::scoped_lock lock(mutex);
  Caller &caller = callers[std::this_thread::get_id()];
  llvm::append_range(launch.ranges, caller.buffers);
  launch.ranges.push_back({&status, sizeof(status), /*isWritable=*/true});
  launch.status = &status;
  // A GPU may run at once the blocks that are split into several launches here.
  if (launch.words[0] == 0)
    caller.races = RaceDetector();
  if (options.reportsRaces)
    launch.globalRaces = &caller.races;
  Order order(options.seed++);
  for (int number : order.arrange(launch.grid.blocks))
    if (std::optional<std::string> failure = block.run(launch, number, order))
      return failure;
  return std::nullopt;
}

std::shared_ptr<Device>
mlir::unmat::createEmulator(const EmulatorOptions &options) {
  return std::make_shared<Emulator>(options);
}
