// An atomic scatter whose result has a static extent of 0 beside a dynamic one.
// RUN: unmat-check %s --target=cuda-emulated --plan-ahead --sizes=0,3

func.func @main(%start: tensor<?x0xi64>, %positions: tensor<?x0xi64>, %terms: tensor<?x0xi64>) -> tensor<?x0xi64> {
  %r = unmat.scatter_add %start, %positions, %terms along axis 1
      : (tensor<?x0xi64>, tensor<?x0xi64>, tensor<?x0xi64>) -> tensor<?x0xi64>
  return %r : tensor<?x0xi64>
}
