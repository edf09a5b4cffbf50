#include "analysis/timing/measured_run.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "analysis/support/common_subsequence.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

/// Below this share of matching kernels, a trace is taken to be of something else.
constexpr double leastMatchingShare = 0.7;

/// Runs of a step beside the launches of a trace that are kernels of that step, and which of them are the same.
class TraceAlignment {
public:
    TraceAlignment(const Step& step, std::span<const Run> runs, const Trace& trace, bool withRepeats) {
        std::unordered_set<std::string_view> redone;
        for (const Kernel& kernel : step.kernels) {
            names_.emplace(stem(kernel.name), names_.size());
            if (kernel.redone) redone.insert(stem(kernel.name));
        }
        std::vector<int> expected;
        std::vector<int> found;
        // A trace may lack the update, and a step the backward pass too.
        std::set<Phase> ofStep, ofBoth;
        for (const Kernel& kernel : step.kernels) ofStep.insert(kernel.phase);
        for (const Trace::Launch& launch : trace.launches) {
            if (ofStep.contains(launch.phase)) ofBoth.insert(launch.phase);
        }
        for (const Run& run : runs) {
            const Kernel& kernel = step.kernels[run.kernel];
            expected.push_back(token(kernel.name, kernel.phase, run.repeat || kernel.redone));
            if (!run.repeat && ofBoth.contains(kernel.phase)) coveredRuns = static_cast<int>(expected.size());
        }
        expected.resize(coveredRuns);
        for (std::size_t i = 0; i < trace.launches.size(); ++i) {
            const Trace::Launch& launch = trace.launches[i];
            if (!ofBoth.contains(launch.phase) || !names_.contains(stem(launch.name))) continue;
            i += launch.inner;
            if (launch.repeat && !withRepeats && !redone.contains(stem(launch.name))) continue;
            launches.push_back(&launch);
            found.push_back(token(launch.name, launch.phase, launch.repeat));
        }
        matches = commonSubsequence(expected, found);
    }

    int coveredRuns = 0;
    std::vector<const Trace::Launch*> launches;
    std::vector<IndexPair> matches;  ///< A run and a launch.

private:
    /// Whether autograd works in place depends on reference counts, so `add` and `add_` count as the same.
    /// A dropped `empty_like` runs again as `empty_strided`.
    static std::string_view stem(std::string_view name) {
        return name == "empty_strided" ? "empty_like" : name.substr(0, name.size() - name.ends_with('_'));
    }

    int token(std::string_view name, Phase phase, bool repeat) const {
        constexpr int asRepeat = 3;  // Beside the three phases.
        return (asRepeat + 1) * names_.at(stem(name)) + (repeat ? asRepeat : static_cast<int>(phase));
    }

    std::unordered_map<std::string_view, int> names_;
};

Bytes residentBefore(const Step& step) {
    Bytes bytes = 0;
    for (const Storage& storage : step.storages) bytes += storage.creator < 0 ? storage.bytes : 0;
    return bytes;
}

std::string predictionAgainst(double predicted, double measured) {
    const double percent = 100 * (predicted / measured - 1);
    if (std::abs(percent) < 0.05) return "as predicted";
    return fmt::format("predicted {:.1f}% {}", std::abs(percent), percent > 0 ? "higher" : "lower");
}

}  // namespace

std::string MeasuredRun::summary() const {
    if (matchedRuns == 0) return "The trace has no kernel of this step.";
    std::string text =
        fmt::format("Measured peak {}, {}.", formatBytes(peakBytes), predictionAgainst(predictedPeakBytes, peakBytes));
    if (stepSeconds > 0)
        text += fmt::format(" Measured time {}, {}.", formatSeconds(stepSeconds),
                            predictionAgainst(predictedSeconds, stepSeconds));
    if (lacksUpdate) text += " The trace has no optimizer update, so both figures leave it out.";
    if (matchedShare < 0.9)
        text += fmt::format(" Only {:.0f}% of the kernels match: the trace may be of another plan or setup.",
                            100 * matchedShare);
    return text;
}

MeasuredRun alignTrace(const Step& step, const Evaluation& evaluation, const Trace& trace) {
    MeasuredRun result;
    if (step.kernels.empty()) return result;
    TraceAlignment aligned(step, evaluation.schedule.runs, trace, true);
    if (aligned.matches.empty()) return result;
    const int launchCount = static_cast<int>(aligned.launches.size());
    result.matchedRuns = static_cast<int>(aligned.matches.size());
    result.matchedShare = static_cast<double>(result.matchedRuns) / std::max(aligned.coveredRuns, launchCount);
    result.lacksUpdate = !step.update.empty() && aligned.coveredRuns < evaluation.schedule.runs.size();

    // A trace without an update comes from a process that may have no optimizer, whose state the prediction counts.
    Bytes resident = trace.residentBytes.value_or(residentBefore(step));
    if (trace.residentBytes && result.lacksUpdate) resident = std::max(resident, residentBefore(step));

    // Between two matches, launches are dealt out evenly to the runs, so that no peak is lost.
    if (aligned.matches.back().a + 1 < aligned.coveredRuns)
        aligned.matches.push_back({aligned.coveredRuns - 1, launchCount - 1});
    aligned.matches.back().b = launchCount - 1;
    IndexPair previous{-1, -1};
    int next = 0;
    for (const IndexPair match : aligned.matches) {
        for (int run = previous.a + 1; run <= match.a; ++run) {
            const auto last =
                previous.b + std::int64_t{match.b - previous.b} * (run - previous.a) / (match.a - previous.a);
            Bytes level = next > last && next > 0 ? aligned.launches[next - 1]->live : 0;
            for (const int first = next; next <= last; ++next)
                level = next == first ? aligned.launches[next]->live : std::max(level, aligned.launches[next]->live);
            result.live.push_back(resident + level);
            result.predictedPeakBytes = std::max(result.predictedPeakBytes, evaluation.totalAt(run));
        }
        previous = match;
    }
    result.peakBytes = std::ranges::max(result.live);
    result.stepSeconds = trace.timed ? aligned.launches.back()->endSeconds : 0;
    result.predictedSeconds = evaluation.endSeconds[aligned.coveredRuns - 1];
    return result;
}

void TraceCosts::price(Step& step) const {
    if (step.compilation)
        refuse("{} can time only an eager step; --tune-device carries its times over to a compiled one", trace_.name);
    if (trace_.backend != step.setup.device.backend)
        refuse("{} was recorded on a {}, but the device chosen is {}", trace_.name,
               trace_.backend == Backend::Cpu ? "CPU" : "GPU", step.setup.device.label);
    if (!trace_.timed || step.kernels.empty()) return;
    std::vector<Run> runs(step.kernels.size());
    for (int kernel = 0; kernel < runs.size(); ++kernel) runs[kernel].kernel = kernel;
    const TraceAlignment aligned(step, runs, trace_, false);
    const auto most = std::max<std::size_t>(aligned.coveredRuns, aligned.launches.size());
    if (aligned.matches.size() < leastMatchingShare * most)
        refuse("{} is of another model or setup: only {} of {} kernels match", trace_.name, aligned.matches.size(),
               most);
    for (const IndexPair match : aligned.matches) {
        step.kernels[match.a].seconds = aligned.launches[match.b]->seconds;
        step.kernels[match.a].measured = true;
    }
    step.assumptions.push_back(fmt::format("The times of {} of {} kernels are measured, from {}.",
                                           aligned.matches.size(), step.kernels.size(), trace_.name));
}

}  // namespace tidemark
