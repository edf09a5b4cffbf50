#include "analysis/checkpoint/device_plans.h"

#include <algorithm>

#include "analysis/buffers/device_use.h"
#include "analysis/checkpoint/planner/mutation.h"
#include "analysis/support/parallel.h"

namespace tidemark {
namespace {

/// How many plans go through the allocator in each part of a search. Each takes as long as the step is.
int affordableTrials(const Step& step) {
    constexpr std::int64_t kernelVisits = 1'000'000;
    return static_cast<int>(std::clamp<std::int64_t>(kernelVisits / (std::ssize(step.kernels) + 1), 8, 1000));
}

/// At most `most` and one, evenly spread, with the first and the last.
template <class Item>
std::vector<Item> thinned(const std::vector<Item>& items, std::size_t most) {
    std::vector<Item> some;
    const std::size_t stride = (items.size() + most - 1) / most;
    for (std::size_t index = 0; index < items.size(); ++index) {
        if (index % stride == 0 || index + 1 == items.size()) some.push_back(items[index]);
    }
    return some;
}

/// By rising peak.
std::vector<const FrontierPoint*> pointsToTry(const Step& step, const Frontier& frontier) {
    std::vector<const FrontierPoint*> within, beyond;
    for (const FrontierPoint& point : frontier.points)
        (point.peakBytes <= step.setup.device.poolBytes() ? within : beyond).push_back(&point);
    within = thinned(within, affordableTrials(step));
    std::ranges::copy(thinned(beyond, affordableTrials(step)), std::back_inserter(within));
    return within;
}

FrontierPoint triedOnDevice(const Step& step, BoundPlan plan) {
    const Evaluation evaluation = evaluate(step, plan);
    return {.plan = std::move(plan),
            .peakBytes = evaluation.peakBytes,
            .stepSeconds = evaluation.stepSeconds,
            .recomputedSeconds = evaluation.recomputedSeconds,
            .neededBytes = deviceUseOf(step, evaluation).neededBytes};
}

std::vector<FrontierPoint> withNeeds(const Step& step, std::span<const FrontierPoint* const> points) {
    std::vector<FrontierPoint> tried(points.size());
    forEachInParallel(static_cast<int>(points.size()), [&](int index) {
        tried[index] = *points[index];
        const FrontierPoint simulated = triedOnDevice(step, points[index]->plan);
        tried[index].peakBytes = simulated.peakBytes;
        tried[index].neededBytes = simulated.neededBytes;
    });
    return tried;
}

class DeviceSearch {
public:
    DeviceSearch(const Step& step, const Stages& stages, const Frontier& frontier, std::stop_token stop)
        : step_(step), stages_(stages), frontier_(frontier), device_(step.setup.device), stop_(std::move(stop)) {}

    FrontierPoint run(const std::function<std::optional<BoundPlan>()>& fallback) {
        if (frontier_.within(device_.poolBytes()) == nullptr) return triedOnDevice(step_, frontier_.points[0].plan);
        tryPoints(frontier_);
        if (!runs(best_) && !isSettled()) tryBelowUpdate();
        if (!isSettled()) {
            if (auto plan = fallback()) offer(triedOnDevice(step_, std::move(*plan)));
        }
        // The local search knows no offloads and no ranks, and a frontier with either is dense.
        if (!isSettled() && !step_.backward.empty() && best_.plan.offloaded.empty() && !step_.pipeline) refine();
        // A bound for a larger peak holds for every smaller one.
        const auto above = std::ranges::lower_bound(frontier_.points, best_.peakBytes, {}, &FrontierPoint::peakBytes);
        if (above != frontier_.points.end())
            best_.leastStepSeconds = std::min(above->leastStepSeconds, best_.stepSeconds);
        return best_;
    }

private:
    static constexpr int batch = 8;
    /// A trifling gain is not worth a plan that is harder to read.
    static constexpr double leastGain = 0.002;

    bool runs(const FrontierPoint& point) const { return point.neededBytes <= device_.capacity; }
    bool wouldGain(double seconds) const { return !runs(best_) || seconds < (1 - leastGain) * best_.stepSeconds; }
    bool isSettled() const {
        return stop_.stop_requested() || !wouldGain(frontier_.within(device_.poolBytes())->stepSeconds);
    }

    void offer(const FrontierPoint& point) {
        const bool better =
            runs(best_) ? runs(point) && point.stepSeconds < best_.stepSeconds : point.neededBytes < best_.neededBytes;
        if (better) best_ = point;
        if (!runs(point)) failed_.push_back(point);
    }

    /// Fastest first, until one runs.
    void tryPoints(const Frontier& frontier) {
        std::vector<const FrontierPoint*> points = pointsToTry(step_, frontier);
        std::erase_if(points, [&](const FrontierPoint* point) { return point->peakBytes > device_.poolBytes(); });
        std::ranges::reverse(points);
        for (std::span rest(points); !rest.empty() && !runs(best_);) {
            const std::size_t count = std::min<std::size_t>(failed_.empty() ? 1 : batch, rest.size());
            for (const FrontierPoint& point : withNeeds(step_, rest.first(count))) offer(point);
            rest = rest.subspan(count);
            if (stop_.stop_requested()) return;
        }
    }

    /// A frontier ends where the update is the peak, but the allocator may need more room in backward than that.
    void tryBelowUpdate() {
        const Evaluation lowest = evaluate(step_, frontier_.points.front().plan);
        if (step_.backward.empty() || step_.pipeline || lowest.phaseAt(lowest.peakRun).phase != Phase::Update) return;
        Frontier lower =
            searchFrontier(step_, stages_,
                           {.target = frontier_.target, .pins = frontier_.pins, .candidatesOnly = true, .stop = stop_});
        std::erase_if(lower.points, [&](const FrontierPoint& point) { return point.peakBytes >= lowest.peakBytes; });
        tryPoints(lower);
    }

    /// Short walks from the faster plans that came closest to running, and from the best.
    void refine() {
        constexpr int movesInWalk = 4;
        constexpr std::size_t splicedPlans = 16;
        const SearchSpace space(step_, stages_, {.target = frontier_.target, .pins = frontier_.pins});
        std::vector<Scorer> scorers(workerCount(), Scorer(space));
        PlanArchive archive;
        for (const FrontierPoint* point : thinned(pointsToTry(step_, frontier_), splicedPlans))
            archive.offer(scorers.front().score(point->plan));
        // Any plan at all is worth more effort than a faster one.
        const auto trials = [&] { return affordableTrials(step_) * (runs(best_) ? 1 : 4); };
        for (int walks = 0; walks * movesInWalk < trials() && !isSettled(); walks += batch) {
            std::erase_if(failed_, [&](const FrontierPoint& point) { return !wouldGain(point.stepSeconds); });
            std::erase_if(failed_, [&](const FrontierPoint& point) { return !point.plan.offloaded.empty(); });
            std::ranges::stable_sort(failed_, {}, &FrontierPoint::neededBytes);
            std::vector<std::optional<FrontierPoint>> found(batch);
            forEachInParallel(batch, [&](int index, int worker) {
                Dice dice(walks + index + 1);
                const double rank = dice.fraction() * dice.fraction() * static_cast<double>(failed_.size());
                const FrontierPoint& start =
                    index == 0 || failed_.empty() ? best_ : failed_[static_cast<std::size_t>(rank)];
                scorers[worker].score(start.plan);
                Mutator mutator(space, archive, scorers[worker].aliveAtPeak(), walks + index + 1);
                found[index] = walkFrom(start, movesInWalk, mutator, scorers[worker]);
            });
            for (const std::optional<FrontierPoint>& point : found) {
                if (point) offer(*point);
            }
        }
    }

    std::optional<FrontierPoint> walkFrom(const FrontierPoint& start, int moves, Mutator& mutator,
                                          Scorer& scorer) const {
        // Scoring is cheap beside the allocator, so it weeds out most mutants first.
        constexpr int mutantsInMove = 4;
        const Ticks startTicks = scorer.score(start.plan).ticks;
        std::optional<FrontierPoint> reached;
        for (int mutants = moves * mutantsInMove; mutants > 0 && moves > 0; --mutants) {
            const FrontierPoint& from = reached ? *reached : start;
            Scored mutant = scorer.score(mutator.mutate(from.plan));
            const double seconds = start.stepSeconds + static_cast<double>(mutant.ticks - startTicks) * tickSeconds;
            if (mutant.peak > device_.poolBytes() || !wouldGain(seconds) || mutant.plan == from.plan) continue;
            --moves;
            FrontierPoint tried = triedOnDevice(step_, std::move(mutant.plan));
            if (runs(tried)) return tried;
            if (tried.neededBytes < from.neededBytes) reached = std::move(tried);
        }
        return reached;
    }

    const Step& step_;
    const Stages& stages_;
    const Frontier& frontier_;
    const Device& device_;
    std::stop_token stop_;
    FrontierPoint best_{.neededBytes = std::numeric_limits<Bytes>::max()};
    std::vector<FrontierPoint> failed_;
};

}  // namespace

FrontierPoint bestOnDevice(const Step& step, const Stages& stages, const Frontier& frontier,
                           const std::function<std::optional<BoundPlan>()>& fallback, const std::stop_token& stop) {
    return DeviceSearch(step, stages, frontier, stop).run(fallback);
}

std::vector<FrontierPoint> sampleOnDevice(const Step& step, const Frontier& frontier) {
    return withNeeds(step, thinned(pointsToTry(step, frontier), std::clamp(affordableTrials(step) / 4, 4, 96)));
}

}  // namespace tidemark
