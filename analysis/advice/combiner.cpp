#include "analysis/advice/combiner.h"

#include <algorithm>

#include "analysis/support/parallel.h"

namespace tidemark {
namespace {

bool weightsFit(const Simulation& simulation) {
    const std::vector<CategoryBytes>& live = simulation.evaluation.live;
    return live.empty() || live.front()[static_cast<int>(Category::Weights)] <= simulation.limit();
}

}  // namespace

Combiner::Result Combiner::combine(const std::vector<Change>& changes) {
    Result result{.weightsFitOnPresentHardware = weightsFit(trials_.present)};
    std::vector<Change> pile;
    for (auto change = changes.begin(); change != changes.end() && result.changes.empty(); ++change) {
        const Attempt outcome = attempt(changes.end() - change, [&](int further) {
            std::vector<Change> more = pile;
            more.insert(more.end(), change, change + further + 1);
            return more;
        });
        result.weightsFitOnPresentHardware |= outcome.weightsFit && change->price < Price::Hardware;
        if (outcome.possible) pile.push_back(*change);
        if (outcome.fits) result.changes = leastOf(pile);
    }
    return result;
}

std::vector<Change> Combiner::leastOf(std::vector<Change> pile) {
    if (attempt(1, [&](int) { return std::vector{pile.back()}; }).fits) return {pile.back()};
    for (auto index = std::ssize(pile) - 2; index >= 0; --index) {
        const auto without = [&](int earlier) {
            std::vector<Change> fewer = pile;
            fewer.erase(fewer.begin() + index - earlier);
            return fewer;
        };
        if (!attempt(index + 1, without).fits) continue;
        pile = without(0);
        index = std::ssize(pile) - 1;  // A later change may have been there only to override this one.
    }
    return pile;
}

/// Tries `listAt(0)` with a quick plan, and on spare cores the lists that will probably be asked for next, of
/// `count` in all. Changes override each other, so many lists come to a setup that has been tried.
Combiner::Attempt Combiner::attempt(std::ptrdiff_t count, const std::function<std::vector<Change>(int)>& listAt) {
    const auto known = [&](const Setup& setup) { return std::ranges::find(attempts_, setup, &Attempt::setup); };
    const Setup wanted = trials_.setupAfter(listAt(0));
    if (known(wanted) != attempts_.end()) return *known(wanted);
    const std::size_t first = attempts_.size();
    std::vector<std::vector<Change>> lists;
    for (int index = 0; index < count && std::ssize(lists) < ChangeTrials::atOnce(); ++index) {
        std::vector<Change> list = listAt(index);
        if (known(trials_.setupAfter(list)) != attempts_.end()) continue;
        attempts_.push_back({trials_.setupAfter(list)});
        lists.push_back(std::move(list));
    }
    forEachInParallel(static_cast<int>(lists.size()), [&](int index) {
        const std::optional<Simulation> tried = trials_.run(lists[index], ChangeTrials::Replan::ToFitAtAll);
        if (!tried) return;
        Attempt& outcome = attempts_[first + index];
        outcome.possible = true;
        outcome.fits = fitsAtAll(*tried);
        outcome.weightsFit = weightsFit(*tried);
    });
    return attempts_[first];
}

}  // namespace tidemark
