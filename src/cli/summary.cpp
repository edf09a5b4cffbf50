#include "src/cli/summary.h"

#include <fmt/format.h>

#include "analysis/memory/offload.h"
#include "analysis/options/option_table.h"
#include "analysis/simulation/pace.h"
#include "analysis/simulation/story.h"
#include "src/cli/pipeline_summary.h"
#include "src/io/json.h"

namespace tidemark {
namespace {

constexpr std::array<const char*, categoryCount> categoryKeys{"weights",           "optimizer_state", "gradients",
                                                              "saved_activations", "recomputed",      "temporaries"};

std::vector<Lifetime> largestAtPeak(const Evaluation& evaluation) {
    std::vector<Lifetime> alive = evaluation.aliveAt(evaluation.peakRun);
    alive.resize(std::min<std::size_t>(alive.size(), 8));
    return alive;
}

std::string_view phaseAt(const Evaluation& evaluation, int run) {
    return nameOf(evaluation.phaseAt(run).phase);
}

const Kernel& peakKernel(const Simulation& simulation) {
    return simulation.step().kernels[simulation.evaluation.schedule.runs[simulation.evaluation.peakRun].kernel];
}

std::string verdictText(const Simulation& simulation) {
    if (simulation.verdict() == Verdict::CannotRun) return "but the model cannot run at these sizes";
    const std::string& device = simulation.step().setup.device.label;
    const Bytes spare = simulation.limit() - simulation.demand();
    const std::string within = simulation.budgetBytes() ? "the budget of " + formatBytes(simulation.limit()) : device;
    if (spare < 0) return fmt::format("{} too much for {}", formatBytes(-spare), within);
    if (simulation.verdict() == Verdict::Fits)
        return fmt::format("fits {} with {} to spare", within, formatBytes(spare));
    return fmt::format("within {}, but {} too much for {}", within, formatBytes(-simulation.spareBytes()), device);
}

std::vector<std::string> assumptionsOf(const Simulation& simulation) {
    std::vector<std::string> all = simulation.step().assumptions;
    if (const auto& leftOut = simulation.leftOut; !leftOut.empty()) {
        all.push_back(fmt::format("Left out of the project, as it does not apply under this setup: {}{}.",
                                  leftOut.front(),
                                  leftOut.size() > 1 ? fmt::format("; and {} more", leftOut.size() - 1) : ""));
    }
    return all;
}

}  // namespace

OrderedJson categoriesJson(const CategoryBytes& bytes) {
    OrderedJson json;
    for (int band = 0; band < categoryCount; ++band) json[categoryKeys[band]] = bytes[band];
    return json;
}

OrderedJson atPeakJson(const Evaluation& evaluation) {
    return categoriesJson(evaluation.live[evaluation.peakRun]);
}

OrderedJson summaryJson(const Simulation& simulation, const Asides& asides) {
    const Step& step = simulation.step();
    const Evaluation& evaluation = simulation.evaluation;
    const DeviceUse& use = simulation.deviceUse();
    const bool runs = simulation.verdict() != Verdict::CannotRun;
    OrderedJson json{
        {"peak_bytes", evaluation.peakBytes},
        {"peak_phase", phaseAt(evaluation, evaluation.peakRun)},
        {"peak_op", peakKernel(simulation).name},
        {"max_allocated_bytes", use.allocatedBytes},
        {"max_reserved_bytes", use.reservedBytes},
        {"needed_bytes", use.neededBytes},
        {"budget_bytes", simulation.limit()},
        {"fits", runs && simulation.fits()},
        {"fits_device", runs && simulation.runsOnDevice()},
        {"story", storyOf(simulation).sentences()},
        {"parameter_bytes", step.parameterBytes},
        {"model_state_bytes", step.modelStateBytes},
        {"communication",
         {{"bytes", evaluation.sentBytes()},
          {"seconds", evaluation.lanes.communication().seconds},
          {"exposed_seconds", evaluation.lanes.communication().exposedSeconds}}},
        {"offload",
         {{"bytes", offloadedBytes(evaluation.schedule)},
          {"host_bytes", evaluation.hostPeakBytes},
          {"exposed_seconds", evaluation.lanes[LaneKind::Copy].exposedSeconds}}},
        {"matrix_flops",
         {{"forward", evaluation.forwardFlops},
          {"backward", evaluation.backwardFlops},
          {"recomputed", evaluation.recomputedFlops}}},
        {"seconds",
         {{"step", evaluation.stepSeconds},
          {"recomputed", evaluation.recomputedSeconds},
          {"recomputing", evaluation.recomputingSeconds}}},
        {"unmodelled_ops", step.unmodelledOps},
        {"assumptions", assumptionsOf(simulation)},
        {"left_out", whatIsLeftOut(step.setup)},
        {"device",
         {{"name", step.setup.device.name},
          {"capacity_bytes", step.setup.device.capacity},
          {"runtime_bytes", use.atFullest.runtime},
          {"waste_bytes", use.atFullest.waste},
          {"workspace_bytes", use.atFullest.workspace}}},
    };
    const Pace pace = paceOf(simulation);
    json["seconds"]["host_wait"] = pace.hostWaitSeconds;
    for (const auto& [key, value] : {std::pair("samples_per_second", pace.samplesPerSecond),
                                     {"tokens_per_second", pace.tokensPerSecond},
                                     {"mfu", pace.flopsUtilisation},
                                     {"typical_time_error", pace.typicalError}}) {
        if (value) json[key] = *value;
    }
    if (asides.leastStepSeconds > 0) json["seconds"]["least_step"] = asides.leastStepSeconds;
    if (!asides.remark.empty()) json["remark"] = asides.remark;
    json["applicable"] = simulation.applicable;
    if (const auto& measured = asides.measured) {
        json["measured"] = {{"peak_bytes", measured->peakBytes},
                            {"step_seconds", measured->stepSeconds},
                            {"matched_share", measured->matchedShare},
                            {"summary", measured->summary()}};
    }
    if (simulation.applicable)
        json["plan"] = {{"description", simulation.description()}, {"unverified", simulation.unverified()}};
    if (step.pipeline) json["pipeline"] = pipelineJson(simulation);
    json["at_peak"] = atPeakJson(evaluation);
    for (const Lifetime& lifetime : largestAtPeak(evaluation)) {
        json["largest_at_peak"].push_back({{"name", step.label(lifetime.storage)},
                                           {"bytes", lifetime.bytes},
                                           {"category", categoryKeys[static_cast<int>(lifetime.category)]}});
    }
    return json;
}

std::string summaryText(const Simulation& simulation, const Asides& asides) {
    const Step& step = simulation.step();
    const Evaluation& evaluation = simulation.evaluation;
    std::string text = fmt::format("{}: {}\n\n", printable(step.graph->name), printable(describe(step.setup)));
    for (const std::string& sentence : storyOf(simulation).sentences()) text += printable(sentence) + '\n';
    text += '\n';
    const auto row = [&](std::string_view label, const std::string& value) {
        text += fmt::format("{:<12}{}\n", label, printable(value));
    };
    const DeviceUse& use = simulation.deviceUse();
    const std::string verdict = ", " + verdictText(simulation);
    row("Peak", formatBytes(evaluation.peakBytes) + (simulation.budgetBytes() ? verdict : " of tensors"));
    if (!simulation.budgetBytes()) row("Needs", formatBytes(use.neededBytes) + verdict);
    row("Step",
        fmt::format("{}, {}; {} in matrix products", formatSeconds(evaluation.stepSeconds),
                    simulation.baseline->hasMeasuredTimes() ? "from measured kernels" : "estimated",
                    formatFlops(evaluation.forwardFlops + evaluation.backwardFlops + evaluation.recomputedFlops)));
    if (const std::string pace = paceOf(simulation).text(); !pace.empty()) row("Pace", pace);
    if (step.pipeline) row("Pipeline", pipelineLine(simulation));
    if (asides.measured) row("Trace", asides.measured->summary());
    if (evaluation.recomputingSeconds > 0) {
        const Bytes plain = simulation.baseline->unplanned().peakBytes;
        const double hidden = evaluation.recomputingSeconds - evaluation.recomputedSeconds;
        const std::string more = hidden > 1e-6 * evaluation.stepSeconds
                                     ? fmt::format(", and {} while it would wait anyway", formatSeconds(hidden))
                                     : "";
        row("Recomputed",
            fmt::format("{} (+{:.1f}%){}, taking the peak from {}", formatSeconds(evaluation.recomputedSeconds),
                        100 * evaluation.extraTime(), more, formatBytes(plain)));
    }
    if (!simulation.applicable)
        row("Plan", "none: PyTorch cannot apply this order of kernels; -o writes it as a schedule");
    if (asides.leastStepSeconds > 0) {
        row("Bound", fmt::format("the step is at most {:.2f}% slower than the best possible at this peak",
                                 100 * (evaluation.stepSeconds / asides.leastStepSeconds - 1)));
    }
    row("States", fmt::format("{} of weights, gradients and optimizer state{}", formatBytes(step.modelStateBytes),
                              step.pipeline          ? " on one device"
                              : step.setup.ranks > 1 ? " on each device"
                                                     : ""));
    if (const LaneLoad link = evaluation.lanes.communication(); link.bytes > 0) {
        row("Link", fmt::format("{} sent by {} device in {}, of which computation does not hide {}",
                                formatBytes(evaluation.sentBytes()), step.pipeline ? "the busiest" : "each",
                                formatSeconds(link.seconds), formatSeconds(link.exposedSeconds)));
    }
    if (evaluation.hostPeakBytes > 0) {
        row("Host", fmt::format("needs {}; computation does not hide {} of the copies' {}",
                                formatBytes(evaluation.hostPeakBytes),
                                formatSeconds(evaluation.lanes[LaneKind::Copy].exposedSeconds),
                                formatSeconds(evaluation.lanes[LaneKind::Copy].seconds)));
    }
    row("Device", fmt::format("has {}; the step needs {}", formatBytes(step.setup.device.capacity), use.sum()));
    if (step.setup.device.backend == Backend::Cuda) {
        row("PyTorch", fmt::format("max_memory_allocated {}, max_memory_reserved {}", formatBytes(use.allocatedBytes),
                                   formatBytes(use.reservedBytes)));
    }
    if (!asides.remark.empty()) row("Faster", asides.remark);
    if (!step.unmodelledOps.empty())
        row("Unmodelled",
            fmt::format("{}: assumed to save every input and output", fmt::join(step.unmodelledOps, ", ")));
    if (simulation.unverified()) {
        row("Unverified",
            "the graph was not written by tidemark.capture, so its module calls and variables are inferred");
    }
    for (const std::string& assumption : assumptionsOf(simulation))
        if (assumption != simulation.baseline->whyCannotRun()) row("Assumed", assumption);
    row("Estimate", whatIsLeftOut(step.setup));
    if (step.pipeline) text += ranksTable(simulation);

    text += fmt::format("\nAt the peak ({}, {})\n", phaseAt(evaluation, evaluation.peakRun),
                        printable(std::string(peakKernel(simulation).name)));
    for (int band = 0; band < categoryCount; ++band) {
        const Bytes bytes = evaluation.live[evaluation.peakRun][band];
        if (bytes > 0) text += fmt::format("{:>12}  {}\n", formatBytes(bytes), labelOf(static_cast<Category>(band)));
    }
    text += "\nLargest tensors there\n";
    for (const Lifetime& lifetime : largestAtPeak(evaluation)) {
        text += fmt::format("{:>12}  {}\n", formatBytes(lifetime.bytes), printable(step.label(lifetime.storage)));
    }
    return text;
}

std::string whatHoldsThePeak(const Simulation& simulation) {
    const Step& step = simulation.step();
    const Evaluation& evaluation = simulation.evaluation;
    std::vector<std::string> parts;
    for (int band = 0; band < categoryCount; ++band) {
        const Bytes bytes = evaluation.live[evaluation.peakRun][band];
        if (100 * bytes < evaluation.peakBytes) continue;
        std::string label(labelOf(static_cast<Category>(band)));
        label.front() = static_cast<char>(std::tolower(label.front()));
        parts.push_back(fmt::format("{} {}", label, formatBytes(bytes)));
    }
    const std::vector<Lifetime> alive = largestAtPeak(evaluation);
    return fmt::format("in the {} phase, by {}; the largest tensor is {} ({})", phaseAt(evaluation, evaluation.peakRun),
                       fmt::join(parts, ", "), step.label(alive.front().storage), formatBytes(alive.front().bytes));
}

std::string printable(std::string text) {
    std::ranges::replace_if(
        text, [](unsigned char letter) { return std::iscntrl(letter) != 0; }, '?');
    return text;
}

}  // namespace tidemark
