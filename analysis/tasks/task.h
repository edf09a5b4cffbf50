#pragma once

#include "analysis/buffers/uses.h"

// A schedule's runs and side runs together are its tasks, numbered in the order of issue.
namespace tidemark {

enum class TaskKind : std::uint8_t { Forward, Recomputed, Backward, Update, Communication, HostCopy };
inline constexpr std::array taskKinds{TaskKind::Forward, TaskKind::Recomputed,    TaskKind::Backward,
                                      TaskKind::Update,  TaskKind::Communication, TaskKind::HostCopy};

std::string_view labelOf(TaskKind kind);  ///< "forward"
std::string_view labelOf(LaneKind lane);  ///< "link"

struct Task {
    std::string_view name;
    TaskKind kind = TaskKind::Forward;
    LaneKind lane = LaneKind::Compute;
    Bound bound = Bound::Stated;
    OpId op;  ///< None for the loss's sum, the update and side runs.
    CallId call;
    double seconds = 0;

    /// "layers.3.mlp.up_proj: mm"
    std::string label(const Graph& graph) const;
};

inline int taskCountOf(const Schedule& schedule) {
    return static_cast<int>(schedule.runs.size() + schedule.sideRuns.size());
}
int taskOfRun(const Schedule& schedule, int run);
inline int taskOfSideRun(const Schedule& schedule, int side) {
    return schedule.sideRuns[side].at + side;
}

Task taskAt(const Uses& uses, int task);
inline std::string taskLabel(const Uses& uses, int task) {
    return taskAt(uses, task).label(*uses.step.graph);
}

}  // namespace tidemark
