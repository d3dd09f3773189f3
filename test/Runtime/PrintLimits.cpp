//===- PrintLimits.cpp - The control groups' limits on a mock process -----===//

#include "Runtime/ControlGroup.h"

#include <cstdio>

int main(int argc, char **argv) {
  for (int position = 1; position < argc; ++position)
    std::printf("%g cores, %g bytes\n",
                mlir::unmat::getControlGroupCores(argv[position]),
                mlir::unmat::getControlGroupBytes(argv[position]));
  return 0;
}
