unmat_tablegen(Dialect/UnmatDialect.h.inc Dialect/UnmatBase.td -gen-dialect-decls -dialect=unmat)
unmat_tablegen(Dialect/UnmatDialect.cpp.inc Dialect/UnmatBase.td -gen-dialect-defs -dialect=unmat)
unmat_tablegen(Dialect/UnmatEnums.h.inc Dialect/UnmatBase.td -gen-enum-decls)
unmat_tablegen(Dialect/UnmatEnums.cpp.inc Dialect/UnmatBase.td -gen-enum-defs)
unmat_tablegen(Dialect/UnmatAttrs.h.inc Dialect/UnmatBase.td
  -gen-attrdef-decls -attrdefs-dialect=unmat)
unmat_tablegen(Dialect/UnmatAttrs.cpp.inc Dialect/UnmatBase.td
  -gen-attrdef-defs -attrdefs-dialect=unmat)
unmat_tablegen(Dialect/CoreOpInterface.h.inc Dialect/CoreOpInterface.td -gen-op-interface-decls)
unmat_tablegen(Dialect/CoreOpInterface.cpp.inc Dialect/CoreOpInterface.td -gen-op-interface-defs)
foreach(ops CoreOps HostOps SurfaceOps)
  unmat_tablegen(Dialect/${ops}.h.inc Dialect/${ops}.td -gen-op-decls)
  unmat_tablegen(Dialect/${ops}.cpp.inc Dialect/${ops}.td -gen-op-defs)
endforeach()

foreach(group Normalize Algebra Stream)
  unmat_tablegen(Transforms/${group}/Passes.h.inc Transforms/${group}/Passes.td
    -gen-pass-decls -name ${group})
endforeach()
unmat_tablegen(Conversion/Passes.h.inc Conversion/Passes.td -gen-pass-decls -name Conversion)
unmat_tablegen(Pipelines/Passes.h.inc Pipelines/Passes.td -gen-pass-decls -name Pipelines)
unmat_tablegen(Codegen/GPU/Tiles/Passes.h.inc Codegen/GPU/Tiles/Passes.td
  -gen-pass-decls -name GPUTiles)
foreach(group Common CPU GPU Math)
  unmat_tablegen(Codegen/${group}/Passes.h.inc Codegen/${group}/Passes.td
    -gen-pass-decls -name ${group})
endforeach()
