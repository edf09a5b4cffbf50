// The link carries any byte at the same price, so the best plans recompute what they would anyway, and then offload
// what is left for as long as the link has time.
#include <algorithm>

#include "analysis/checkpoint/offloads.h"
#include "analysis/checkpoint/rules.h"
#include "analysis/support/parallel.h"

namespace tidemark {
namespace {

Bytes bytesLeavingIn(const Step& step, const BoundPlan& plan) {
    Bytes bytes = 0;
    for (const BoundPlan::Offloaded& each : plan.offloaded) bytes += offloadedResultOf(step, each.kernel).bytes;
    return bytes;
}

class OffloadSearch {
public:
    OffloadSearch(const Step& step, const Stages& stages, const Pins& pins)
        : step_(step), stages_(stages), isPinned_(step.forward.end, 0) {
        for (const int stage : pins.stages)
            std::fill_n(isPinned_.begin() + stages[stage].kernels.begin, stages[stage].kernels.size(), 1);
        for (const BoundPlan::Offloaded& each : pins.plan.offloaded) {
            if (isPinned_[each.kernel] != 0) fixed_.push_back(each.kernel);
        }
    }

    bool hasFixed() const { return !fixed_.empty(); }

    /// `parts` plans take ever more of what the link has time for, and one more for each haste takes more than that.
    std::vector<FrontierPoint> variantsOf(const BoundPlan& plan, int parts, std::span<const double> hastes) const {
        const OffloadPacer pacer(step_, stages_, plan);
        std::vector<int> optional =
            step_.setup.offload.contains(Offload::Activations) ? pacer.candidates() : std::vector<int>();
        std::erase_if(optional, [&](int kernel) { return isPinned_[kernel] != 0; });
        const BoundPlan full = pacer.fill(fixed_, optional);
        std::vector<FrontierPoint> points{pointOf(full)};
        for (int part = hasFixed() ? 0 : 1; part < parts; ++part)
            points.push_back(pointOf(pacer.fill(fixed_, optional, 1, bytesLeavingIn(step_, full) / parts * part)));
        for (const double haste : hastes) points.push_back(pointOf(pacer.fill(fixed_, optional, haste)));
        return points;
    }

private:
    FrontierPoint pointOf(BoundPlan plan) const {
        const Evaluation result = evaluate(step_, plan);
        dropNeedless(plan, result);
        return {std::move(plan), result.peakBytes, result.stepSeconds, result.recomputedSeconds};
    }

    /// The last tensors to leave are away for the shortest time, perhaps not at the peak. They hold nothing else up.
    void dropNeedless(BoundPlan& plan, const Evaluation& result) const {
        if (result.lanes[LaneKind::Copy].exposedSeconds > 0) return;
        const HeldTensors held(step_, result.schedule);
        std::vector<Bytes> room(result.live.size());
        for (int run = 0; run < std::ssize(room); ++run) room[run] = result.peakBytes - result.totalAt(run);
        while (!plan.offloaded.empty() && isPinned_[plan.offloaded.back().kernel] == 0) {
            const Lifetime& life = result.schedule.lifetimes[held.of(plan.offloaded.back().kernel)->lifetime];
            for (int run = life.away.begin; run < life.away.end; ++run) {
                if ((room[run] -= life.bytes) < 0) return;
            }
            plan.offloaded.pop_back();
        }
    }

    const Step& step_;
    const Stages& stages_;
    std::vector<char> isPinned_;
    std::vector<int> fixed_;
};

/// Of two that take the same time, both stay if the one with the higher peak offloads less.
std::vector<FrontierPoint> unbeaten(const Step& step, std::vector<FrontierPoint> points) {
    std::ranges::stable_sort(points, {}, [&](const FrontierPoint& point) {
        return std::tuple(point.peakBytes, point.stepSeconds, point.plan.offloaded.size());
    });
    std::vector<FrontierPoint> kept;
    for (FrontierPoint& point : points) {
        if (!kept.empty()) {
            const FrontierPoint& last = kept.back();
            const bool lighter = point.stepSeconds == last.stepSeconds &&
                                 bytesLeavingIn(step, point.plan) < bytesLeavingIn(step, last.plan);
            if (point.peakBytes == last.peakBytes || (point.stepSeconds >= last.stepSeconds && !lighter)) continue;
        }
        kept.push_back(std::move(point));
    }
    return kept;
}

}  // namespace

Frontier withOffloads(const Step& step, const Stages& stages, Frontier frontier, const std::stop_token& stop) {
    const OffloadSearch search(step, stages, frontier.pins);
    const bool wanted = step.setup.offload.contains(Offload::Activations) || search.hasFixed();
    if (!wanted || !(step.target & frontier.target).kernels || !whyNotOffload(step).empty() || step.backward.empty())
        return frontier;
    constexpr std::int64_t kernelVisits = 1'500'000;
    constexpr int partsOfFastest = 24;
    constexpr int basesPerHasty = 6;
    static constexpr double hastes[]{1.15, 1.5, 2.5, 1e9};
    const auto count = std::ssize(frontier.points);
    const int bases =
        static_cast<int>(std::min(count, std::max<std::int64_t>(kernelVisits / std::ssize(step.kernels), 16)));
    std::vector<std::vector<FrontierPoint>> found(bases);
    forEachInParallel(bases, [&](int index) {
        const bool isLast = index + 1 == bases;
        if (stop.stop_requested() && !isLast) return;
        const FrontierPoint& base = frontier.points[isLast ? count - 1 : index * (count - 1) / (bases - 1)];
        found[index] = search.variantsOf(
            base.plan, isLast ? partsOfFastest : 1,
            isLast || index % basesPerHasty == 0 ? std::span<const double>(hastes) : std::span<const double>());
    });
    const double fastest = frontier.points.back().stepSeconds;
    if (search.hasFixed()) frontier.points.clear();
    for (std::vector<FrontierPoint>& points : found) std::ranges::move(points, std::back_inserter(frontier.points));
    frontier.points = unbeaten(step, std::move(frontier.points));
    for (FrontierPoint& point : frontier.points) point.leastStepSeconds = std::min(fastest, point.stepSeconds);
    return frontier;
}

}  // namespace tidemark
