#pragma once

#include "analysis/step/compilation.h"

namespace tidemark {

/// What inductor and the partitioner know of one kernel.
struct KernelTraits {
    Lowering lowering = Lowering::Library;
    bool cheap = false;      ///< The partitioner may recompute it unasked.
    bool buffered = false;   ///< Its result is always put in memory.
    bool twoPasses = false;  ///< It also reduces across rows, and so reads its operands twice.
    double operations = 1;   ///< For each element.
};

/// For a kernel within a compiled graph.
KernelTraits traitsOf(const Step& step, const Kernel& kernel);

}  // namespace tidemark
