#include "analysis/tasks/pipeline.h"
#include "analysis/timing/bottlenecks.h"
#include "src/cli/commands.h"
#include "src/cli/report.h"
#include "src/io/json.h"
#include "src/io/worker_trace.h"

namespace tidemark {
namespace {

OrderedJson schedulerJson(const Uses& uses, const WorkerSchedule& schedule, Scheduler scheduler) {
    OrderedJson lanes = OrderedJson::array();
    for (const WorkerLane& lane : schedule.lanes) {
        lanes.push_back({{"worker", lanes.size()},
                         {"tasks", lane.tasks},
                         {"steals", lane.steals},
                         {"busy_seconds", lane.busySeconds},
                         {"idle_seconds", std::max(0.0, schedule.makespan - lane.busySeconds)}});
    }
    return {{"name", labelOf(scheduler)},
            {"makespan_seconds", schedule.makespan},
            {"speed_up", schedule.speedUp},
            {"idle_seconds", schedule.idleSeconds},
            {"balance_share", schedule.balance},
            {"steals", schedule.steals},
            {"crossing_bytes", schedule.crossingBytes},
            {"peak_bytes", parallelPeak(uses, schedule)},
            {"lanes", std::move(lanes)}};
}

OrderedJson operatorSplitJson(const Uses& uses, int stages) {
    const Graph& graph = *uses.step.graph;
    const double link = uses.step.setup.device.linkBytesPerSecond;
    const Pipeline pipeline = splitPipeline(uses, stages);
    OrderedJson rows = OrderedJson::array();
    for (const PipelineStage& stage : pipeline.stages) {
        const OpId last{stage.ops.end - 1};
        rows.push_back(
            {{"stage", rows.size()},
             {"first_op", graph.ops[OpId{stage.ops.begin}].name},
             {"last_op", graph.ops[last].name},
             {"ends_with", labelOf(graph, last)},
             {"seconds", stage.seconds},
             {"weight_bytes", stage.weightBytes},
             {"sent_bytes", stage.sentBytes},
             {"link_seconds", link > 0 ? OrderedJson(static_cast<double>(stage.sentBytes) / link) : nullptr}});
    }
    return {
        {"slowest_seconds", pipeline.slowestSeconds}, {"balance_share", pipeline.balance}, {"stages", std::move(rows)}};
}

OrderedJson tasksJson(const Uses& uses, const TaskGraph& tasks, const WorkerSchedule& schedule) {
    const std::vector<double> priorities = secondsToOutput(tasks);
    OrderedJson rows = OrderedJson::array();
    for (int task = 0; task < tasks.size(); ++task) {
        std::vector<int> after;
        for (const Dependency& edge : tasks.before(task)) after.push_back(edge.from);
        const Placement& placed = schedule.placements[task];
        rows.push_back({{"id", task},
                        {"worker", placed.worker},
                        {"start", placed.start},
                        {"end", placed.end},
                        {"after", after},
                        {"name", taskLabel(uses, task)},
                        {"phase", labelOf(taskAt(uses, task).kind)},
                        {"priority_seconds", priorities[task]},
                        {"stolen", placed.stolen}});
    }
    return rows;
}

void printSchedule(const OrderedJson& json, int chosen) {
    const OrderedJson& scheduler = json["schedulers"][chosen];
    printFact("Makespan", fmt::format("{} on {} workers, {} times as fast as one", shown(json, "makespan_seconds"),
                                      shown(json, "workers"), shown(scheduler, "speed_up")));
    printFact("Lower bound", fmt::format("{}: {} of work, with a critical path of {}", shown(json, "least_seconds"),
                                         shown(json, "work_seconds"), shown(json, "critical_path_seconds")));
    printFact("Peak", fmt::format("{} on all workers together, against {} in the step's own order",
                                  shown(scheduler, "peak_bytes"), shown(json, "serial_peak_bytes")));
    printTable("Schedulers (moving data takes no time here)", json["schedulers"],
               {{"name", ""},
                {"makespan_seconds", "Makespan"},
                {"idle_seconds", "Idle"},
                {"balance_share", "Balance"},
                {"steals", "Steals"},
                {"crossing_bytes", "Crossing"},
                {"peak_bytes", "Peak"}});
    printTable(shown(scheduler, "name"), scheduler["lanes"],
               {{"worker", "Worker"},
                {"tasks", "Tasks"},
                {"steals", "Steals"},
                {"busy_seconds", "Busy"},
                {"idle_seconds", "Idle"}});
    printTable("Speed-up", json["scaling"], {{"workers", "Workers"}, {"list", "List"}, {"stealing", "Stealing"}});
    printTable(fmt::format("Pipeline ({} balanced)", shown(json["pipeline"], "balance_share")),
               json["pipeline"]["stages"],
               {{"stage", "Stage"},
                {"seconds", "Time"},
                {"weight_bytes", "Weights"},
                {"sent_bytes", "Sends"},
                {"link_seconds", "On the link"},
                {"ends_with", "Ends with"}});
}

}  // namespace

int runSchedule(const Options& options) {
    const Subject subject(options);
    const Uses& uses = subject.uses;
    const TaskGraph tasks = buildTaskGraph(uses);
    const std::array schedules{scheduleWorkers(tasks, options.workers, Scheduler::List),
                               scheduleWorkers(tasks, options.workers, Scheduler::WorkStealing)};
    const int chosen = options.scheduler == "stealing" ? 1 : 0;
    const double span = slackOf(tasks).span;
    OrderedJson json{{"workers", options.workers},
                     {"makespan_seconds", schedules[chosen].makespan},
                     {"critical_path_seconds", span},
                     {"work_seconds", tasks.work()},
                     {"least_seconds", std::max(span, tasks.work() / options.workers)},
                     {"serial_peak_bytes", subject.evaluation.peakBytes},
                     {"schedulers", OrderedJson::array({schedulerJson(uses, schedules[0], Scheduler::List),
                                                        schedulerJson(uses, schedules[1], Scheduler::WorkStealing)})},
                     {"pipeline", operatorSplitJson(uses, options.stages > 0 ? options.stages : options.workers)}};
    for (const ScalingPoint& point : scalingUpTo(tasks, options.workers))
        json["scaling"].push_back(
            {{"workers", point.workers}, {"list", point.listSpeedUp}, {"stealing", point.stealingSpeedUp}});
    if (!options.output.empty()) writeFile(options.output, workerTraceText(uses, tasks, schedules[chosen]));
    if (options.json) {
        json["tasks"] = tasksJson(uses, tasks, schedules[chosen]);
        fmt::print("{}\n", jsonText(json));
    } else {
        subject.printTitle();
        printSchedule(json, chosen);
    }
    return exitDone;
}

}  // namespace tidemark
