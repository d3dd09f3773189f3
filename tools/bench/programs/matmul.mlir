// Plain products, with nothing to fuse: the three that a linear layer trains with.
!matrix = tensor<?x?xf32>

func.func @main(%a: !matrix, %b: !matrix) -> !matrix {
  %product = unmat.matmul %a, %b : (!matrix, !matrix) -> !matrix
  return %product : !matrix
}

func.func @matmul_nt(%a: !matrix, %b: !matrix) -> !matrix {
  %right = unmat.transpose %b axes [1, 0] : (!matrix) -> !matrix
  %product = unmat.matmul %a, %right : (!matrix, !matrix) -> !matrix
  return %product : !matrix
}

func.func @matmul_tn(%a: !matrix, %b: !matrix) -> !matrix {
  %left = unmat.transpose %a axes [1, 0] : (!matrix) -> !matrix
  %product = unmat.matmul %left, %b : (!matrix, !matrix) -> !matrix
  return %product : !matrix
}
