#pragma once

#include "analysis/step/step.h"

namespace tidemark {

inline constexpr std::string_view collectiveFamily = "collective";

/// A collective on activations is a kernel: it allocates, the next kernel waits for it, and a region repeats it.
/// The cluster gives its `seconds`, not a cost model, and its `bytesMoved` are those that it sends.
inline bool isCollective(const Kernel& kernel) {
    return kernel.family == collectiveFamily;
}

}  // namespace tidemark
