#include "analysis/checkpoint/planner/combine.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

namespace tidemark {
namespace {

/// A way to treat all units from some unit on. What earlier units hold only adds to its peak, so one list of the best
/// tails serves every budget.
struct Tail {
    Bytes peak = INT64_MAX;
    Ticks ticks = 0;
    int option = -1;
    int rest = -1;     ///< Among the tails after the option.
    Bytes others = 0;  ///< Of all its options.
};

using Tails = std::vector<Tail>;  ///< By rising time and falling peak.

/// Of tails whose times are within 0.1% of each other, only the lowest is kept.
int timeBucket(Ticks ticks) {
    constexpr int ignoredBits = 13;
    return static_cast<int>(
        (std::bit_cast<std::uint32_t>(static_cast<float>(ticks + 1)) - std::bit_cast<std::uint32_t>(1.0F)) >>
        ignoredBits);
}

class TailFinder {
public:
    Tails best(const std::vector<Option>& options, const std::vector<Tails>& tails) {
        constexpr std::size_t exactUpTo = 4000;
        std::size_t total = 0;
        for (const Option& option : options) total += tails[option.end].size();
        Tails found;
        int lowest = static_cast<int>(buckets_.size());
        int highest = -1;
        for (int index = 0; index < std::ssize(options); ++index) {
            const Option& option = options[index];
            const Tails& rests = tails[option.end];
            for (int rest = 0; rest < std::ssize(rests); ++rest) {
                const Tail& later = rests[rest];
                const Tail tail{option.others + std::max(option.peak + later.others, option.held + later.peak),
                                option.ticks + later.ticks, index, rest, option.others + later.others};
                if (total <= exactUpTo) {
                    found.push_back(tail);
                } else if (const int bucket = timeBucket(tail.ticks);
                           std::pair(tail.peak, tail.ticks) <
                           std::pair(buckets_[bucket].peak, buckets_[bucket].ticks)) {
                    buckets_[bucket] = tail;
                    lowest = std::min(lowest, bucket);
                    highest = std::max(highest, bucket);
                }
                if (tail.peak == option.peak) break;  // A thriftier rest would not lower it.
            }
        }
        std::ranges::stable_sort(found, {}, [](const Tail& tail) { return std::pair(tail.ticks, tail.peak); });
        for (int bucket = lowest; bucket <= highest; ++bucket) {
            if (buckets_[bucket].option >= 0) found.push_back(std::exchange(buckets_[bucket], {}));
        }
        Bytes least = INT64_MAX;
        Tails front;
        for (const Tail& tail : found) {
            if (tail.peak < least) least = front.emplace_back(tail).peak;
        }
        return front;
    }

private:
    Tails buckets_ = Tails(timeBucket(INT64_MAX - 1) + 1);
};

/// Evenly along the curve, with both axes scaled to its extent.
std::vector<int> spreadAlong(const Tails& tails, int most) {
    const auto along = [&](const Tail& tail) {
        return static_cast<double>(tails.front().peak - tail.peak) /
                   static_cast<double>(tails.front().peak - tails.back().peak + 1) +
               std::sqrt(static_cast<double>(tail.ticks - tails.front().ticks) /
                         static_cast<double>(tails.back().ticks - tails.front().ticks + 1));
    };
    std::vector<int> chosen{0};
    for (int index = 1; index < std::ssize(tails); ++index) {
        if (std::ssize(tails) <= most || index + 1 == std::ssize(tails) ||
            along(tails[index + 1]) - along(tails[chosen.back()]) > 2.0 / most)
            chosen.push_back(index);
    }
    return chosen;
}

}  // namespace

std::vector<std::vector<const Option*>> combineOptions(const SearchSpace& space, const OptionTable& table, int most,
                                                       const std::stop_token& stop) {
    const int units = static_cast<int>(table.size());
    std::vector<Tails> tails(units + 1);
    tails[units] = {{0, 0}};
    TailFinder finder;
    for (int unit = units - 1; unit >= 0; --unit) {
        if (stop.stop_requested()) return {};
        tails[unit] = finder.best(table[unit], tails);
    }
    // Nothing is gained below the update's own peak. The estimates can be a little low, hence a margin.
    Tails& whole = tails.front();
    const auto enough = std::ranges::find_if(
        whole, [&](const Tail& tail) { return tail.peak <= space.updatePeak - space.updatePeak / 200; });
    if (enough != whole.end()) whole.erase(enough + 1, whole.end());

    std::vector<std::vector<const Option*>> combinations;
    for (int index : spreadAlong(whole, most)) {
        auto& combination = combinations.emplace_back();
        for (int unit = 0; unit < units; unit = combination.back()->end) {
            combination.push_back(&table[unit][tails[unit][index].option]);
            index = tails[unit][index].rest;
        }
    }
    return combinations;
}

BoundPlan planOf(const std::vector<const Option*>& combination) {
    BoundPlan plan;
    for (const Option* option : combination) append(plan, option->plan);
    return plan;
}

BoundPlan sortedPlanOf(const SearchSpace& space, const std::vector<const Option*>& combination) {
    const auto& calls = space.step.graph->calls;
    std::map<int, std::vector<int>> placesOfKind;
    for (int place = 0; place < std::ssize(combination); ++place) {
        const Stage& unit = space.units[combination[place]->end - 1];
        const bool single = combination[place]->end == (place == 0 ? 0 : combination[place - 1]->end) + 1;
        if (single && unit.kind >= 0 && unit.recomputable() && !space.isLocked(unit.kernels))
            placesOfKind[unit.kind].push_back(place);
    }
    std::vector<const Option*> moved = combination;
    for (const auto& [kind, places] : placesOfKind) {
        std::vector<int> order = places;
        std::ranges::stable_sort(
            order, {}, [&](int place) { return std::pair(-combination[place]->ticks, combination[place]->held); });
        for (std::size_t i = 0; i < places.size(); ++i) moved[places[i]] = combination[order[i]];
    }
    BoundPlan plan;
    for (std::size_t place = 0; place < combination.size(); ++place) {
        BoundPlan part = moved[place]->plan;
        const Stage& from = space.units[moved[place]->end - 1];
        const Stage& to = space.units[combination[place]->end - 1];
        if (&from != &to) {
            const int shift = to.kernels.begin - from.kernels.begin;
            for (int& kernel : part.dropped) {
                if (!space.canDrop(kernel += shift)) return planOf(combination);
            }
            for (BoundPlan::Region& region : part.regions) {
                const Range expected{kernelsOf(space.step, region).begin + shift,
                                     kernelsOf(space.step, region).end + shift};
                for (int& kernel : region.kept) kernel += shift;
                for (CallId& member : region.members)
                    member.value = std::clamp(member.value + to.members.front().value - from.members.front().value, 0,
                                              calls.count() - 1);
                if (kernelsOf(space.step, region) != expected || !space.canRecompute(region.members))
                    return planOf(combination);
            }
        }
        append(plan, part);
    }
    return plan;
}

}  // namespace tidemark
