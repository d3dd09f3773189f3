"builtin.module"() ({
  "func.func"() <{function_type = (tensor<4x3xf32>) -> (tensor<4xf32>, tensor<4xf32>), sym_name = "pins"}> ({
  ^bb0(%arg0: tensor<4x3xf32>):
    %0 = "unmat.map"(%arg0) <{input_maps = [#unmat.factors<[i, j]>], operandSegmentSizes = array<i32: 1, 0>, pin = 1 : i32, result_maps = [#unmat.factors<[i, j]>], static_extents = array<i64: 4, 3>}> ({
    ^bb0(%arg1: f32):
      %3 = "arith.constant"() <{value = 2.000000e+00 : f32}> : () -> f32
      %4 = "arith.divf"(%arg1, %3) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "unmat.yield"(%4) : (f32) -> ()
    }) : (tensor<4x3xf32>) -> tensor<4x3xf32>
    %1 = "unmat.contract"(%0) <{combiner = 0 : i32, input_maps = [#unmat.factors<[i, j]>], operandSegmentSizes = array<i32: 1, 0>, pin = 3 : i32, result_maps = [#unmat.factors<[i]>], static_extents = array<i64: 4, 3>}> : (tensor<4x3xf32>) -> tensor<4xf32>
    %2 = "unmat.contract"(%0) <{combiner = 2 : i32, input_maps = [#unmat.factors<[i, j]>], operandSegmentSizes = array<i32: 1, 0>, pin = 2 : i32, result_maps = [#unmat.factors<[i]>], static_extents = array<i64: 4, 3>}> : (tensor<4x3xf32>) -> tensor<4xf32>
    "func.return"(%1, %2) : (tensor<4xf32>, tensor<4xf32>) -> ()
  }) : () -> ()
}) : () -> ()

