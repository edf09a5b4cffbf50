#include <QLocale>

#include "analysis/tasks/concurrency.h"
#include "analysis/tasks/loops.h"
#include "analysis/tasks/pipeline.h"
#include "src/io/worker_trace.h"
#include "ui/profile/page.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

QString timesText(double ratio) {
    return QString::number(ratio, 'f', 2) + " ×";
}

Page ganttPage(const PageRequest& request, Scheduler scheduler) {
    const auto profile = request.profile;
    const auto schedule =
        std::make_shared<const WorkerSchedule>(scheduleWorkers(profile->tasks, request.workers, scheduler));
    Blocks chart{.width = schedule->makespan,
                 .top = 1.0 * request.workers,
                 .tallestLane = 48,
                 .legend = boundLegend(profile->bottlenecks.total)};
    for (const WorkerLane& lane : schedule->lanes)
        chart.laneNames << percentText(lane.busySeconds / schedule->makespan) + " busy";
    for (int task = 0; task < profile->tasks.size(); ++task) {
        const Placement& placed = schedule->placements[task];
        chart.blocks.push_back({placed.start, placed.end, 1.0 * placed.worker, placed.worker + 1.0,
                                taskAt(profile->uses, task).bound, profile->partOfTask(task), task});
    }
    chart.label = [profile](int task) { return literal(taskAt(profile->uses, task).name); };
    chart.explain = [profile, schedule](int task) {
        const Placement& placed = schedule->placements[task];
        return profile->explainTask(task)
               << QString(placed.stolen ? "Stolen by worker %1" : "Worker %1").arg(placed.worker);
    };
    QStringList facts{
        secondsText(schedule->idleSeconds) + " idle", bytesText(schedule->crossingBytes) + " crosses workers",
        QString("peak %1, against %2 on one")
            .arg(bytesText(parallelPeak(profile->uses, *schedule)), bytesText(profile->result->evaluation.peakBytes))};
    if (scheduler == Scheduler::WorkStealing) facts.prepend(countText(schedule->steals, "steal"));
    return {secondsText(schedule->makespan), timesText(schedule->speedUp) + " as fast as one", facts.join(" · "),
            std::move(chart), Attachment{"Export trace", "trace.json", "Chrome trace (*.json)", [profile, schedule] {
                                             return workerTraceText(profile->uses, profile->tasks, *schedule);
                                         }}};
}

Page speedUpPage(const PageRequest& request) {
    using enum Sheet::Unit;
    const Profile& profile = *request.profile;
    Sheet sheet{
        {{"Workers", Count}, {"List schedule", Ratio, true}, {"Work stealing", Ratio, true}, {"Efficiency", Share}}};
    for (const ScalingPoint& point : scalingUpTo(profile.tasks, request.workers))
        sheet.lines.push_back(
            {{1.0 * point.workers, point.listSpeedUp, point.stealingSpeedUp, point.listSpeedUp / point.workers}});
    return {timesText(profile.tasks.work() / profile.slack.span), "at most, on any number of workers",
            QString("%1 of work over a critical path of %2. Moving data takes no time here.")
                .arg(secondsText(profile.tasks.work()), secondsText(profile.slack.span)),
            std::move(sheet)};
}

Page levelsPage(const PageRequest& request) {
    const auto profile = request.profile;
    const auto shape = std::make_shared<const Concurrency>(concurrencyOf(profile->tasks));
    // The first level holds everything that waits for nothing, and would flatten all the others.
    double tallest = 4;
    for (const Level& level : std::span(shape->levels).subspan(1))
        tallest = std::max(tallest, 1.0 + level.tasks.size());
    Blocks chart{.across = Scale::Count, .up = Scale::Count, .width = 1.0 * shape->levels.size(), .top = tallest};
    chart.legend = {{"Independent kernels at each level", Ink::Neutral}, {"Synchronisation point", Ink::Critical}};
    for (const Level& level : shape->levels) {
        double height = 0;
        for (const int task : level.tasks) {
            const double depth = shape->levelOf[task];
            const Ink ink = std::ranges::binary_search(shape->barriers, task) ? Ink::Critical : Ink::Neutral;
            chart.blocks.push_back({depth, depth + 1, height, height + 1, ink, profile->partOfTask(task), task});
            if (++height == tallest) break;
        }
    }
    chart.explain = [profile, shape](int task) {
        const int level = shape->levelOf[task];
        return profile->explainTask(task) << QString("Level %1, with %2")
                                                 .arg(level)
                                                 .arg(countText(std::ssize(shape->levels[level].tasks), "kernel"));
    };
    return {countText(std::ssize(shape->levels), "level"),
            "the widest with " + countText(shape->maximumWidth(), "kernel") +
                (shape->maximumWidth() > tallest ? ", drawn cut short" : ""),
            QStringList{timesText(profile->tasks.work() / profile->slack.span) + " parallel on average",
                        percentText(shape->levelBalance) + " balanced",
                        countText(std::ssize(shape->barriers), "synchronisation point"),
                        countText(shape->components, "component")}
                .join(" · "),
            std::move(chart)};
}

Page dependenciesPage(const PageRequest& request) {
    using enum Sheet::Unit;
    const Profile& profile = *request.profile;
    Sheet sheet{{{"Kernel", Path}, {"Phase"}, {"Waits for", Path}, {"Kind"}, {"Carries", Bytes, true}},
                {},
                "No kernel waits for another."};
    for (const Dependency& edge : profile.tasks.dependencies()) {
        sheet.lines.push_back(
            {{taskLabel(profile.uses, edge.to), std::string(labelOf(taskAt(profile.uses, edge.to).kind)),
              taskLabel(profile.uses, edge.from), std::string(labelOf(edge.kind)), 1.0 * edge.bytes},
             profile.partOfTask(edge.to)});
    }
    const auto [data, order, control] = concurrencyOf(profile.tasks).dependencies;
    return {QLocale(QLocale::English).toString(data.count),
            QString("data dependencies carry %1").arg(bytesText(data.bytes)),
            QString("Besides them, %1 keep in-place writes in order and %2 are control dependencies.")
                .arg(order.count)
                .arg(control.count),
            std::move(sheet)};
}

Page loopsPage(const PageRequest& request) {
    using enum Sheet::Unit;
    const Graph& graph = request.profile->graph();
    Sheet sheet{
        {{"Body"}, {"Trips", Count}, {"Places", Count}, {"Time", Seconds, true}, {"Carries", Bytes}, {"Its trips"}},
        {},
        "Nothing repeats."};
    int independent = 0;
    for (const Loop& loop : findLoops(request.profile->step())) {
        const std::string within = shortPath(graph.calls[loop.within].path);
        sheet.lines.push_back({{loop.body + (within.empty() ? "" : " in " + within), 1.0 * loop.trips,
                                1.0 * loop.occurrences, loop.seconds * loop.occurrences, 1.0 * loop.carriedBytes,
                                loop.independent ? "could be batched" : "depend on each other"},
                               {loop.ops}});
        independent += loop.independent ? 1 : 0;
    }
    const QString figure = countText(std::ssize(sheet.lines), "loop");
    return {figure, QString("or repeated blocks; %1 could be batched").arg(independent), {}, std::move(sheet)};
}

Page pipelinePage(const PageRequest& request) {
    using enum Sheet::Unit;
    const Profile& profile = *request.profile;
    const Pipeline pipeline = splitPipeline(profile.uses, request.workers);
    Sheet sheet{{{"Stage ends with", Path}, {"Time", Seconds, true}, {"Weights", Bytes}, {"Sends", Bytes}},
                {},
                "No operator takes any time."};
    for (const PipelineStage& stage : pipeline.stages) {
        sheet.lines.push_back({{labelOf(profile.graph(), OpId{stage.ops.end - 1}), stage.seconds,
                                1.0 * stage.weightBytes, 1.0 * stage.sentBytes},
                               {stage.ops}});
    }
    return {secondsText(pipeline.slowestSeconds),
            "in the slowest stage; " + percentText(pipeline.balance) + " balanced",
            {},
            std::move(sheet)};
}

}  // namespace

const std::vector<PageKind>& schedulePages() {
    static const std::vector<PageKind> pages{
        {"list-schedule", [](const PageRequest& r) { return ganttPage(r, Scheduler::List); }, true},
        {"work-stealing", [](const PageRequest& r) { return ganttPage(r, Scheduler::WorkStealing); }, true},
        {"speed-up", speedUpPage, true},
        {"pipeline", pipelinePage, true},
        {"levels", levelsPage},
        {"dependencies", dependenciesPage},
        {"loops", loopsPage},
    };
    return pages;
}

}  // namespace tidemark
