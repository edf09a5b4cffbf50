#include <fmt/format.h>

#include "analysis/checkpoint/rules.h"
#include "analysis/simulation/pace.h"
#include "analysis/step/compilation.h"
#include "src/cli/commands.h"
#include "src/cli/pipeline_summary.h"
#include "src/cli/snapshot_report.h"
#include "src/cli/summary.h"
#include "src/io/devices.h"
#include "src/io/json.h"
#include "src/io/snapshot/snapshot_file.h"

namespace tidemark {
namespace {

OrderedJson tensorsJson(const Step& step) {
    Json tensors = Json::object();  // The ordered kind would take quadratic time to fill.
    for (const TensorId id : step.graph->tensors.ids()) {
        tensors[step.graph->tensors[id].name] = {{"dtype", nameOf(step.dtypes[id])}, {"shape", step.shapes[id]}};
    }
    OrderedJson ordered = OrderedJson::object();
    for (const auto& item : tensors.items())
        ordered.get_ref<OrderedJson::object_t&>().emplace_back(item.key(), item.value());
    return ordered;
}

/// The forward kernels that a plan can name.
OrderedJson kernelsJson(const Step& step) {
    BoundPlan all;
    for (int kernel = step.forward.begin; kernel < step.forward.end; ++kernel) {
        if (step.isForward(kernel) && !step.kernels[kernel].outputs.empty()) all.dropped.push_back(kernel);
    }
    const Plan names = namePlan(step, all);
    OrderedJson list = OrderedJson::array();
    for (std::size_t i = 0; i < all.dropped.size(); ++i) {
        const int kernel = all.dropped[i];
        const KernelRef& name = names.drop[i];
        Bytes bytes = 0;
        for (const StorageId output : step.kernels[kernel].outputs) bytes += step.storages[output].bytes;
        list.push_back({{"module", name.in.module},
                        {"call", name.in.call.value_or(0)},
                        {"op", name.op},
                        {"index", name.index},
                        {"bytes", bytes},
                        {"can_drop", whyNotDrop(step, kernel).empty()},
                        {"can_keep", whyNotKeep(step, kernel).empty()},
                        {"can_offload", whyNotOffload(step, kernel).empty()}});
    }
    return list;
}

OrderedJson timelineJson(const Step& step, const Evaluation& evaluation, const std::optional<MeasuredRun>& measured) {
    OrderedJson list = OrderedJson::array();
    for (int index = 0; index < std::ssize(evaluation.schedule.runs); ++index) {
        const Run run = evaluation.schedule.runs[index];
        const Kernel& kernel = step.kernels[run.kernel];
        list.push_back({{"kernel", kernel.name},
                        {"module", step.graph->calls[step.callOf(run.kernel)].path},
                        {"repeat", run.repeat},
                        {"live_bytes", evaluation.totalAt(index)},
                        {"workspace_bytes", kernel.workspace},
                        {"seconds", kernel.seconds}});
        if (!fusedWith(step, run.kernel).empty()) list.back()["launch"] = launchName(step, run.kernel);
        if (step.pipeline) list.back()["rank"] = run.rank + 1;
        if (measured && index < measured->live.size()) list.back()["measured_bytes"] = measured->live[index];
    }
    return list;
}

void printListings(const Options& options, const OrderedJson& json, bool traced) {
    const auto text = [](const OrderedJson& value) { return printable(value.get<std::string>()); };
    if (options.tensors) {
        fmt::print("\nTensors\n");
        for (const auto& item : json.at("tensors").items()) {
            fmt::print("  {:<40} {:<9} {}\n", printable(item.key()), text(item.value().at("dtype")),
                       formatShape(item.value().at("shape")));
        }
    }
    if (options.kernels) {
        fmt::print("\nForward kernels, as plans name them\n");
        for (const OrderedJson& row : json.at("kernels")) {
            fmt::print("{:>12}  {} {} in '{}'{}\n", formatBytes(row.at("bytes")), text(row.at("op")),
                       row.at("index").dump(), text(row.at("module")),
                       row.at("can_drop") == true ? "" : " (cannot be dropped)");
        }
    }
    if (options.timeline) {
        fmt::print("\nTimeline{}\n", traced ? ": measured, then predicted" : "");
        for (const OrderedJson& row : json.at("timeline")) {
            const std::string measured = row.contains("measured_bytes") ? formatBytes(row.at("measured_bytes")) : "";
            if (traced) fmt::print("{:>12} ", measured);
            fmt::print("{:>12} {:>10}  {}{}  {}\n", formatBytes(row.at("live_bytes")), formatSeconds(row.at("seconds")),
                       text(row.at("kernel")), row.at("repeat") == true ? " (again)" : "", text(row.at("module")));
        }
    }
}

int analyzeSnapshot(const Options& options) {
    const bool setsUp = std::ranges::any_of(options.setup, [](const auto& each) { return each.first != "device"; });
    if (setsUp || !options.choices.empty() || options.tensors || options.kernels || options.mustFit ||
        !(options.plan + options.trace + options.snippet + options.tunedDevice + options.snapshot + options.budget)
             .empty())
        refuse("{}: these options are for a model; give that as FILE, and this with --snapshot", options.file);
    const OrderedJson json = snapshotJson(options.file, options, nullptr);
    options.json ? fmt::print("{}\n", jsonText(json)) : printSnapshot(json, options);
    return exitDone;
}

}  // namespace

int runAnalyze(const Options& options) {
    if (snapshot::isPickle(options.file)) return analyzeSnapshot(options);
    if (options.gpu && options.snapshot.empty()) refuse("--gpu chooses among those of a snapshot: give --snapshot");
    const Opened input = openInput(options);
    refuseSlots(options, input);
    writeSnippet(options, input);
    if (!options.tunedDevice.empty())
        writeFile(options.tunedDevice, jsonText(storedDevice(tunedDevice(*input.baseline)), 2) + "\n");
    const Asides asides{input.measured()};
    OrderedJson json = options.json ? summaryJson(input, asides) : OrderedJson::object();
    if (options.tensors) json["tensors"] = tensorsJson(input.step());
    if (options.kernels) json["kernels"] = kernelsJson(input.step());
    if (options.timeline) json["timeline"] = timelineJson(input.step(), input.evaluation, input.measured());
    if (options.timeline && input.step().pipeline) json["pipeline"]["passes"] = passesJson(input);
    if (!options.snapshot.empty()) json["snapshot"] = snapshotJson(options.snapshot, options, &input);
    fmt::print("{}", options.json ? jsonText(json) + "\n" : summaryText(input, asides));
    if (!options.json) printListings(options, json, input.measured().has_value());
    if (!options.json && !options.snapshot.empty()) {
        fmt::print("\n");
        printSnapshot(json.at("snapshot"), options);
    }

    if (input.verdict() == Verdict::CannotRun && (options.mustFit || !options.budget.empty())) {
        std::string why = input.whyNotFit();
        why.pop_back();  // The message gets its own full stop.
        return overLimit(options.file, why);
    }
    if (const Bytes peak = input.evaluation.peakBytes; !options.budget.empty() && !input.fits()) {
        return overLimit(options.file,
                         fmt::format("the peak of {} ({} bytes) is {} over the limit of {}", formatBytes(peak), peak,
                                     formatBytes(peak - input.limit()), formatBytes(input.limit())));
    }
    if (options.mustFit && !input.runsOnDevice()) {
        const Device& device = input.step().setup.device;
        const DeviceUse& use = input.deviceUse();
        return overLimit(options.file, fmt::format("the step is {} over the limit of {} on {}: it needs {}",
                                                   formatBytes(use.neededBytes - device.capacity),
                                                   formatBytes(device.capacity), device.label, use.sum()));
    }
    return exitDone;
}

}  // namespace tidemark
