#include "ui/profile/page.h"

#include "ui/theme/words.h"

namespace tidemark {

Profile::Profile(std::shared_ptr<const Result> shown)
    : result(std::move(shown)),
      uses(step(), result->evaluation.schedule),
      tasks(buildTaskGraph(uses)),
      slack(slackOf(tasks)),
      bottlenecks(bottlenecksOf(uses, slack)) {}

Part Profile::partOfRun(int run) const {
    return run < 0 ? Part() : partOf(uses.kernel(run).op);
}

QStringList Profile::explainRun(int run) const {
    const Kernel& kernel = uses.kernel(run);
    return {literal(uses.label(run)),
            QString("%1, %2, %3-bound")
                .arg(sentenceCase(literal(uses.phaseLabel(run))), secondsText(kernel.seconds),
                     literal(labelOf(kernel.bound))),
            slack.slack[run] > 0 ? "Slack " + secondsText(slack.slack[run]) : "On a critical path"};
}

Part partOf(OpId op) {
    return op ? Part{{op.value, op.value + 1}} : Part{};
}

Part partOf(const Graph& graph, const Bottleneck& row) {
    return row.call ? Part{graph.calls[row.call].ops, row.call} : partOf(row.op);
}

QStringList explainLoad(const std::string& name, const Load& load) {
    return {literal(name),
            QString("%1 in %2, mostly %3-bound")
                .arg(secondsText(load.seconds), countText(load.kernels, "kernel"), literal(labelOf(load.bound()))),
            (load.matrixFlops > 0 ? literal(formatFlops(load.matrixFlops)) + ", " : "") + bytesText(load.bytesMoved) +
                " moved"};
}

InkLegend boundLegend(const Load& load) {
    InkLegend legend;
    for (const Bound bound : boundKinds) {
        const double seconds = load.secondsByBound[static_cast<int>(bound)];
        const QString name = sentenceCase(literal(labelOf(bound))) + (bound == Bound::Stated ? " " : "-bound ");
        if (seconds > 0) legend.emplace_back(name + percentText(seconds / load.seconds), bound);
    }
    return legend;
}

}  // namespace tidemark
