//===- Npy.cpp - Arrays in NumPy's file format ----------------------------===//

#include "Npy.h"

#include "NpyHeader.h"
#include "unmat/Analysis/Bytes.h"
#include "unmat/ExecutionEngine/Source.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FileSystem.h"

#include <cstdio>

using namespace mlir;
using namespace mlir::unmat;

static constexpr StringRef kMagic = "\x93NUMPY";
static constexpr uint32_t kMaxHeaderBytes = 1 << 20;

namespace {

/// Reads front to back, so that a pipe serves as well as a file.
class NpyReader {
public:
  explicit NpyReader(StringRef path) : path(path) {}

  llvm::Expected<Array> readArray(Guard guard);
  const NpyHeader &getHeader() const { return header; }

private:
  llvm::Error readBytes(void *data, size_t bytes);
  llvm::Error readMagic();
  llvm::Error readHeader();
  llvm::Error checkLength(int64_t dataBytes);
  llvm::Error readColumnMajor(const Array &array);

  std::string path;
  std::unique_ptr<FILE, int (*)(FILE *)> file{nullptr, std::fclose};
  NpyHeader header;
};

} // namespace

static llvm::Error makeReadError(StringRef path) {
  return makeError(path, "cannot read the input: " +
                             llvm::errnoAsErrorCode().message());
}

llvm::Error NpyReader::readBytes(void *data, size_t bytes) {
  if (std::fread(data, 1, bytes, file.get()) == bytes)
    return llvm::Error::success();
  if (std::ferror(file.get()))
    return makeReadError(path);
  return makeError(path, "the .npy file is truncated");
}

llvm::Error NpyReader::readMagic() {
  std::string magic(kMagic.size(), '\0');
  magic.resize(std::fread(magic.data(), 1, magic.size(), file.get()));
  if (std::ferror(file.get()))
    return makeReadError(path);
  if (magic.empty())
    return makeError(path, "not a .npy file: it is empty");
  if (magic.starts_with("PK"))
    return makeError(path, "not a .npy file, but a zip archive such as .npz; "
                           "save each array with numpy.save");
  if (!kMagic.starts_with(magic))
    return makeError(path, "not a .npy file; numpy.save writes one");
  return llvm::Error::success();
}

llvm::Error NpyReader::readHeader() {
  std::array<uint8_t, 2> version{};
  if (llvm::Error error = readBytes(version.data(), version.size()))
    return error;
  if (version[0] < 1 || version[0] > 3)
    return makeError(path, "the .npy file has version " + Twine(+version[0]) +
                               ", and only 1 to 3 are known");
  llvm::support::ulittle32_t length(0);
  if (llvm::Error error = readBytes(&length, version[0] == 1 ? 2 : 4))
    return error;
  if (length > kMaxHeaderBytes)
    return makeError(path, "the .npy header is over 1 MiB long");
  std::string text(length, '\0');
  if (llvm::Error error = readBytes(text.data(), text.size()))
    return error;
  if (llvm::Error error = NpyHeader::parse(text).moveInto(header))
    return makeError(path, toString(std::move(error)));
  return llvm::Error::success();
}

/// Tells a short file from a lack of memory, before asking for any.
llvm::Error NpyReader::checkLength(int64_t dataBytes) {
  llvm::sys::fs::file_status status;
  if (llvm::sys::fs::status(fileno(file.get()), status) ||
      !is_regular_file(status))
    return llvm::Error::success();
  int64_t left = static_cast<int64_t>(status.getSize()) - ftello(file.get());
  if (left >= dataBytes)
    return llvm::Error::success();
  return makeError(path, "the .npy file is truncated: it has " + Twine(left) +
                             " bytes of data, and " +
                             formatType(header.elementType, header.shape) +
                             " needs " + Twine(dataBytes));
}

llvm::Error NpyReader::readColumnMajor(const Array &array) {
  constexpr int64_t kChunkElements = 1 << 14;
  const Shape &shape = array.getShape();
  int64_t elementBytes = getByteSize(array.getElementType());
  Shape strides(shape.size(), elementBytes), position(shape.size(), 0);
  for (size_t dim = shape.size(); dim-- > 1;)
    strides[dim - 1] = strides[dim] * shape[dim];

  int64_t offset = 0;
  auto advance = [&] {
    for (size_t dim = 0; dim < shape.size(); ++dim) {
      offset += strides[dim];
      if (++position[dim] < shape[dim])
        return;
      offset -= strides[dim] * std::exchange(position[dim], 0);
    }
  };
  std::vector<std::byte> chunk;
  for (int64_t left = array.getNumElements(); left > 0;
       left -= kChunkElements) {
    chunk.resize(std::min(left, kChunkElements) * elementBytes);
    if (llvm::Error error = readBytes(chunk.data(), chunk.size()))
      return error;
    for (size_t start = 0; start < chunk.size(); start += elementBytes) {
      std::memcpy(array.getData() + offset, &chunk[start], elementBytes);
      advance();
    }
  }
  return llvm::Error::success();
}

static void swapBytes(const Array &array) {
  ElementType type = array.getElementType();
  bool isComplex =
      type == ElementType::ComplexF32 || type == ElementType::ComplexF64;
  int64_t partBytes = getByteSize(type) / (isComplex ? 2 : 1);
  std::byte *end = array.getData() + array.getNumBytes();
  for (std::byte *part = array.getData(); part != end; part += partBytes)
    std::reverse(part, part + partBytes);
}

llvm::Expected<Array> NpyReader::readArray(Guard guard) {
  file.reset(std::fopen(path.c_str(), "rb"));
  if (!file)
    return makeReadError(path);
  if (llvm::Error error = readMagic())
    return error;
  if (llvm::Error error = readHeader())
    return error;
  std::optional<int64_t> bytes = getByteSize(header.elementType, header.shape);
  if (!bytes)
    return makeError(path, "the size of " +
                               formatType(header.elementType, header.shape) +
                               " overflows");
  if (llvm::Error error = checkLength(*bytes))
    return error;
  auto array = Array::allocate(header.elementType, header.shape, guard);
  if (!array)
    return makeError(path, "cannot allocate " +
                               formatBytes(static_cast<double>(*bytes)) +
                               " for the input");
  if (llvm::Error error = header.isColumnMajor && *bytes > 0
                              ? readColumnMajor(*array)
                              : readBytes(array->getData(), *bytes))
    return error;
  if (header.isSwapped)
    swapBytes(*array);
  // A view of other bytes may hold any of them as true.
  if (header.elementType == ElementType::Bool)
    for (uint8_t &flag : MutableArrayRef(array->getData<uint8_t>(), *bytes))
      flag = flag != 0 ? 1 : 0;
  return *array;
}

llvm::Expected<Array> unmat::readNpy(StringRef path, Guard guard) {
  return NpyReader(path).readArray(guard);
}

llvm::Expected<Array> unmat::readNpyIndex(StringRef path) {
  NpyReader reader(path);
  llvm::Expected<Array> array = reader.readArray(Guard::None);
  if (!array)
    return array;
  ElementType type = array->getElementType();
  if (array->getRank() != 0 || type < ElementType::I8 ||
      type > ElementType::I64)
    return makeError(path, "an index argument takes one integer with no "
                           "dimensions, but this is " +
                               formatType(type, array->getShape()));
  llvm::APSInt value(8 * getByteSize(type), reader.getHeader().isUnsigned);
  llvm::LoadIntFromMemory(value, array->getData<uint8_t>(), getByteSize(type));
  std::optional<int64_t> number = value.tryExtValue();
  std::optional<Array> index = Array::allocate(ElementType::I64, {});
  if (!number || !index)
    return makeError(path, "the integer is too large for an index");
  *index->getData<int64_t>() = *number;
  return *index;
}

void unmat::writeNpy(raw_ostream &stream, const Array &array) {
  constexpr size_t kDataAlignment = 64;
  constexpr size_t kPrefixBytes = kMagic.size() + 4;
  std::string header = NpyHeader::format(array);
  size_t length =
      llvm::alignTo(kPrefixBytes + header.size() + 1, kDataAlignment) -
      kPrefixBytes;
  header.resize(length - 1, ' ');
  stream << kMagic << '\1' << '\0';
  llvm::support::endian::write<uint16_t>(stream, length,
                                         llvm::endianness::little);
  stream << header << '\n';
  stream.write(array.getData<char>(), array.getNumBytes());
}
