#pragma once

#include "analysis/memory/evaluation.h"

namespace tidemark {

/// What a device holds beside the tensors at one instant.
struct Overhead {
    Bytes workspace = 0;  ///< The running kernel's scratch, and what cuBLAS keeps.
    Bytes waste = 0;      ///< Free, but in a segment or page that the allocator cannot give back.
    Bytes runtime = 0;    ///< The driver and libraries.

    Bytes total() const { return workspace + waste + runtime; }
};

/// What a training process takes of its device under one schedule.
struct DeviceUse {
    /// Tensors and overhead at the fullest instant. The step runs exactly if this is within the device's capacity.
    Bytes neededBytes = 0;
    Bytes allocatedBytes = 0;  ///< `max_memory_allocated`
    Bytes reservedBytes = 0;   ///< `max_memory_reserved`, which includes cache that would go back if memory ran short.
    int fullestRun = 0;
    Overhead atFullest;
    std::vector<Overhead> overheads;  ///< By run.
    /// Of a pipeline, without their overheads by run. The figures above are then each the highest of these.
    std::vector<DeviceUse> ranks;

    /// "78.1 GiB = 74.8 GiB tensors + 64.0 MiB workspace + 2.5 GiB allocator waste + 767 MiB runtime"
    std::string sum() const;
};

DeviceUse deviceUseOf(const Step& step, const Evaluation& evaluation);

}  // namespace tidemark
