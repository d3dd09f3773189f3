//===- Host.cpp - Facts about this process and its processor --------------===//

#include "Host.h"

#include "unmat/Runtime/Processor.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

#include <link.h>

using namespace mlir;
using namespace mlir::unmat;

using Segment = ElfW(Phdr);
using NoteHeader = ElfW(Nhdr);

static StringRef findBuildId(StringRef notes, uint64_t alignment) {
  while (notes.size() >= sizeof(NoteHeader)) {
    const auto *note = reinterpret_cast<const NoteHeader *>(notes.data());
    size_t start =
        llvm::alignTo(sizeof(NoteHeader) + note->n_namesz, alignment);
    if (note->n_type == NT_GNU_BUILD_ID)
      return notes.substr(start, note->n_descsz);
    notes = notes.substr(llvm::alignTo(start + note->n_descsz, alignment));
  }
  return {};
}

/// Appends the build id of `file` to the string `id` if it holds this code.
static int appendOwnBuildId(dl_phdr_info *file, size_t /*size*/, void *id) {
  ArrayRef<Segment> segments(file->dlpi_phdr, file->dlpi_phnum);
  uintptr_t own = reinterpret_cast<uintptr_t>(&findBuildId) - file->dlpi_addr;
  if (llvm::none_of(segments, [&](const Segment &segment) {
        return segment.p_type == PT_LOAD && segment.p_vaddr <= own &&
               own < segment.p_vaddr + segment.p_memsz;
      }))
    return 0;
  for (const Segment &segment : segments) {
    if (segment.p_type != PT_NOTE)
      continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives a number.
    auto *start = reinterpret_cast<char *>(file->dlpi_addr + segment.p_vaddr);
    *static_cast<std::string *>(id) += findBuildId(
        {start, segment.p_memsz}, std::max<uint64_t>(segment.p_align, 4));
  }
  return 1;
}

std::string unmat::getCompilerBuildId() {
  std::string id;
  dl_iterate_phdr(appendOwnBuildId, &id);
  return id.empty() ? id : id + LLVM_VERSION_STRING;
}

std::string unmat::listRequiredFeatures(const Target &target) {
  std::string names;
  for (StringRef flag : llvm::split(target.features, ','))
    if (flag.consume_front("+"))
      names += flag.str() + " ";
  return names;
}

std::string unmat::listMissingFeatures(const Target &target) {
  llvm::Triple triple(target.triple);
  if (triple.getArch() != llvm::Triple(llvm::sys::getProcessTriple()).getArch())
    return triple.getArchName().str();
  return listMissingFeatures(listRequiredFeatures(target));
}
