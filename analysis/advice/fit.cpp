#include "analysis/advice/fit.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "analysis/checkpoint/quick_plans.h"
#include "analysis/step/sizes.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

FreeSize sizeToGrow(const Step& step, const std::string& label) {
    const std::vector<FreeSize> sizes = freeSizesOf(step);
    if (sizes.empty()) refuse("the graph was exported at fixed sizes; {}", captureAdvice);
    if (label.empty()) return sizes.front();
    const auto found = std::ranges::find(sizes, symbolNamed(*step.graph, label).label, &FreeSize::label);
    if (found == sizes.end()) refuse("the size {} depends on data, so it cannot be chosen", label);
    return *found;
}

/// Trials at any value of one size, each simulated once.
class SizeTrials {
public:
    SizeTrials(const Step& step, std::string label, const FitRequest& request)
        : step_(step), label_(std::move(label)), request_(request) {}

    /// `checkpointed` is the lean plan, which only says whether the size can fit.
    const SizePoint& at(std::int64_t size) {
        if (const auto known = points_.find(size); known != points_.end()) return known->second;
        return points_[size] = simulate(size, false);
    }

    /// `checkpointed` recomputes no more than it must.
    SizePoint fastestAt(std::int64_t size) const { return simulate(size, true); }

private:
    SizePoint simulate(std::int64_t size, bool fastest) const {
        throwIfStopped(request_.stop);
        const Step step = buildStep(step_.graph, withSize(step_, label_, size));
        const Trials trials(step, request_.budget);
        SizePoint point{sized(trials.run({}), size)};
        if (point.plain.fits() || step.backward.empty()) return point;
        point.checkpointed =
            sized(fastest ? trials.runQuickPlan() : trials.run(leanQuickPlan(step, findStages(step))), size);
        return point;
    }

    SizedTrial sized(Trial trial, std::int64_t size) const {
        const Setup& setup = step_.setup;
        const double batches = static_cast<double>(setup.ranks) * (setup.mode == Mode::Train ? setup.accumulate : 1);
        const double throughput = static_cast<double>(size) * batches / trial.stepSeconds;
        return {std::move(trial), size, throughput};
    }

    const Step& step_;
    std::string label_;
    const FitRequest& request_;
    std::map<std::int64_t, SizePoint> points_;
};

/// The size at which `spare` is not negative while at the next it is, from `low`, where it is not. Memory is close to
/// linear in a size, so the secant gets there in a few trials; bisection takes over where it stalls.
std::int64_t lastThatFits(std::int64_t low, std::int64_t most, const std::function<double(std::int64_t)>& spare) {
    constexpr double fastestGrowth = 32;
    std::int64_t high = most + 1;
    std::int64_t latest = low;
    std::int64_t before = low;
    for (int slow = 0; high - low > 1;) {
        const std::int64_t width = high - low;
        const auto from = static_cast<double>(low);
        const double slope =
            latest == before ? 0 : (spare(latest) - spare(before)) / static_cast<double>(latest - before);
        double guess = slope < 0 ? static_cast<double>(latest) - spare(latest) / slope : from * fastestGrowth;
        if (high > most) {
            guess = std::clamp(guess, from + std::ldexp(1, std::max(0, slow - 2)),
                               std::max(from * fastestGrowth, from + std::ldexp(1, slow)));
        } else if (slow >= 3 || guess < from || guess > static_cast<double>(high)) {
            guess = from + static_cast<double>(width) / 2;
        }
        before = latest;
        latest = static_cast<std::int64_t>(std::clamp(guess, from + 1, static_cast<double>(high - 1)));
        (spare(latest) >= 0 ? low : high) = latest;
        slow = 2 * (high - low) > width + 1 ? slow + 1 : 0;
    }
    return low;
}

double spareOf(const Trial& trial) {
    return static_cast<double>(trial.limitBytes - trial.peakBytes);
}

}  // namespace

std::vector<FreeSize> freeSizesOf(const Step& step) {
    std::vector<FreeSize> sizes;
    for (std::size_t i = 0; i < step.symbols.size(); ++i) {
        const Symbol& symbol = step.graph->symbols[i];
        if (symbol.dependsOnData) continue;
        auto size = std::ranges::find(sizes, symbol.label, &FreeSize::label);
        if (size == sizes.end()) size = sizes.insert(size, {symbol.label, step.symbols[i]});
        size->min = std::max(size->min, leastValueOf(symbol));
        size->max = std::min(size->max, symbol.max);
    }
    std::ranges::stable_sort(sizes, {}, [](const FreeSize& size) {
        return size.label == "batch" ? 0 : size.label == "sequence" ? 1 : 2;
    });
    return sizes;
}

Setup withSize(const Step& step, const std::string& label, std::int64_t value) {
    Setup setup = step.setup;
    setup.inputs.clear();
    setup.dims.clear();
    for (std::size_t i = 0; i < step.symbols.size(); ++i) {
        const Symbol& symbol = step.graph->symbols[i];
        if (symbol.dependsOnData ? step.symbols[i] != symbol.max : step.symbols[i] != symbol.exported)
            setup.dims[symbol.label] = step.symbols[i];
    }
    setup.dims[label] = value;
    return setup;
}

Largest largestThatFits(const Step& step, const FitRequest& request) {
    Largest largest{sizeToGrow(step, request.label)};
    const std::int64_t least = largest.size.min;
    const std::int64_t most = std::min(largest.size.max, largestSize);
    SizeTrials trials(step, largest.size.label, request);
    trials.at(least);  // A fault at the smallest size is the user's to see; at a larger one it only ends the search.
    const auto spare = [&](std::int64_t size, bool withCheckpoints) {
        try {
            const SizePoint& point = trials.at(size);
            return spareOf(withCheckpoints && point.checkpointed ? *point.checkpointed : point.plain);
        } catch (const InputError&) {
            return -0x1p62;
        }
    };
    if (spare(least, false) >= 0)
        largest.plain =
            trials.at(lastThatFits(least, most, [&](std::int64_t size) { return spare(size, false); })).plain;
    largest.checkpointed = largest.plain;
    const std::int64_t next = largest.plain ? largest.plain->size + 1 : least;
    if (next <= most && spare(next, true) >= 0) {
        const SizePoint point =
            trials.fastestAt(lastThatFits(next, most, [&](std::int64_t size) { return spare(size, true); }));
        largest.checkpointed = point.checkpointed.value_or(point.plain);
    }
    return largest;
}

std::vector<SizePoint> sweepSize(const Step& step, const Largest& largest, const FitRequest& request) {
    constexpr int evenPoints = 8;
    const FreeSize& free = largest.size;
    std::set<std::int64_t> sizes{free.min, free.value};
    for (const auto& trial : {largest.plain, largest.checkpointed}) {
        if (trial) sizes.insert({trial->size, (trial->size + free.min) / 2});
    }
    const std::int64_t reach = largest.checkpointed ? largest.checkpointed->size : free.value;
    const auto stride = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(reach / evenPoints + 1)));
    for (std::int64_t size = stride; size <= std::max<std::int64_t>(reach, 3) + stride; size += stride)
        sizes.insert(std::clamp(size, free.min, free.max));

    const SizeTrials trials(step, free.label, request);
    std::vector<SizePoint> points;
    for (const std::int64_t size : sizes) {
        try {
            points.push_back(trials.fastestAt(size));
        } catch (const InputError&) {
            // The graph does not hold at this size; the chart goes without it.
        }
    }
    return points;
}

}  // namespace tidemark
