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

Part Profile::partOfTask(int task) const {
    return partOf(taskAt(uses, task).op);
}

QStringList Profile::explainTask(int task) const {
    const Task work = taskAt(uses, task);
    const QString cause = work.kind == TaskKind::Communication || work.kind == TaskKind::HostCopy
                              ? "on the " + literal(labelOf(work.lane)) + " lane"
                              : literal(labelOf(work.bound)) + "-bound";
    return {literal(result->model->names.shorten(work.label(graph()))),
            QString("%1, %2, %3").arg(sentenceCase(literal(labelOf(work.kind))), secondsText(work.seconds), cause),
            slack.slack[task] > 0 ? "Slack " + secondsText(slack.slack[task]) : "On a critical path"};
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
