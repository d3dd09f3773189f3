//===- Nesting.cpp - How deep MLIR's parser would recurse -----------------===//

#include "Nesting.h"

#include "unmat/ExecutionEngine/Source.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace mlir;
using namespace mlir::unmat;

static constexpr size_t kMaxDepth = 256;
static constexpr size_t kMaxAliasUses = 1'000'000;

namespace {

/// Follows just enough of MLIR's tokens. The parser reports all other faults.
class NestingScanner {
public:
  /// What something amounts to once its aliases are written out.
  struct Size {
    size_t depth = 0;
    size_t aliasUses = 0;
  };

  explicit NestingScanner(StringRef text) : rest(text) {}

  StringRef getRest() const { return rest; }
  /// Consumes a token. Returns its depth, and the aliases that the enclosing
  /// definition has used so far.
  Size scanToken();

private:
  struct Bracket {
    char closer;
    size_t depthOutside;
  };

  void skipString();
  StringRef takeName(size_t prefixLength);
  Size scanAlias();
  void scanWord();
  void scanPunctuation();
  void close(char closer);

  StringRef rest;
  SmallVector<Bracket> brackets;
  /// The open brackets, and the operators of the expressions that they are in.
  size_t depth = 0;
  llvm::StringMap<Size> aliases;
  /// The alias whose definition is being read.
  Size *defining = nullptr;
};

} // namespace

void NestingScanner::skipString() {
  while (!rest.empty() && !rest.consume_front("\""))
    rest = rest.substr(rest.front() == '\\' ? 2 : 1);
}

StringRef NestingScanner::takeName(size_t prefixLength) {
  // Only a name with a prefix, such as an alias, may hold a dash.
  StringRef symbols = prefixLength == 0 ? "_$." : "_$.-";
  StringRef tail = rest.drop_front(prefixLength).take_while([&](char next) {
    return llvm::isAlnum(next) || symbols.contains(next);
  });
  StringRef name = rest.take_front(prefixLength + tail.size());
  rest = rest.drop_front(name.size());
  return name;
}

NestingScanner::Size NestingScanner::scanAlias() {
  StringRef name = takeName(1);
  if (brackets.empty() && rest.ltrim().starts_with("=")) {
    defining = &(aliases[name] = {});
    return {};
  }
  Size used = aliases.lookup(name);
  return {used.depth, used.aliasUses + 1};
}

void NestingScanner::scanWord() {
  if (llvm::is_contained<StringRef>({"ceildiv", "floordiv", "mod"},
                                    takeName(0)))
    ++depth;
}

void NestingScanner::close(char closer) {
  // A `<` that another bracket closes was a comparison, as is a lone `>`.
  while (!brackets.empty() && brackets.back().closer == '>' && closer != '>')
    brackets.pop_back();
  if (!brackets.empty() && brackets.back().closer == closer)
    depth = brackets.pop_back_val().depthOutside;
}

void NestingScanner::scanPunctuation() {
  constexpr StringRef kOpeners = "([{<", kClosers = ")]}>";
  char character = rest.front();
  rest = rest.drop_front();
  if (size_t kind = kOpeners.find(character); kind != StringRef::npos)
    brackets.push_back({kClosers[kind], depth++});
  else if (kClosers.contains(character))
    close(character);
  else if (StringRef("+-*").contains(character))
    ++depth;
  else if (StringRef(",=:").contains(character))
    depth = brackets.empty() ? 0 : brackets.back().depthOutside + 1;
}

NestingScanner::Size NestingScanner::scanToken() {
  Size token;
  if (rest.consume_front("//"))
    rest = rest.substr(rest.find('\n'));
  else if (rest.consume_front("\""))
    skipString();
  else if (rest.starts_with("#") || rest.starts_with("!"))
    token = scanAlias();
  else if (rest.consume_front("@") || rest.consume_front("%"))
    defining = nullptr;
  else if (llvm::isAlpha(rest.front()))
    scanWord();
  else if (!rest.consume_front("->"))
    scanPunctuation();

  token.depth += depth;
  if (defining) {
    defining->depth = std::max(defining->depth, token.depth);
    token.aliasUses = defining->aliasUses += token.aliasUses;
  }
  return token;
}

llvm::Error unmat::checkNesting(StringRef text, StringRef name,
                                bool namesLine) {
  NestingScanner scanner(text);
  auto refuse = [&](const Twine &cause) {
    if (!namesLine)
      return makeError(name, cause);
    size_t line = text.drop_back(scanner.getRest().size()).count('\n') + 1;
    return makeError(name + ":" + Twine(line), cause);
  };
  while (!scanner.getRest().empty()) {
    NestingScanner::Size size = scanner.scanToken();
    if (size.depth > kMaxDepth)
      return refuse("the program nests more than " + Twine(kMaxDepth) +
                    " levels deep");
    if (size.aliasUses > kMaxAliasUses)
      return refuse("the alias expands to more than " + Twine(kMaxAliasUses) +
                    " others");
  }
  return llvm::Error::success();
}
