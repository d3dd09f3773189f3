//===- ControlGroup.cpp - The limits that a container sets ----------------===//

#include "ControlGroup.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <limits>
#include <sstream>
#include <vector>

static constexpr double kUnlimited = std::numeric_limits<double>::infinity();

namespace {

/// Where a group is seen, with those below it. A container often mounts only
/// its own.
struct Mount {
  std::string group, folder;
};

} // namespace

static bool isListed(const std::string &name, const std::string &list) {
  return ("," + list + ",").find("," + name + ",") != std::string::npos;
}

/// A path from the table of mounts, which writes a space as `\040`. It has no
/// slash at its end, so the root is empty.
static std::string readPath(const std::string &field) {
  std::string path;
  for (size_t position = 0; position < field.size(); ++position) {
    if (field[position] != '\\') {
      path += field[position];
      continue;
    }
    std::string digits = field.substr(position + 1, 3);
    path += static_cast<char>(std::strtol(digits.c_str(), nullptr, 8));
    position += digits.size();
  }
  return path == "/" ? "" : path;
}

/// The mounts of the version 1 hierarchy of `controller`, or for an empty name
/// those of version 2. A line has the form
/// `id parent device group folder options... - type source controllers`.
static std::vector<Mount> findMounts(const std::string &process,
                                     const std::string &controller) {
  std::vector<Mount> mounts;
  std::ifstream table(process + "/mountinfo");
  for (std::string line; std::getline(table, line);) {
    if (line.find(" - cgroup") == std::string::npos)
      continue;
    std::istringstream stream(line);
    std::vector<std::string> fields(std::istream_iterator<std::string>{stream},
                                    {});
    auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 5 || fields.end() - dash < 3)
      continue;
    if (controller.empty()
            ? dash[1] == "cgroup2"
            : dash[1] == "cgroup" && isListed(controller, fields.back()))
      mounts.push_back({readPath(fields[3]), readPath(fields[4])});
  }
  return mounts;
}

/// The process's group in that hierarchy, from a line `id:controllers:group`.
static std::string findGroup(const std::string &process,
                             const std::string &controller) {
  std::ifstream table(process + "/cgroup");
  for (std::string id, controllers, group;
       std::getline(table, id, ':') && std::getline(table, controllers, ':') &&
       std::getline(table, group);)
    if (isListed(controller, controllers))
      return group;
  return "";
}

/// The folders of that group and its visible ancestors, whose limits all apply.
static std::vector<std::string> findFolders(const std::string &process,
                                            const std::string &controller) {
  std::vector<std::string> folders;
  std::string group = findGroup(process, controller) + "/";
  for (const Mount &mount : findMounts(process, controller)) {
    if (!group.starts_with(mount.group + "/"))
      continue;
    std::string below = group.substr(mount.group.size());
    for (size_t end = 0; end != std::string::npos;
         end = below.find('/', end + 1))
      folders.push_back(mount.folder + below.substr(0, end));
  }
  return folders;
}

/// The positive numbers that a file starts with. No limit is `max` or -1.
static std::vector<double> readNumbers(const std::string &path) {
  std::vector<double> numbers;
  std::ifstream file(path);
  for (double number = 0; file >> number && number > 0;)
    numbers.push_back(number);
  return numbers;
}

double mlir::unmat::getControlGroupCores(const std::string &process) {
  double cores = kUnlimited;
  for (const std::string &folder : findFolders(process, "cpu")) {
    std::vector<double> quota = readNumbers(folder + "/cpu.cfs_quota_us");
    std::vector<double> period = readNumbers(folder + "/cpu.cfs_period_us");
    if (!quota.empty() && !period.empty())
      cores = std::min(cores, quota[0] / period[0]);
  }
  for (const std::string &folder : findFolders(process, "")) {
    std::vector<double> quotaAndPeriod = readNumbers(folder + "/cpu.max");
    if (quotaAndPeriod.size() == 2)
      cores = std::min(cores, quotaAndPeriod[0] / quotaAndPeriod[1]);
  }
  return cores;
}

double mlir::unmat::getControlGroupBytes(const std::string &process) {
  double bytes = kUnlimited;
  for (auto [controller, file] : {std::pair("memory", "/memory.limit_in_bytes"),
                                  std::pair("", "/memory.max")})
    for (const std::string &folder : findFolders(process, controller))
      for (double limit : readNumbers(folder + file))
        bytes = std::min(bytes, limit);
  return bytes;
}
