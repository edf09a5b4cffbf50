#include "analysis/advice/fit.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>
#include <utility>

#include "analysis/advice/edges.h"
#include "analysis/checkpoint/quick_plans.h"
#include "analysis/simulation/best_plan.h"
#include "analysis/step/index_bounds.h"
#include "analysis/step/sizes.h"
#include "analysis/support/error.h"
#include "analysis/support/parallel.h"

namespace tidemark {
namespace {

FreeSize sizeToGrow(const Step& step, const std::string& label) {
    const std::vector<FreeSize> sizes = freeSizesOf(step);
    if (const std::vector<FixedSize>& fixed = step.graph->fixedSizes; sizes.empty() && !fixed.empty())
        refuse("no size can grow: for {}, {}", fixed.front().label, fixed.front().reason);
    if (sizes.empty()) refuse("the graph was exported at fixed sizes; {}", captureAdvice);
    if (label.empty()) return sizes.front();
    const auto found = std::ranges::find(sizes, symbolNamed(*step.graph, label).label, &FreeSize::label);
    if (found == sizes.end()) refuse("the size {} depends on data, so it cannot be chosen", label);
    return *found;
}

/// Simulations at any value of one size.
class AtSizes {
public:
    AtSizes(const Step& step, std::string label, const FitRequest& request, std::vector<Plan> leanPlans = {})
        : leanPlans(std::move(leanPlans)),
          step_(step),
          label_(std::move(label)),
          stop_(request.stop),
          target_(request.target) {
        if (request.budget) budget_ = Budget{.bytes = *request.budget};
    }

    bool overruns(std::int64_t size) const { return !whyIndexOverruns(stepAt(size)).empty(); }

    SizedDigest plainAt(std::int64_t size) const {
        return sized(Simulation(baselineOf(stepAt(size)), {}, budget_), size);
    }

    /// `known` is the planner's plan for a larger size, which often beats whole layers here too.
    SizePoint pointAt(std::int64_t size, const Plan& known = {}) const {
        const BaselinePtr baseline = baselineOf(stepAt(size));
        SizePoint point{sized(Simulation(baseline, {}, budget_), size)};
        if (point.plain.fits() || baseline->step().backward.empty()) return point;
        const Simulation quick = quickPlanFor(baseline, budget_, target_);
        std::size_t first = 0;
        point.checkpointed = sized(quick.fits() ? quick : leanPlanThatFits(baseline, first).value_or(quick), size);
        const std::optional<Simulation> carried = fitting(baseline, bindWhatFits(baseline->step(), known));
        if (carried &&
            (!point.checkpointed->fits() || carried->evaluation.stepSeconds < point.checkpointed->stepSeconds))
            point.checkpointed = sized(*carried, size);
        return point;
    }

    /// What `plan` gives.
    SizedDigest plannedAt(std::int64_t size) const {
        const BaselinePtr baseline = baselineOf(stepAt(size));
        const FrontierPoint best = bestPlanFor(baseline, budget_, frontierOf(*baseline, false), stop_);
        throwIfStopped(stop_);
        return sized(Simulation(baseline, best.plan, budget_), size);
    }

    /// Takes the planner's lowest plans at one size, to try at others.
    void findLeanPlansAt(std::int64_t size) {
        const BaselinePtr baseline = baselineOf(stepAt(size));
        const Step& step = baseline->step();
        const std::vector<FrontierPoint> points = frontierOf(*baseline, true).points;
        // Against a budget only the lowest matters.
        constexpr std::size_t kernelVisits = 160'000;
        const std::size_t most = budget_ ? 1 : std::min<std::size_t>(kernelVisits / step.kernels.size() + 1, 160);
        // Neighbours fragment alike, so the gaps widen.
        for (std::size_t index = 0; index < points.size() && leanPlans.size() < most; index += 1 + 2 * index / most)
            leanPlans.push_back(namePlan(step, points[index].plan));
    }

    /// The room that the tensors alone leave, without a plan or under the leanest; negative if there is none.
    double roomAt(std::int64_t size, bool planned) const {
        try {
            const Step step = stepAt(size);
            const BoundPlan plan = !planned            ? BoundPlan()
                                   : leanPlans.empty() ? leanQuickPlan(step, findStages(step), target_)
                                                       : bindWhatFits(step, leanPlans.front());
            return static_cast<double>(highestPeak() - evaluate(step, plan).peakBytes);
        } catch (const InputError&) {
            // The graph does not hold at this size, which ends the search as surely as memory does.
            return -0x1p62;
        }
    }

    bool fitsAt(std::int64_t size, bool planned) {
        try {
            const BaselinePtr baseline = baselineOf(stepAt(size));
            if (!planned) return fitting(baseline, {}).has_value();
            return leanPlanThatFits(baseline, lastFitting_) ||
                   fitting(baseline, leanQuickPlan(baseline->step(), baseline->stages(), target_)) ||
                   quickPlanFor(baseline, budget_, target_).fits();
        } catch (const InputError&) {
            return false;
        }
    }

    std::vector<Plan> leanPlans;  ///< By rising peak.

private:
    Step stepAt(std::int64_t size) const {
        throwIfStopped(stop_);
        return buildStep(step_.graph, withSize(step_, label_, size));
    }

    Frontier frontierOf(const Baseline& baseline, bool candidatesOnly) const {
        Frontier frontier = searchFrontier(baseline.step(), baseline.stages(),
                                           {.target = target_, .candidatesOnly = candidatesOnly, .stop = stop_});
        throwIfStopped(stop_);
        return frontier;
    }

    Bytes highestPeak() const { return budget_ ? budget_->bytes : step_.setup.device.poolBytes(); }

    std::optional<Simulation> fitting(const BaselinePtr& baseline, BoundPlan plan) const {
        Simulation tried(baseline, std::move(plan), budget_);
        if (tried.evaluation.peakBytes > highestPeak() || !tried.fits()) return std::nullopt;
        return tried;
    }

    /// Starts at `first`, and leaves that at the plan found.
    std::optional<Simulation> leanPlanThatFits(const BaselinePtr& baseline, std::size_t& first) const {
        for (std::size_t turn = 0; turn < leanPlans.size(); ++turn) {
            const std::size_t index = (first + turn) % leanPlans.size();
            if (auto found = fitting(baseline, bindWhatFits(baseline->step(), leanPlans[index]))) {
                first = index;
                return found;
            }
        }
        return std::nullopt;
    }

    SizedDigest sized(const Simulation& simulation, std::int64_t size) const {
        const Setup& setup = step_.setup;
        const double batches =
            static_cast<double>(setup.dataParallel()) * (setup.mode == Mode::Train ? setup.accumulate : 1);
        const double throughput = static_cast<double>(size) * batches / simulation.evaluation.stepSeconds;
        return {simulation.digest(), size, throughput};
    }

    const Step& step_;
    std::string label_;
    std::optional<Budget> budget_;
    std::stop_token stop_;
    Target target_;
    std::size_t lastFitting_ = 0;
};

/// A power of two that cuts the sizes up to `size` into four to eight parts.
std::int64_t roundStride(std::int64_t size) {
    return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(size / 8 + 1)));
}

class SizeSearch {
public:
    SizeSearch(const Step& step, const FreeSize& size, const FitRequest& request)
        : sizes_(step, size.label, request),
          least_(size.min),
          most_(std::min(size.max, largestSize)),
          kernels_(std::ssize(step.kernels) + 1),
          deviceDecides_(!request.budget) {}

    std::optional<SizedDigest> plain() {
        const auto size = largest(false);
        return size ? std::optional(sizes_.plainAt(*size)) : std::nullopt;
    }

    /// Nothing if no size fits.
    std::optional<SizedDigest> checkpointed() {
        if (isShort()) {
            const std::int64_t quickEdge = lastWithRoom(true).value_or(least_);
            if (quickEdge < most_ || !sizes_.fitsAt(most_, true)) sizes_.findLeanPlansAt(quickEdge);
        }
        const std::optional<std::int64_t> size = largest(true);
        if (!size) return std::nullopt;
        // `plan` has every quick plan too, but not those from another size, so it has the last word on them.
        std::int64_t tried = *size;
        for (std::int64_t back = 1 + *size / 256; !sizes_.leanPlans.empty() && tried >= least_; back *= 2) {
            if (SizedDigest planned = sizes_.plannedAt(tried); planned.fits()) return planned;
            tried -= back;
        }
        const SizePoint point = sizes_.pointAt(*size);
        return point.checkpointed.value_or(point.plain);
    }

    const std::vector<Plan>& leanPlans() const { return sizes_.leanPlans; }

private:
    /// Only then is there time to run the planner.
    bool isShort() const { return kernels_ <= 5000; }

    std::optional<std::int64_t> lastWithRoom(bool planned) const {
        return edgeOfRoom(least_, most_, deviceDecides_ ? 0.01 : 0,
                          [&](std::int64_t size) { return sizes_.roomAt(size, planned); });
    }

    std::optional<std::int64_t> largest(bool planned) {
        const std::optional<std::int64_t> edge = lastWithRoom(planned);
        if (!edge || !deviceDecides_) return edge;
        constexpr std::int64_t kernelVisits = 60'000;
        const std::int64_t trials = std::clamp<std::int64_t>(kernelVisits / kernels_, 4, 128);
        return lastBeforeFailure(least_, std::min(most_, *edge + *edge / 100), isShort() ? trials : 4,
                                 isShort() ? 0 : 0.01, [&](std::int64_t size) { return sizes_.fitsAt(size, planned); });
    }

    AtSizes sizes_;
    std::int64_t least_, most_, kernels_;
    bool deviceDecides_;
};

Largest largestWithin(const Step& step, const FreeSize& size, const FitRequest& request) {
    SizeSearch planned(step, size, request);
    auto underPlan =
        std::async(std::launch::async, [&] { return step.backward.empty() ? std::nullopt : planned.checkpointed(); });
    Largest largest{size, SizeSearch(step, size, request).plain()};
    largest.checkpointed = underPlan.get();
    if (largest.plain && (!largest.checkpointed || largest.checkpointed->size <= largest.plain->size))
        largest.checkpointed = largest.plain;
    largest.leanPlans = planned.leanPlans();
    return largest;
}

}  // namespace

Largest largestThatFits(const Step& step, const FitRequest& request) {
    FreeSize size = sizeToGrow(step, request.label);
    Largest largest = largestWithin(step, size, request);
    const AtSizes sizes(step, size.label, request);
    if (!largest.checkpointed || !sizes.overruns(largest.checkpointed->size)) return largest;
    if (sizes.overruns(size.min)) refuse("{}", whyIndexOverruns(step));
    size.max = size.min;
    for (std::int64_t beyond = largest.checkpointed->size; beyond - size.max > 1;) {
        const std::int64_t middle = std::midpoint(size.max, beyond);
        if (sizes.overruns(middle)) {
            beyond = middle;
        } else {
            size.max = middle;
        }
    }
    return largestWithin(step, size, request);
}

std::vector<SizePoint> sweepSize(const Step& step, const Largest& largest, const FitRequest& request) {
    const FreeSize& free = largest.size;
    std::set<std::int64_t> sizes{free.min, free.value};
    for (const auto& answer : {largest.plain, largest.checkpointed}) {
        if (answer) sizes.insert({answer->size, (answer->size + free.min) / 2});
    }
    const std::int64_t reach = largest.checkpointed ? largest.checkpointed->size : free.value;
    const std::int64_t stride = roundStride(reach);
    for (std::int64_t size = stride; size <= std::max<std::int64_t>(reach, 3) + stride; size += stride)
        sizes.insert(std::clamp(size, free.min, free.max));

    const AtSizes at(step, free.label, request, largest.leanPlans);
    const std::vector<std::int64_t> ascending(sizes.begin(), sizes.end());
    std::vector<std::optional<SizePoint>> tried(sizes.size());
    forEachInParallel(static_cast<int>(sizes.size()), [&](int index) {
        try {
            if (ascending[index] <= std::max(free.min, largest.checkpointed ? reach : 0) ||
                !at.overruns(ascending[index]))
                tried[index] = at.pointAt(ascending[index], largest.checkpointed ? largest.checkpointed->plan : Plan());
        } catch (const InputError&) {
            // The graph does not hold at this size; the chart goes without it.
        }
    });
    std::vector<SizePoint> points;
    for (std::optional<SizePoint>& point : tried)
        if (point) points.push_back(std::move(*point));
    for (SizePoint& point : points)
        if (point.checkpointed && largest.checkpointed && point.plain.size == reach)
            point.checkpointed = largest.checkpointed;
    return points;
}

}  // namespace tidemark
