//===- ChildProcess.cpp - Running what may crash, in a copy of this process ==//

#include "ChildProcess.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/ErrorHandling.h"

#include <csignal>
#include <ctime>
#include <fstream>

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::unmat;

using Action = function_ref<llvm::Expected<std::string>()>;

namespace {

enum class Outcome : uint8_t { Died, Stalled, Value, Error };

/// The start of the memory that both processes share. The answer follows it.
struct Mailbox {
  Outcome outcome;
  size_t size;

  char *getAnswer() { return reinterpret_cast<char *>(this + 1); }
};

} // namespace

/// Set only in a child, for its signal handler.
static Mailbox *childMailbox = nullptr;

/// The child has a copy of every lock, and none of the other threads. If one of
/// those held a lock that the child needs, such as malloc's, it waits for ever.
static void leaveIfStalled(int /*signal*/) {
  static std::clock_t before = 0;
  std::clock_t now = std::clock();
  if (now - before < CLOCKS_PER_SEC / 1000) {
    childMailbox->outcome = Outcome::Stalled;
    _exit(EXIT_FAILURE);
  }
  before = now;
}

static void watchForStalls(int64_t milliseconds) {
  struct sigaction watch = {};
  watch.sa_handler = leaveIfStalled;
  watch.sa_flags = SA_RESTART;
  sigaction(SIGALRM, &watch, nullptr);
  sigset_t alarm;
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  sigprocmask(SIG_UNBLOCK, &alarm, nullptr);
  timeval period{milliseconds / 1000, milliseconds % 1000 * 1000};
  itimerval timer{period, period};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

/// Fails, and so keeps the old limit, if that is lower.
static void lowerLimit(int resource, rlim_t value) {
  rlimit limit{value, value};
  setrlimit(resource, &limit);
}

static void applyLimits(const ChildLimits &limits) {
  lowerLimit(RLIMIT_CPU, limits.seconds);
  size_t pages = 0;
  if (std::ifstream("/proc/self/statm") >> pages)
    lowerLimit(RLIMIT_AS, (pages * getpagesize()) + limits.memoryBytes);
}

/// Makes every crash end the child at once: with no message, no core file and
/// none of the host's handlers. A fault whose signal is blocked does that too.
static void crashQuietly() {
  prctl(PR_SET_DUMPABLE, 0);
  close(STDOUT_FILENO);
  close(STDERR_FILENO);
  std::signal(SIGABRT, SIG_DFL);
  std::set_terminate([] { _exit(EXIT_FAILURE); });
  std::set_new_handler([] { _exit(EXIT_FAILURE); });
  llvm::remove_fatal_error_handler();
  llvm::install_fatal_error_handler(
      [](void *, const char *, bool) { _exit(EXIT_FAILURE); });
}

// NOLINTNEXTLINE(bugprone-exception-escape): the host must never catch one.
[[noreturn]] static void runAsChild(const ChildLimits &limits, Action action,
                                    Mailbox &mailbox,
                                    int64_t patience) noexcept {
  childMailbox = &mailbox;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  watchForStalls(patience);
  applyLimits(limits);
  crashQuietly();
  llvm::Expected<std::string> result = action();
  Outcome outcome = result ? Outcome::Value : Outcome::Error;
  std::string answer =
      result ? std::move(*result) : toString(result.takeError());
  if (answer.size() <= limits.answerBytes) {
    mailbox.size = answer.copy(mailbox.getAnswer(), answer.size());
    mailbox.outcome = outcome;
  }
  _exit(EXIT_SUCCESS);
}

/// Like `fork`, but the child starts with all signals blocked, and its end
/// sends none. `fork` would also run the host's handlers, of which OpenBLAS's
/// stops a pool that another thread may be using.
static pid_t startChild() {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  auto child = static_cast<pid_t>(syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L));
  if (child != 0)
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return child;
}

std::optional<llvm::Expected<std::string>>
unmat::runInChildProcess(const ChildLimits &limits, Action action) {
  size_t size = sizeof(Mailbox) + limits.answerBytes;
  void *shared = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (shared == MAP_FAILED)
    return action();
  llvm::scope_exit unmap([&] { munmap(shared, size); });
  auto &mailbox = *static_cast<Mailbox *>(shared);

  // A child that gets no turn on a busy machine seems stalled too, so each has
  // more milliseconds than the last.
  for (int64_t patience = 50; patience <= 1000; patience += 50) {
    mailbox.outcome = Outcome::Died;
    pid_t child = startChild();
    if (child < 0)
      return action();
    if (child == 0)
      runAsChild(limits, action, mailbox, patience);
    llvm::sys::RetryAfterSignal(-1, waitpid, child, nullptr, __WALL);
    if (mailbox.outcome == Outcome::Died)
      return std::nullopt;
    if (mailbox.outcome == Outcome::Stalled)
      continue;
    std::string answer(mailbox.getAnswer(), mailbox.size);
    if (mailbox.outcome == Outcome::Value)
      return answer;
    return llvm::createStringError(answer);
  }
  return std::nullopt;
}
