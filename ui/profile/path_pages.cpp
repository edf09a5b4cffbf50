// The critical path: as a timeline of the plan's schedule, and as a ranking.
#include <QRegularExpression>
#include <map>

#include "ui/profile/lane_chart.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

Page pathPageWith(const Profile& profile, decltype(Page::body) body) {
    const double whole = profile.result->evaluation.microBatchSeconds;
    const bool accumulates = microBatchesOf(profile.step().setup) > 1;
    return {secondsText(profile.slack.span),
            QString("in the longest chain, of %1: %2 of %3")
                .arg(countText(std::ssize(profile.slack.path), "kernel"), percentText(profile.slack.span / whole),
                     profile.step().pipeline ? "one micro-batch through all stages, and the updates"
                     : accumulates           ? "the last micro-batch and the update"
                                             : "the step"),
            {},
            std::move(body)};
}

/// The same operator of alike layers.
struct PathShare {
    QString label;  ///< "layers.*.mlp.up_proj"
    OpId first;     ///< None for the loss, the update and communication.
    int count = 0;  ///< Of operators, or else of kernels.
    double seconds = 0;
    std::array<double, taskKinds.size()> secondsByKind{};
};

using PathShares = std::map<std::pair<QString, std::string_view>, PathShare>;

PathShares sharesOfPath(const Profile& profile) {
    static const QRegularExpression layerNumber(R"((?<=[._])\d+(?=\.))");
    const Graph& graph = profile.graph();
    PathShares byRole;
    Table<OpId, PathShare*> shareOfOp(graph.ops.size(), nullptr);
    const auto shareOf = [&](const Task& task) -> PathShare& {
        if (task.op && shareOfOp[task.op]) return *shareOfOp[task.op];
        const bool ofLoss = task.kind == TaskKind::Forward || task.kind == TaskKind::Backward;
        const QString aside = '(' + (ofLoss ? "loss" : literal(labelOf(task.kind))) + ')';
        const QString module = task.op ? literal(graph.calls[task.call].path) : aside;
        const QString role = QString(module + '.').replace(layerNumber, "*").chopped(1);
        PathShare& share = byRole[{role, task.op ? std::string_view(graph.ops[task.op].type) : task.name}];
        share.label = share.count == 0 || share.label == module ? module : role;
        if (share.count++ == 0) share.first = task.op;
        if (task.op) shareOfOp[task.op] = &share;
        return share;
    };
    for (const int index : profile.slack.path) {
        const Task task = taskAt(profile.uses, index);
        if (task.seconds <= 0) continue;
        PathShare& share = shareOf(task);
        share.seconds += task.seconds;
        share.secondsByKind[static_cast<std::size_t>(task.kind)] += task.seconds;
    }
    return byRole;
}

}  // namespace

Sheet slowestOnPath(const Profile& profile) {
    using enum Sheet::Unit;
    constexpr int timeColumn = 6;
    Sheet sheet{{{"Module", Path},
                 {"Operator"},
                 {"Count", Count},
                 {"Forward", Seconds},
                 {"Recomputed", Seconds},
                 {"Backward", Seconds},
                 {"Time", Seconds},
                 {"Share", Share, true}}};
    for (const auto& [role, share] : sharesOfPath(profile)) {
        const auto secondsOf = [&by = share.secondsByKind](TaskKind kind) { return by[static_cast<int>(kind)]; };
        sheet.lines.push_back({{share.label.toStdString(), std::string(role.second), 1.0 * share.count,
                                secondsOf(TaskKind::Forward), secondsOf(TaskKind::Recomputed),
                                secondsOf(TaskKind::Backward), share.seconds, share.seconds / profile.slack.span},
                               partOf(share.first)});
    }
    std::ranges::stable_sort(sheet.lines, std::greater(),
                             [](const Sheet::Line& line) { return std::get<double>(line.cells[timeColumn]); });
    return sheet;
}

const std::vector<PageKind>& pathPages() {
    using Request = const PageRequest&;
    static const std::vector<PageKind> pages{
        {"critical-path", [](Request r) { return pathPageWith(*r.profile, laneChartOf(r.profile)); }},
        {"slowest-on-the-path", [](Request r) { return pathPageWith(*r.profile, slowestOnPath(*r.profile)); }},
    };
    return pages;
}

}  // namespace tidemark
