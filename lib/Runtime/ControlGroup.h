//===- ControlGroup.h - The limits that a container sets ------------------===//

#ifndef UNMAT_LIB_RUNTIME_CONTROLGROUP_H
#define UNMAT_LIB_RUNTIME_CONTROLGROUP_H

#include <string>

namespace mlir::unmat {

// Each is the lowest limit on the process whose folder is `process`, from
// control groups of either version. It is infinite when there is none.

/// The processor time allowed, in cores.
double getControlGroupCores(const std::string &process = "/proc/self");
double getControlGroupBytes(const std::string &process = "/proc/self");

} // namespace mlir::unmat

#endif // UNMAT_LIB_RUNTIME_CONTROLGROUP_H
