#include "src/cli/summary.h"

#include <fmt/format.h>

#include "analysis/advice/trial.h"
#include "analysis/checkpoint/rules.h"
#include "analysis/checkpoint/stages.h"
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
    return evaluation.forward.contains(run) ? "forward" : evaluation.backward.contains(run) ? "backward" : "update";
}

const Kernel& peakKernel(const Summary& summary) {
    return summary.step.kernels[summary.evaluation.schedule.runs[summary.evaluation.peakRun].kernel];
}

std::string verdict(const Summary& summary) {
    const Bytes limit = summary.limit();
    const Bytes spare = limit - summary.evaluation.peakBytes;
    const std::string within = summary.budget ? "the budget of " + formatBytes(limit) : summary.step.setup.device.label;
    return spare >= 0 ? fmt::format("fits {} with {} to spare", within, formatBytes(spare))
                      : fmt::format("{} too much for {}", formatBytes(-spare), within);
}

}  // namespace

const Headroom& Summary::room() const {
    if (!knownRoom) knownRoom = headroomOf(step).under(step, evaluation);
    return *knownRoom;
}

OrderedJson atPeakJson(const Evaluation& evaluation) {
    OrderedJson json;
    for (int band = 0; band < categoryCount; ++band)
        json[categoryKeys[band]] = evaluation.live[evaluation.peakRun][band];
    return json;
}

OrderedJson summaryJson(const Summary& summary) {
    const Step& step = summary.step;
    const Evaluation& evaluation = summary.evaluation;
    const Headroom& room = summary.room();
    const Bytes limit = summary.limit();
    OrderedJson json{
        {"peak_bytes", evaluation.peakBytes},
        {"peak_phase", phaseAt(evaluation, evaluation.peakRun)},
        {"peak_op", peakKernel(summary).name},
        {"budget_bytes", limit},
        {"fits", evaluation.peakBytes <= limit},
        {"parameter_bytes", step.parameterBytes},
        {"model_state_bytes", step.modelStateBytes},
        {"communication",
         {{"bytes", step.communication.bytes},
          {"seconds", step.communication.seconds},
          {"exposed_seconds", step.communication.exposedSeconds}}},
        {"matrix_flops",
         {{"forward", evaluation.forwardFlops},
          {"backward", evaluation.backwardFlops},
          {"recomputed", evaluation.recomputedFlops}}},
        {"seconds", {{"step", evaluation.stepSeconds}, {"recomputed", evaluation.recomputedSeconds}}},
        {"unmodelled_ops", step.unmodelledOps},
        {"assumptions", step.assumptions},
        {"left_out", whatIsLeftOut(step.setup)},
        {"device",
         {{"name", step.setup.device.name},
          {"capacity_bytes", room.capacity},
          {"runtime_bytes", room.runtime},
          {"reserve_bytes", room.reserve},
          {"workspace_bytes", room.workspace}}},
    };
    if (summary.leastStepSeconds > 0) json["seconds"]["least_step"] = summary.leastStepSeconds;
    json["applicable"] = summary.plan != nullptr;
    if (const MeasuredRun* measured = summary.measured) {
        json["measured"] = {{"peak_bytes", measured->peakBytes},
                            {"step_seconds", measured->stepSeconds},
                            {"matched_share", measured->matchedShare},
                            {"summary", measured->summary()}};
    }
    if (summary.plan != nullptr)
        json["plan"] = {{"description", describe(step, *summary.plan)},
                        {"unverified", isUnverified(step, *summary.plan)}};
    json["at_peak"] = atPeakJson(evaluation);
    for (const Lifetime& lifetime : largestAtPeak(evaluation)) {
        json["largest_at_peak"].push_back({{"name", step.label(lifetime.storage)},
                                           {"bytes", lifetime.bytes},
                                           {"category", categoryKeys[static_cast<int>(lifetime.category)]}});
    }
    return json;
}

std::string summaryText(const Summary& summary) {
    const Step& step = summary.step;
    const Evaluation& evaluation = summary.evaluation;
    std::string text = fmt::format("{}: {}\n\n", printable(step.graph->name), printable(describe(step.setup)));
    const auto row = [&](std::string_view label, const std::string& value) {
        text += fmt::format("{:<12}{}\n", label, printable(value));
    };
    row("Peak", fmt::format("{}, {}", formatBytes(evaluation.peakBytes), verdict(summary)));
    row("Step",
        fmt::format("{}, {}; {} in matrix products", formatSeconds(evaluation.stepSeconds),
                    std::ranges::any_of(step.kernels, &Kernel::measured) ? "from measured kernels" : "estimated",
                    formatFlops(evaluation.forwardFlops + evaluation.backwardFlops + evaluation.recomputedFlops)));
    if (summary.measured != nullptr) row("Trace", summary.measured->summary());
    if (evaluation.recomputedSeconds > 0) {
        const Bytes plain = evaluateUnplanned(step).peakBytes;
        row("Recomputed",
            fmt::format("{} (+{:.1f}%), taking the peak from {}", formatSeconds(evaluation.recomputedSeconds),
                        100 * evaluation.extraTime(), formatBytes(plain)));
    }
    if (summary.plan != nullptr && (summary.budget || !summary.plan->empty()))
        row("Plan", describe(step, *summary.plan));
    if (summary.plan == nullptr)
        row("Plan", "none: PyTorch cannot apply this order of kernels; -o writes it as a schedule");
    if (summary.leastStepSeconds > 0) {
        row("Bound", fmt::format("the step is at most {:.2f}% slower than the best possible at this peak",
                                 100 * (evaluation.stepSeconds / summary.leastStepSeconds - 1)));
    }
    row("States", fmt::format("{} of weights, gradients and optimizer state{}", formatBytes(step.modelStateBytes),
                              step.setup.ranks > 1 ? " on each device" : ""));
    if (const Communication& link = step.communication; link.bytes > 0) {
        row("Link",
            fmt::format("{} sent by each device in {}, of which computation does not hide {}", formatBytes(link.bytes),
                        formatSeconds(link.seconds), formatSeconds(link.exposedSeconds)));
    }
    if (!summary.budget) {
        const Headroom& room = summary.room();
        row("Device", fmt::format("{} usable: {} less {} runtime, {} allocator reserve and {} workspace",
                                  formatBytes(room.usable()), formatBytes(room.capacity), formatBytes(room.runtime),
                                  formatBytes(room.reserve), formatBytes(room.workspace)));
    }
    if (!step.unmodelledOps.empty())
        row("Unmodelled",
            fmt::format("{}: assumed to save every input and output", fmt::join(step.unmodelledOps, ", ")));
    if (summary.plan != nullptr && isUnverified(step, *summary.plan)) {
        row("Unverified",
            "the graph was not written by tidemark.capture, so it cannot show whether its modules are safe to run "
            "twice");
    }
    for (const std::string& assumption : step.assumptions) row("Assumed", assumption);
    row("Estimate", whatIsLeftOut(step.setup));

    text += fmt::format("\nAt the peak ({}, {})\n", phaseAt(evaluation, evaluation.peakRun),
                        printable(std::string(peakKernel(summary).name)));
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

std::string whatHoldsThePeak(const Step& step, const Evaluation& evaluation) {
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
