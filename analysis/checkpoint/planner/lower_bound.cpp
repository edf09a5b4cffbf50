#include "analysis/checkpoint/planner/lower_bound.h"

#include <algorithm>
#include <set>

#include "analysis/checkpoint/planner/tradeoff.h"
#include "analysis/support/parallel.h"

namespace tidemark {
namespace {

/// Long models are cut into pieces whose inputs count as free. That only loosens the bound, and identical pieces are
/// solved once.
std::vector<Range> piecesOf(const SearchSpace& space) {
    constexpr int longest = 800;
    std::vector<Range> pieces;
    for (int unit = 0; unit < std::ssize(space.units); ++unit) {
        if (pieces.empty() || kernelsOf(space.units, {pieces.back().begin, unit + 1}).size() > longest)
            pieces.push_back({unit, unit});
        pieces.back().end = unit + 1;
    }
    return pieces;
}

/// The optimum is concave in the price, so a chord between two solved prices lies below it.
double leastCostAt(const std::vector<Tradeoff>& curve, double price) {
    const auto cost = [](const Tradeoff& at) { return at.seconds + at.price * static_cast<double>(at.held); };
    const auto above = std::ranges::upper_bound(curve, price, {}, &Tradeoff::price);
    if (above == curve.end()) return cost(curve.back());
    const Tradeoff& below = *(above - 1);
    return cost(below) + (cost(*above) - cost(below)) * (price - below.price) / (above->price - below.price);
}

}  // namespace

LowerBound::LowerBound(const SearchSpace& space, const std::vector<int>& instants, const std::stop_token& stop) {
    constexpr int mostCuts = 32;
    const Step& step = space.step;
    const std::vector<Range> pieces = piecesOf(space);
    Tradeoffs tradeoffs;
    for (const int instant : instants) {
        Table<StorageId, char> inUse(step.storages.size(), 0);
        Bytes unavoidable = space.fixedAt[instant];
        for (const Save& save : step.saves) {
            const Storage& storage = step.storages[save.storage];
            if (!save.use.contains(instant) || storage.role != StorageRole::Activation || inUse[save.storage] != 0)
                continue;
            inUse[save.storage] = 1;
            unavoidable += storage.bytes;
        }
        std::vector<const std::vector<Tradeoff>*> curves(pieces.size());
        forEachInParallel(static_cast<int>(pieces.size()), [&](int piece) {
            if (stop.stop_requested()) return;
            const Window window = space.windowOf(pieces[piece]);
            std::vector<Save> later;
            std::copy_if(step.saves.begin() + window.saves.begin, step.saves.begin() + window.saves.end,
                         std::back_inserter(later), [&](const Save& save) { return save.use.begin > instant; });
            const auto isFree = [&](StorageId id) {
                return inUse[id] != 0 || step.storages[id].creator < window.forward.begin;
            };
            curves[piece] = &tradeoffs.of(holdProblem(
                                              step, window.forward, later, [](int) { return true; }, isFree),
                                          mostCuts);
        });
        if (stop.stop_requested()) return;
        std::set<double> prices;
        for (const auto* curve : curves) {
            for (const Tradeoff& tradeoff : *curve) prices.insert(tradeoff.price);
        }
        for (const double price : prices) {
            Line& line = lines_.emplace_back(Line{price, price * static_cast<double>(unavoidable)});
            for (const auto* curve : curves) line.cost += leastCostAt(*curve, price);
        }
    }
}

double LowerBound::recomputedSeconds(Bytes budget) const {
    double least = 0;
    for (const Line& line : lines_) least = std::max(least, line.cost - line.price * static_cast<double>(budget));
    return least;
}

}  // namespace tidemark
