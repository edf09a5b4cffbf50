#include "analysis/simulation/pace.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/pricing/cost_model.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

/// Of the runs in docs/times.md, rounded up.
constexpr double typicalGpuError = 0.1;

std::optional<double> sizeLabelled(const Step& step, std::string_view label) {
    const auto& symbols = step.graph->symbols;
    const auto found = std::ranges::find(symbols, label, &Symbol::label);
    if (found == symbols.end()) return {};
    return static_cast<double>(step.symbols[found - symbols.begin()]);
}

/// To three digits, which is more than an estimate has.
std::string rateText(double rate) {
    if (rate < 999.5) return fmt::format("{:.3g}", rate);
    return rate < 999'500 ? fmt::format("{:.3g}k", rate / 1e3) : fmt::format("{:.3g}M", rate / 1e6);
}

}  // namespace

std::string Pace::text() const {
    std::vector<std::string> parts;
    if (samplesPerSecond)
        parts.push_back(tokensPerSecond ? rateText(*tokensPerSecond) + " tokens/s"
                                        : rateText(*samplesPerSecond) + " samples/s");
    if (flopsUtilisation) parts.push_back(fmt::format("MFU {:.0f}%", 100 * *flopsUtilisation));
    if (hostWaitSeconds > 0) parts.push_back(formatSeconds(hostWaitSeconds) + " waiting for Python");
    if (typicalError) parts.push_back(fmt::format("typically within {:.0f}%", 100 * *typicalError));
    return fmt::to_string(fmt::join(parts, ", "));
}

Pace paceOf(const Simulation& simulation) {
    const Step& step = simulation.step();
    const Evaluation& evaluation = simulation.evaluation;
    const Device& device = step.setup.device;
    Pace pace{.hostWaitSeconds = evaluation.lanes[LaneKind::Host].exposedSeconds};
    if (evaluation.stepSeconds <= 0) return pace;
    if (const auto batch = sizeLabelled(step, "batch")) {
        pace.samplesPerSecond =
            *batch * step.setup.dataParallel() * microBatchesOf(step.setup) / evaluation.stepSeconds;
        if (const auto length = sizeLabelled(step, "sequence")) pace.tokensPerSecond = *pace.samplesPerSecond * *length;
    }
    if (device.peakFlopsPerSecond > 0)
        pace.flopsUtilisation = (evaluation.forwardFlops + evaluation.backwardFlops) / evaluation.stepSeconds /
                                (device.peakFlopsPerSecond * step.setup.pipelineParallel);
    // How long the host takes differs far more from one machine to the next.
    const bool estimated = std::ranges::none_of(step.kernels, &Kernel::measured);
    if (estimated && device.processors > 0 && pace.hostWaitSeconds == 0 && step.setup.ranks == 1)
        pace.typicalError = typicalGpuError;
    return pace;
}

Device tunedDevice(const Baseline& baseline) {
    if (!baseline.hasMeasuredTimes()) refuse("tuning a device needs a trace that has the device's own times");
    std::map<std::string, std::pair<double, double>> sums;
    for (std::size_t index = 0; index < baseline.step().kernels.size(); ++index) {
        const Kernel &measured = baseline.step().kernels[index], &estimated = baseline.estimate().kernels[index];
        if (!measured.measured || estimated.measured) continue;
        auto& [real, expected] = sums[kindOf(estimated)];
        real += measured.seconds;
        expected += estimated.seconds;
    }
    Device device = baseline.step().setup.device;
    if (device.corrections.empty()) {
        device.name += "-tuned";
        device.label += ", tuned";
    }
    device.source = "Tuned to " + baseline.trace()->name + ". " + device.source;
    for (const auto& [kind, sum] : sums) {
        double& factor = device.corrections.try_emplace(kind, 1).first->second;
        if (sum.second > 0) factor = std::clamp(factor * sum.first / sum.second, leastCorrection, 1 / leastCorrection);
    }
    return device;
}

}  // namespace tidemark
