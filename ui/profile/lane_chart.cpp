#include "ui/profile/lane_chart.h"

#include "ui/theme/words.h"

namespace tidemark {
namespace {

constexpr float moduleStrength = 0.36F, slackStrength = 0.5F;

/// A stretch of the compute lane that belongs to one phase, run of layers or module.
struct Nest {
    Part part;
    std::string label;
    TaskKind kind = TaskKind::Forward;
    double start = 0, end = 0, recomputedSeconds = 0;
    bool isWait = false;  ///< Or to none: it is waiting for the host.

    bool continues(const Nest& other) const { return part == other.part && kind == other.kind; }
};

class LaneChart {
public:
    explicit LaneChart(const Profile& profile)
        : profile_(profile), result_(*profile.result), model_(*result_.model), evaluation_(result_.evaluation) {
        chart.width = evaluation_.microBatchSeconds;
        chart.tallestLane = 40;
        findLayers();
        addModules();
        addLanes();
        chooseCloseUp();
        addHostWaits();
        chart.top = static_cast<double>(chart.laneNames.size());
    }

    Blocks chart;
    std::vector<Nest> nests;  ///< Their items follow those of the tasks.

private:
    /// For each stage, the nests that all its kernels share: its run of layers, if it is in one, and itself.
    void findLayers() {
        const Stages& stages = model_.stages;
        stageOfOp_ = Table<OpId, int>(profile_.graph().ops.size(), -1);
        for (int first = 0, end = 0; first < std::ssize(stages); first = end) {
            for (end = first + 1; end < std::ssize(stages) && stages[first].isBlock && stages[end].isBlock;) ++end;
            for (int stage = first; stage < end; ++stage) {
                std::vector<Nest>& shared = nestsOfStage_.emplace_back();
                if (end - first > 1)
                    shared.push_back(
                        {model_.partOf({first, end}), spanLabel(stages[first].label, stages[end - 1].label)});
                shared.push_back({model_.partOf({stage, stage + 1}), stages[stage].label});
                isWhole_.push_back(result_.recomputesWhole(stages[stage].kernels));
                const Range ops = shared.back().part.ops;
                for (OpId op{ops.begin}; op.value < ops.end; ++op.value) stageOfOp_[op] = stage;
            }
        }
    }

    /// Outermost first. Of the modules within a stage, the outermost and the innermost say enough.
    std::vector<Nest> nestsOf(const Task& task, TaskKind phase) const {
        std::vector<Nest> stack{{{}, sentenceCase(literal(labelOf(phase))).toStdString(), phase}};
        const int stage = task.op ? stageOfOp_[task.op] : -1;
        if (stage < 0) return stack;
        for (const Nest& shared : nestsOfStage_[stage]) stack.emplace_back(shared).kind = phase;
        if (isWhole_[stage] || stack.size() == 2) stack.back().kind = task.kind;

        const Graph& graph = profile_.graph();
        const Part around = stack.back().part;
        const auto isInside = [&](CallId call) {
            return call != Graph::root && call != around.call && around.ops.contains(graph.calls[call].ops) &&
                   graph.calls[call].ops != around.ops;
        };
        const auto push = [&](CallId call) {
            stack.push_back({{graph.calls[call].ops, call}, shortPath(graph.calls[call].path), task.kind});
        };
        if (!isInside(task.call)) return stack;
        CallId outermost = task.call;
        while (isInside(graph.calls[outermost].parent)) outermost = graph.calls[outermost].parent;
        push(outermost);
        if (outermost != task.call) push(task.call);
        return stack;
    }

    void addModules() {
        std::vector<int> open;  // Of `nests`, by depth.
        int rows = 1;
        for (int run = 0; run < profile_.uses.runs(); ++run) {
            const Task task = taskAt(profile_.uses, taskOfRun(evaluation_.schedule, run));
            constexpr std::array kindOfPhase{TaskKind::Forward, TaskKind::Backward, TaskKind::Update};
            const auto stack = nestsOf(task, kindOfPhase[static_cast<int>(evaluation_.phaseAt(run).phase)]);
            std::size_t depth = 0;
            while (depth < open.size() && depth < stack.size() && stack[depth].continues(nests[open[depth]])) ++depth;
            // A kernel of no stage, such as a sum of gradients, does not end the layer that it runs in.
            if (stack.size() > 1 || depth == 0) open.resize(depth);
            for (; depth < stack.size(); ++depth) {
                open.push_back(static_cast<int>(nests.size()));
                nests.emplace_back(stack[depth]).start = evaluation_.startSeconds[run];
                const auto row = static_cast<double>(depth);
                chart.blocks.push_back({nests.back().start, 0, row, row + 1, stack[depth].kind, stack[depth].part,
                                        profile_.tasks.size() + open.back(), 0, moduleStrength});
            }
            rows = std::max(rows, static_cast<int>(open.size()));
            for (const int nest : open) {
                chart.blocks[nest].right = nests[nest].end = evaluation_.endSeconds[run];
                if (task.kind == TaskKind::Recomputed) nests[nest].recomputedSeconds += task.seconds;
            }
        }
        chart.groupNames[0] = "Modules";
        chart.laneNames.resize(rows);
    }

    void addLanes() {
        const Schedule& schedule = evaluation_.schedule;
        std::vector<LaneTimes::Interval> times(profile_.tasks.size());
        for (int run = 0; run < profile_.uses.runs(); ++run)
            times[taskOfRun(schedule, run)] = {evaluation_.startSeconds[run], evaluation_.endSeconds[run]};
        for (int side = 0; side < std::ssize(schedule.sideRuns); ++side)
            times[taskOfSideRun(schedule, side)] = evaluation_.sideRunTimes[side];
        std::vector<char> onChain(times.size(), 0);
        for (const int task : profile_.slack.path) onChain[task] = 1;

        std::map<std::pair<LaneKind, bool>, std::vector<Blocks::Block>> rows;
        std::array<bool, taskKinds.size()> seen{};
        for (int index = 0; index < std::ssize(times); ++index) {
            const Task task = taskAt(profile_.uses, index);
            const auto [start, end] = times[index];
            if (end <= start) continue;
            seen[static_cast<int>(task.kind)] = true;
            rows[{task.lane, onChain[index] == 0}].push_back({start, end, 0, 1, task.kind, partOf(task.op), index,
                                                              end + profile_.slack.slack[index],
                                                              onChain[index] != 0 ? 1 : slackStrength});
        }
        std::optional<LaneKind> last;
        for (const auto& [row, blocks] : rows) {
            const auto top = static_cast<int>(chart.laneNames.size());
            if (std::exchange(last, row.first) != row.first)
                chart.groupNames[top] = sentenceCase(literal(labelOf(row.first)));
            chart.laneNames << (row.second ? "with slack" : "critical");
            for (const Blocks::Block& block : blocks) {
                chart.blocks.emplace_back(block).low = top;
                chart.blocks.back().high = top + 1;
            }
        }
        for (const TaskKind kind : taskKinds)
            if (seen[static_cast<int>(kind)]) chart.legend.emplace_back(sentenceCase(literal(labelOf(kind))), kind);
    }

    /// Launches are no tasks. What shows of them is each wait that no side run explains.
    void addHostWaits() {
        if (evaluation_.lanes[LaneKind::Host].exposedSeconds <= 0) return;
        std::vector<double> ready{0};
        ready.insert(ready.end(), evaluation_.endSeconds.begin(), evaluation_.endSeconds.end());
        for (std::size_t i = 0; i < evaluation_.sideRunTimes.size(); ++i) {
            const SideRun& side = evaluation_.schedule.sideRuns[i];
            if (const int run = side.lane == LaneKind::Compute ? side.at : side.before; run >= 0)
                ready[run] = std::max(ready[run], evaluation_.sideRunTimes[i].end);
        }
        const auto row = static_cast<int>(chart.laneNames.size());
        chart.groupNames[row] = "Host";
        chart.laneNames << "waited for";
        chart.legend.emplace_back("Waiting for Python", Bound::Launch);
        for (int run = 0; run < profile_.uses.runs(); ++run) {
            const double start = evaluation_.startSeconds[run];
            if (start - ready[run] <= tickSeconds) continue;
            chart.blocks.push_back({ready[run],
                                    start,
                                    1.0 * row,
                                    row + 1.0,
                                    Bound::Launch,
                                    {},
                                    profile_.tasks.size() + static_cast<int>(nests.size())});
            nests.push_back({.label = "wait", .start = ready[run], .end = start, .isWait = true});
        }
    }

    /// Around the layer that recomputes most, or else takes longest.
    void chooseCloseUp() {
        const Nest* best = nullptr;
        const auto rank = [](const Nest& nest) { return std::pair(nest.recomputedSeconds, nest.end - nest.start); };
        for (std::size_t i = 0; i < nests.size(); ++i)
            if (chart.blocks[i].low == 2 && (!best || rank(nests[i]) >= rank(*best))) best = &nests[i];
        if (!best) return;
        double end = best->end;
        const auto isItsBackward = [&](const Nest& nest) { return nest.part == best->part && nest.start >= best->end; };
        if (const auto next = std::ranges::find_if(nests, isItsBackward);
            best->kind == TaskKind::Recomputed && next != nests.end())
            end = next->end;
        const double length = (end - best->start) / chart.width;
        chart.closeUp.show(best->start / chart.width - 0.05 * length, 1.1 * length);
    }

    const Profile& profile_;
    const Result& result_;
    const Model& model_;
    const Evaluation& evaluation_;
    Table<OpId, int> stageOfOp_;
    std::vector<std::vector<Nest>> nestsOfStage_;
    std::vector<bool> isWhole_;  ///< By stage: whether it runs again as one piece.
};

QStringList explainNest(const Profile& profile, const Nest& nest) {
    if (nest.isWait)
        return {"Waiting for Python", secondsText(nest.end - nest.start) + " until the next kernel is launched"};
    const bool mixed = nest.kind != TaskKind::Recomputed && nest.recomputedSeconds > 0;
    return {literal(nest.part.call ? profile.result->model->names.shorten(profile.graph().calls[nest.part.call].path)
                                   : nest.label),
            sentenceCase(literal(labelOf(nest.kind))) + ", " + secondsText(nest.end - nest.start) + " from " +
                secondsText(nest.start),
            mixed ? secondsText(nest.recomputedSeconds) + " of it is recomputation" : ""};
}

}  // namespace

Blocks laneChartOf(const std::shared_ptr<const Profile>& profile) {
    LaneChart made(*profile);
    const auto nests = std::make_shared<const std::vector<Nest>>(std::move(made.nests));
    const int tasks = profile->tasks.size();
    made.chart.label = [=](int item) {
        return literal(item < tasks ? taskAt(profile->uses, item).name
                                    : std::string_view((*nests)[item - tasks].label));
    };
    made.chart.aside = [=](int item) {
        if (item >= tasks) return secondsText((*nests)[item - tasks].end - (*nests)[item - tasks].start);
        const double slack = profile->slack.slack[item];
        return slack > 0 ? "slack " + secondsText(slack) : secondsText(profile->tasks.seconds(item));
    };
    made.chart.explain = [=](int item) {
        return item < tasks ? profile->explainTask(item) : explainNest(*profile, (*nests)[item - tasks]);
    };
    return std::move(made.chart);
}

}  // namespace tidemark
