// What a device cannot give to tensors. It holds under any plan, so that one budget serves the whole frontier.
#include <algorithm>

#include "analysis/buffers/pool.h"
#include "analysis/checkpoint/budget.h"
#include "analysis/checkpoint/quick_plans.h"
#include "analysis/ops/layout.h"

namespace tidemark {
namespace {

/// The most scratch that any one kernel takes, and what the libraries keep.
Bytes workspaceOf(const Step& step) {
    constexpr Bytes cublasBytesPerThread = Bytes{32} << 20;
    const bool cuda = step.setup.device.backend == Backend::Cuda;
    Bytes scratch = 0;
    bool multiplies = false;
    for (const Kernel& kernel : step.kernels) {
        multiplies |= kernel.family == "matmul";
        // Convolution libraries reorder a kernel's operands into scratch copies.
        if (kernel.name.starts_with("convolution")) scratch = std::max(scratch, kernel.bytesMoved);
        // Fused attention adds up the queries' gradient in float32.
        if (cuda && kernel.family == "attention" && kernel.phase == Phase::Backward && !kernel.outputs.empty())
            scratch = std::max(scratch, 4 * elementsOf(step.storages[kernel.outputs.front()].shape));
    }
    const int threads = step.backward.empty() ? 1 : 2;
    return scratch + (cuda && multiplies ? threads * cublasBytesPerThread : 0);
}

Bytes reservedBeyondPeak(const Step& step, const Evaluation& evaluation, Bytes limit) {
    return simulatePool(step, evaluation.schedule, PoolKind::Caching, limit).reservedBytes - evaluation.peakBytes;
}

/// What CUDA's caching allocator holds in blocks that it has split and so cannot give back, with `pool` bytes for it.
Bytes reserveOf(const Step& step, Bytes pool) {
    const Evaluation plain = evaluate(step, BoundPlan());
    Bytes reserve = 0;
    if (plain.peakBytes <= pool) {
        const Bytes unpressed = reservedBeyondPeak(step, plain, unlimitedBytes);
        if (plain.peakBytes + unpressed <= pool) return unpressed;
        reserve = reservedBeyondPeak(step, plain, plain.peakBytes);
    }
    // Another plan splits other blocks. A small tensor can pin a whole segment, so allow for the largest.
    for (const Storage& storage : step.storages) {
        if (storage.creator >= 0) reserve = std::max(reserve, storage.bytes);
    }
    const Evaluation planned = evaluate(step, quickPlanWithin(step, findStages(step), pool - reserve));
    return std::max(reserve, reservedBeyondPeak(step, planned, planned.peakBytes));
}

}  // namespace

Headroom headroomOf(const Step& step) {
    const Device& device = step.setup.device;
    Headroom room{.capacity = device.capacity, .runtime = device.runtimeBytes, .workspace = workspaceOf(step)};
    if (device.backend == Backend::Cuda) room.reserve = reserveOf(step, room.usable());
    return room;
}

}  // namespace tidemark
