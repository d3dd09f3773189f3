//===- CoreSyntax.cpp - The text form of map and contract -----------------===//

#include "unmat/Dialect/CoreOps.h"

using namespace mlir;
using namespace mlir::unmat;

namespace {

/// Parses the parts that both ops have. Index names are local to the op.
class IndexingParser {
public:
  explicit IndexingParser(OpAsmParser &parser) : parser(parser) {}

  /// `(i: %rows, j: 5)`
  ParseResult parseExtents() {
    return parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren,
                                          [&] { return parseExtent(); });
  }

  /// `(i, j)`
  ParseResult parseIndices(SmallVectorImpl<int32_t> &indices) {
    return parser.parseCommaSeparatedList(
        AsmParser::Delimiter::Paren, [&]() -> ParseResult {
          StringRef name;
          if (parser.parseKeyword(&name))
            return failure();
          std::optional<unsigned> index = lookUp(name);
          if (!index)
            return parser.emitError(parser.getCurrentLocation())
                   << "unknown loop index '" << name << "'";
          indices.push_back(static_cast<int32_t>(*index));
          return success();
        });
  }

  /// `%a[i, k], %b[k, j] -> [i, j] {attributes} : (types) -> types`
  template <typename Op>
  ParseResult parseAccesses(OperationState &state) {
    SmallVector<OpAsmParser::UnresolvedOperand> inputs;
    SmallVector<Attribute> inputMaps, resultMaps;
    auto parseInput = [&] {
      return failure(parser.parseOperand(inputs.emplace_back()) ||
                     parseMap(inputMaps));
    };
    if (parser.parseOptionalArrow() &&
        (parser.parseCommaSeparatedList(parseInput) || parser.parseArrow()))
      return failure();

    Builder &builder = parser.getBuilder();
    FunctionType type;
    if (parser.parseCommaSeparatedList([&] { return parseMap(resultMaps); }) ||
        parser.parseOptionalAttrDict(state.attributes) ||
        parser.parseColonType(type) ||
        parser.resolveOperands(inputs, type.getInputs(), parser.getNameLoc(),
                               state.operands) ||
        parser.resolveOperands(dynamicExtents, builder.getIndexType(),
                               state.operands))
      return failure();
    state.addTypes(type.getResults());

    auto &properties = state.getOrAddProperties<typename Op::Properties>();
    properties.operandSegmentSizes = {
        static_cast<int32_t>(inputs.size()),
        static_cast<int32_t>(dynamicExtents.size())};
    properties.setStaticExtents(builder.getDenseI64ArrayAttr(staticExtents));
    properties.setInputMaps(builder.getArrayAttr(inputMaps));
    properties.setResultMaps(builder.getArrayAttr(resultMaps));
    return success();
  }

private:
  std::optional<unsigned> lookUp(StringRef name) {
    const auto *found = llvm::find(names, name);
    if (found == names.end())
      return std::nullopt;
    return found - names.begin();
  }

  ParseResult parseExtent() {
    SMLoc loc = parser.getCurrentLocation();
    StringRef name;
    if (parser.parseKeyword(&name) || parser.parseColon())
      return failure();
    if (lookUp(name))
      return parser.emitError(loc)
             << "loop index '" << name << "' is declared twice";
    names.push_back(name);

    OpAsmParser::UnresolvedOperand operand;
    OptionalParseResult dynamic = parser.parseOptionalOperand(operand);
    if (!dynamic.has_value())
      return parser.parseInteger(staticExtents.emplace_back());
    staticExtents.push_back(ShapedType::kDynamic);
    dynamicExtents.push_back(operand);
    return *dynamic;
  }

  ParseResult parseMap(SmallVectorImpl<Attribute> &maps) {
    FailureOr<FactorMap> map =
        FactorMap::parse(parser, [&](StringRef name) { return lookUp(name); });
    if (failed(map))
      return failure();
    maps.push_back(FactorMapAttr::get(parser.getContext(), *map));
    return success();
  }

  OpAsmParser &parser;
  SmallVector<StringRef> names;
  SmallVector<int64_t> staticExtents;
  SmallVector<OpAsmParser::UnresolvedOperand> dynamicExtents;
};

} // namespace

static Pin parsePin(OpAsmParser &parser) {
  for (Pin pin : {Pin::Pinned, Pin::Copied, Pin::Repeated})
    if (!parser.parseOptionalKeyword(stringifyPin(pin)))
      return pin;
  return Pin::Free;
}

static void printPin(OpAsmPrinter &printer, Pin pin) {
  if (pin != Pin::Free)
    printer << ' ' << stringifyPin(pin);
}

static void printExtents(OpAsmPrinter &printer, CoreOp op) {
  printer << " (";
  for (auto [index, extent] : llvm::enumerate(op.getExtents())) {
    printer << (index ? ", " : "") << getIndexName(index) << ": ";
    if (auto value = dyn_cast<Value>(extent))
      printer << value;
    else
      printer << op.getStaticExtents()[index];
  }
  printer << ')';
}

static void printAccesses(OpAsmPrinter &printer, CoreOp op) {
  for (auto [position, access] : llvm::enumerate(op.getAccesses())) {
    printer << (position ? ", " : " ") << access.tensor;
    access.map.print(printer.getStream());
  }
  printer << " -> ";
  llvm::interleaveComma(llvm::seq(op->getNumResults()), printer,
                        [&](unsigned result) {
                          op.getResultMap(result).print(printer.getStream());
                        });
  printer.printOptionalAttrDict(op->getDiscardableAttrDictionary().getValue());
  printer << " : ";
  printer.printFunctionalType(op.getInputs().getTypes(), op->getResultTypes());
}

ParseResult MapOp::parse(OpAsmParser &parser, OperationState &result) {
  result.getOrAddProperties<Properties>().pin = parsePin(parser);
  IndexingParser indexing(parser);
  return failure(indexing.parseExtents() ||
                 indexing.parseAccesses<MapOp>(result) ||
                 parser.parseRegion(*result.addRegion()));
}

void MapOp::print(OpAsmPrinter &p) {
  printPin(p, getPin());
  printExtents(p, *this);
  printAccesses(p, *this);
  p << ' ';
  p.printRegion(getRegion());
}

ParseResult ContractOp::parse(OpAsmParser &parser, OperationState &result) {
  Builder &builder = parser.getBuilder();
  auto &properties = result.getOrAddProperties<Properties>();
  properties.pin = parsePin(parser);
  if (!parser.parseOptionalKeyword("unsigned"))
    properties.is_unsigned = builder.getUnitAttr();

  SMLoc loc = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseKeyword(&name))
    return failure();
  std::optional<Combiner> combiner = symbolizeCombiner(name);
  if (!combiner)
    return parser.emitError(loc) << "unknown combiner '" << name << "'";
  properties.combiner = CombinerAttr::get(builder.getContext(), *combiner);

  IndexingParser indexing(parser);
  if (indexing.parseExtents())
    return failure();
  SmallVector<int32_t> indices;
  auto parseOneIndex = [&](StringRef role, IntegerAttr &index) -> ParseResult {
    if (indexing.parseIndices(indices))
      return failure();
    if (indices.size() != 1)
      return parser.emitError(loc) << "expected one " << role << " index";
    index = builder.getI32IntegerAttr(indices.front());
    return success();
  };
  if (!parser.parseOptionalKeyword("slot")) {
    if (parseOneIndex("slot", properties.slot))
      return failure();
  } else if (!parser.parseOptionalKeyword("scan")) {
    if (parseOneIndex("scan", properties.scan))
      return failure();
    if (!parser.parseOptionalKeyword("reversed"))
      properties.reversed = builder.getUnitAttr();
  } else if (!parser.parseOptionalKeyword("scatter")) {
    if (indexing.parseIndices(indices))
      return failure();
    properties.scatter = builder.getDenseI32ArrayAttr(indices);
  }
  return indexing.parseAccesses<ContractOp>(result);
}

void ContractOp::print(OpAsmPrinter &p) {
  Reduction reduction = getReduction();
  printPin(p, reduction.pin);
  p << (reduction.isUnsigned ? " unsigned " : " ")
    << stringifyCombiner(reduction.combiner);
  printExtents(p, *this);
  if (reduction.slot)
    p << " slot(" << getIndexName(*reduction.slot) << ')';
  if (reduction.scan)
    p << " scan(" << getIndexName(*reduction.scan) << ')'
      << (reduction.isReversed ? " reversed" : "");
  if (!reduction.scatter.empty()) {
    p << " scatter(";
    llvm::interleaveComma(llvm::map_range(reduction.scatter, getIndexName), p);
    p << ')';
  }
  printAccesses(p, *this);
}
