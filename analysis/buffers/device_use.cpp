#include "analysis/buffers/device_use.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/buffers/pool.h"
#include "analysis/memory/in_flight.h"

namespace tidemark {
namespace {

template <class TensorBytes>
DeviceUse useOfSchedule(const Step& step, const Schedule& schedule, TensorBytes tensorsAt) {
    const Device& device = step.setup.device;
    // The CPU's allocator caches nothing.
    const bool caches = device.backend == Backend::Cuda;
    const PoolReport pool =
        caches ? simulatePool(step, schedule, poolKindOf(step.setup), device.poolBytes()) : PoolReport();
    DeviceUse use{.allocatedBytes = pool.allocatedBytes, .reservedBytes = pool.reservedBytes};
    use.overheads.reserve(schedule.runs.size());
    for (int run = 0; run < std::ssize(schedule.runs); ++run) {
        const Bytes workspace = step.kernels[schedule.runs[run].kernel].workspace + pool.libraryBytes;
        const Bytes asked = tensorsAt(run) + workspace;
        const Bytes held = caches ? pool.held[run] : asked;
        use.overheads.push_back({workspace, held - asked, device.runtimeBytes});
        if (held + device.runtimeBytes <= use.neededBytes) continue;
        use.neededBytes = held + device.runtimeBytes;
        use.fullestRun = run;
        use.atFullest = use.overheads.back();
    }
    if (!caches) use.allocatedBytes = use.reservedBytes = use.neededBytes - use.atFullest.runtime;
    return use;
}

DeviceUse useOfPipeline(const Step& step, const Evaluation& evaluation) {
    const std::vector<Run>& runs = evaluation.schedule.runs;
    std::vector<std::vector<int>> runsOf(step.setup.pipelineParallel);
    for (int run = 0; run < std::ssize(runs); ++run) runsOf[runs[run].rank].push_back(run);
    DeviceUse all{.overheads = std::vector<Overhead>(runs.size())};
    for (const Schedule& schedule : schedulesOfRanks(step, evaluation.schedule)) {
        const std::vector<int>& own = runsOf[all.ranks.size()];
        DeviceUse use = useOfSchedule(step, schedule, [&](int run) { return evaluation.totalAt(own[run]); });
        for (std::size_t run = 0; run < own.size(); ++run) all.overheads[own[run]] = use.overheads[run];
        use.overheads = {};
        use.fullestRun = own[use.fullestRun];
        all.allocatedBytes = std::max(all.allocatedBytes, use.allocatedBytes);
        all.reservedBytes = std::max(all.reservedBytes, use.reservedBytes);
        if (use.neededBytes > all.neededBytes)
            std::tie(all.neededBytes, all.fullestRun, all.atFullest) =
                std::tie(use.neededBytes, use.fullestRun, use.atFullest);
        all.ranks.push_back(std::move(use));
    }
    return all;
}

}  // namespace

std::string DeviceUse::sum() const {
    std::string text =
        fmt::format("{} = {} tensors", formatBytes(neededBytes), formatBytes(neededBytes - atFullest.total()));
    for (const auto& [bytes, name] : {std::pair(atFullest.workspace, "workspace"),
                                      {atFullest.waste, "allocator waste"},
                                      {atFullest.runtime, "runtime"}}) {
        if (bytes > 0) text += fmt::format(" + {} {}", formatBytes(bytes), name);
    }
    return text;
}

DeviceUse deviceUseOf(const Step& step, const Evaluation& evaluation) {
    if (step.pipeline) return useOfPipeline(step, evaluation);
    return useOfSchedule(step, evaluation.schedule, [&](int run) { return evaluation.totalAt(run); });
}

}  // namespace tidemark
