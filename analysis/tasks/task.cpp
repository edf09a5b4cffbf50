#include "analysis/tasks/task.h"

#include <algorithm>
#include <ranges>

namespace tidemark {
namespace {

TaskKind taskKindOf(const Kernel& kernel, Run run) {
    if (run.repeat) return TaskKind::Recomputed;
    if (kernel.phase == Phase::Forward) return TaskKind::Forward;
    return kernel.phase == Phase::Backward ? TaskKind::Backward : TaskKind::Update;
}

}  // namespace

std::string_view labelOf(TaskKind kind) {
    static constexpr std::array<std::string_view, taskKinds.size()> labels{"forward", "recomputed",    "backward",
                                                                           "update",  "communication", "offload"};
    return labels[static_cast<std::size_t>(kind)];
}

std::string_view labelOf(LaneKind lane) {
    static constexpr std::array<std::string_view, laneKinds.size()> labels{"host", "compute", "copy", "link", "peer"};
    return labels[static_cast<std::size_t>(lane)];
}

std::string Task::label(const Graph& graph) const {
    const std::string& path = graph.calls[call].path;
    return (path.empty() ? path : path + ": ") + std::string(name);
}

int taskOfRun(const Schedule& schedule, int run) {
    const auto later = std::ranges::upper_bound(schedule.sideRuns, run, {}, &SideRun::at);
    return run + static_cast<int>(later - schedule.sideRuns.begin());
}

Task taskAt(const Uses& uses, int task) {
    const Schedule& schedule = uses.schedule;
    const auto sides = std::views::iota(0, static_cast<int>(schedule.sideRuns.size()));
    const auto next =
        std::ranges::partition_point(sides, [&](int side) { return taskOfSideRun(schedule, side) < task; });
    const int sidesBefore = static_cast<int>(next - sides.begin());
    if (next != sides.end() && taskOfSideRun(schedule, sidesBefore) == task) {
        const SideRun& side = schedule.sideRuns[sidesBefore];
        const TaskKind kind = side.lane == LaneKind::Copy ? TaskKind::HostCopy : TaskKind::Communication;
        return {side.name, kind, side.lane, Bound::Stated, {}, side.call, side.seconds};
    }
    const Run run = schedule.runs[task - sidesBefore];
    const Kernel& kernel = uses.step.kernels[run.kernel];
    return {.name = kernel.name,
            .kind = taskKindOf(kernel, run),
            .bound = kernel.bound,
            .op = kernel.op,
            .call = uses.step.callOf(run.kernel),
            .seconds = kernel.seconds};
}

}  // namespace tidemark
