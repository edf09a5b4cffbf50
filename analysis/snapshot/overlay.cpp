#include "analysis/snapshot/overlay.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <regex>
#include <unordered_map>

#include "analysis/buffers/block_sizes.h"
#include "analysis/buffers/pool.h"
#include "analysis/support/common_subsequence.h"

namespace tidemark::snapshot {
namespace {

/// A buffer of the predicted step, alive during the runs `first` to `last`.
struct Expected : Lifetime {
    bool isMade = true;        ///< Within the step.
    std::string_view purpose;  ///< Of one that is no tensor.
};

/// In order of their beginning, with the sizes of their blocks.
std::vector<Expected> expectedOf(const Simulation& simulation) {
    const Step& step = simulation.step();
    const Schedule& schedule = simulation.evaluation.schedule;
    const int runs = static_cast<int>(schedule.runs.size());
    std::vector<Expected> all;
    for (const Lifetime& life : schedule.lifetimes) {
        life.forEachStay([&](int first, int last) {
            const Lifetime stay{life.storage, life.category, life.bytes, first, last};
            if (life.bytes > 0)
                all.push_back({stay, !life.storage || step.storages[life.storage].creator >= 0, "random state"});
        });
    }
    for (int run = 0; run < runs; ++run) {
        if (const Bytes bytes = step.kernels[schedule.runs[run].kernel].workspace; bytes > 0)
            all.push_back({{.bytes = bytes, .first = run, .last = run}, true, "a kernel's workspace"});
    }
    for (const Bytes bytes : libraryWorkspacesOf(step, schedule))
        all.push_back({{.bytes = bytes, .last = runs - 1}, false, "cuBLAS workspace"});
    for (Expected& each : all) each.bytes = blockSizeOf(each.bytes);
    std::ranges::stable_sort(all, {}, &Expected::first);
    return all;
}

/// The run with the fewest bytes that only one side has.
int likestRun(const std::vector<Expected>& expected, int runs, std::unordered_map<Bytes, int> surplus) {
    std::vector<std::vector<Bytes>> ending(runs);
    Bytes difference = 0, least = unlimitedBytes;
    int best = 0;
    auto next = expected.begin();
    for (int run = 0; run < runs; ++run) {
        for (; next != expected.end() && next->first <= run; ++next) {
            difference += surplus[next->bytes]-- > 0 ? -next->bytes : next->bytes;
            ending[next->last].push_back(next->bytes);
        }
        if (difference < least) std::tie(least, best) = std::pair(difference, run);
        for (const Bytes bytes : ending[run]) difference += surplus[bytes]++ < 0 ? -bytes : bytes;
    }
    return best;
}

/// How a snapshot's stack would show the making of a buffer.
std::pair<Activity, std::string_view> makerOf(const Step& step, const Expected& buffer) {
    if (buffer.category == Category::OptimizerState) return {Activity::Optimizer, {}};
    if (!buffer.isMade || !buffer.storage) return {Activity::Earlier, {}};
    const Kernel& kernel = step.kernels[step.storages[buffer.storage].creator];
    const Activity activity = kernel.phase == Phase::Backward           ? Activity::Backward
                              : kernel.phase == Phase::Update           ? Activity::Optimizer
                              : buffer.category == Category::Recomputed ? Activity::Recomputation
                                                                        : Activity::Forward;
    return {activity, kernel.name};
}

/// Removes pairs from both lists: first those that agree in most, so that what is left is blamed on the right stack.
void cancelPairs(const History& history, const Step& step, std::vector<int>& real, std::vector<Expected>& predicted) {
    enum Agreement : std::uint8_t { InOperation, InActivity, InSize };
    for (const Agreement agreement : {InOperation, InActivity, InSize}) {
        using Key = std::tuple<Bytes, Activity, std::string_view>;
        const auto keyOf = [&](Bytes bytes, std::pair<Activity, std::string_view> maker) {
            // PyTorch's C++ names have the overload after the operator: "mul_Tensor".
            const std::string_view operation = maker.second.substr(0, maker.second.find('_', 1));
            return Key(bytes, agreement == InSize ? Activity::Other : maker.first,
                       agreement == InOperation ? operation : "");
        };
        std::map<Key, int> offered, taken;
        for (const Expected& buffer : predicted) ++offered[keyOf(buffer.bytes, makerOf(step, buffer))];
        std::erase_if(real, [&](int index) {
            const Allocation& allocation = history.allocations[index];
            const Site& site = history.sites.all[allocation.site];
            const Key key = keyOf(blockSizeOf(allocation.requested), {site.activity, site.operation});
            return offered[key]-- > 0 && ++taken[key] > 0;
        });
        std::erase_if(predicted,
                      [&](const Expected& buffer) { return taken[keyOf(buffer.bytes, makerOf(step, buffer))]-- > 0; });
    }
}

std::vector<Absent> groupedAbsent(const Step& step, const std::vector<Expected>& buffers) {
    static const std::regex layerNumber(R"(\.\d{1,9}\b)");
    std::map<std::string, Absent> groups;
    for (const Expected& buffer : buffers) {
        const std::string label = buffer.storage ? std::regex_replace(step.label(buffer.storage), layerNumber, ".*")
                                                 : std::string(buffer.purpose);
        Absent& group = groups[label];
        group = {label, buffer.category, group.count + 1, group.bytes + buffer.bytes};
    }
    std::vector<Absent> sorted;
    for (auto& [label, group] : groups) sorted.push_back(std::move(group));
    std::ranges::stable_sort(sorted, std::greater(), &Absent::bytes);
    return sorted;
}

/// Pairs the step's allocations with the history's by their sizes, outwards from the peak: a history may hold any
/// number of steps, whole or not.
void traceCurve(const History& history, const Simulation& simulation, const std::vector<Expected>& expected,
                Overlay& overlay) {
    const auto sizeKey = [](Bytes bytes) { return static_cast<int>(blockSizeOf(bytes) / smallestBlock % 0x7fffffff); };
    const auto levelAt = [&](int run) {
        return simulation.evaluation.totalAt(run) + simulation.deviceUse().overheads[run].workspace;
    };
    overlay.curve.push_back({history.peak, levelAt(overlay.run)});
    for (const int direction : {-1, 1}) {
        std::vector<int> runs, predicted, moments, real;
        for (const Expected& buffer : expected) {
            if (!buffer.isMade || (buffer.first > overlay.run) != (direction > 0)) continue;
            runs.push_back(buffer.first);
            predicted.push_back(sizeKey(buffer.bytes));
        }
        if (direction < 0) std::ranges::reverse(runs);
        if (direction < 0) std::ranges::reverse(predicted);
        // A real step has some temporaries that the prediction folds into its kernels.
        const std::size_t most = predicted.size() + predicted.size() / 4;
        for (int moment = history.peak + (direction > 0 ? 1 : 0);
             moment > 0 && moment < history.moments() && real.size() < most; moment += direction) {
            const Event& event = history.gpu.events[moment - 1];
            if (event.action != Action::Allocate) continue;
            moments.push_back(moment);
            real.push_back(sizeKey(event.size));
        }
        for (const IndexPair pair : commonSubsequence(predicted, real))
            overlay.curve.push_back({moments[pair.b], levelAt(runs[pair.a])});
    }
    std::ranges::stable_sort(overlay.curve, {}, &Overlay::Point::moment);
    for (int run = 0; run < std::ssize(simulation.evaluation.live); ++run)
        overlay.predictedPeak = std::max(overlay.predictedPeak, levelAt(run));
}

}  // namespace

std::string Overlay::sentence() const {
    const Bytes real = explainedBytes + unexplainedBytes;
    if (unexplained.empty() && absent.empty()) return "The model explains every allocation at the peak.";
    return fmt::format(
        "The model explains {} of the {} at the peak; {} is not explained, and {} is predicted but absent{}.",
        formatBytes(explainedBytes), formatBytes(real), formatBytes(unexplainedBytes), formatBytes(absentBytes),
        2 * explainedBytes < real ? ", so check that sizes, precision and optimizer are the run's" : "");
}

Overlay overlayOf(const History& history, const Simulation& simulation) {
    const int runs = static_cast<int>(simulation.evaluation.live.size());
    const std::vector<Expected> expected = runs > 0 ? expectedOf(simulation) : std::vector<Expected>();
    std::vector<int> real = history.aliveAt(history.peak);
    std::unordered_map<Bytes, int> counts;
    for (const int index : real) ++counts[blockSizeOf(history.allocations[index].requested)];

    Overlay overlay{.run = likestRun(expected, runs, std::move(counts))};
    std::vector<Expected> predicted;
    std::ranges::copy_if(expected, std::back_inserter(predicted),
                         [&](const Expected& each) { return each.first <= overlay.run && overlay.run <= each.last; });
    cancelPairs(history, simulation.step(), real, predicted);
    overlay.unexplained = history.bySite(real);
    overlay.absent = groupedAbsent(simulation.step(), predicted);
    for (const SiteBytes& group : overlay.unexplained) overlay.unexplainedBytes += group.bytes;
    for (const Absent& group : overlay.absent) overlay.absentBytes += group.bytes;
    overlay.explainedBytes = history.peakBytes() - overlay.unexplainedBytes;
    if (runs > 0) traceCurve(history, simulation, expected, overlay);
    return overlay;
}

}  // namespace tidemark::snapshot
