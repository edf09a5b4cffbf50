#include "analysis/checkpoint/strategies/order_moves.h"

#include <algorithm>

namespace tidemark {
namespace {

constexpr int drawsPerMove = 12;
constexpr int longestRemake = 48;

}  // namespace

OrderMoves::OrderMoves(const RematProblem& problem, EditableOrder& order, Dice& dice)
    : problem_(problem), order_(order), dice_(dice) {
    for (int buffer = 0; buffer < problem.buffers.size(); ++buffer) {
        if (problem.nodes[problem.buffers[buffer].makers[0]].repeatable) remakeable_.push_back(buffer);
    }
}

bool OrderMoves::addRepeat(double allowance) {
    if (remakeable_.empty()) return false;
    const int buffer = anyRemakeable();
    const auto uses = order_.usesOf(buffer);
    const int index = dice_.between(2, static_cast<int>(uses.size()) - 1);
    return uses[index].reads() && remake(buffer, uses[index - 1].place, uses[index], allowance);
}

bool OrderMoves::relievePeak(double allowance) {
    const int peak = order_.peakPlace();
    for (int draw = 0; draw < drawsPerMove && !remakeable_.empty(); ++draw) {
        const int buffer = anyRemakeable();
        const Use next = *order_.useFrom(buffer, peak);
        if (next.reads() && next.place > peak) return remake(buffer, peak, next, allowance);
    }
    return false;
}

bool OrderMoves::removeRepeat() {
    for (int draw = 0; draw < drawsPerMove && !remakeable_.empty(); ++draw) {
        const int buffer = anyRemakeable();
        const int copies = order_.runsOf(problem_.buffers[buffer].makers[0]);
        if (copies < 2) continue;
        // A copy goes together with the changes made to it in place.
        int toSkip = dice_.between(1, copies - 1);
        doomed_.clear();
        for (const Use& use : order_.usesOf(buffer)) {
            toSkip -= use.writes() && !use.reads();
            if (toSkip == -1 && use.writes()) doomed_.push_back(use.place);
        }
        for (; !doomed_.empty(); doomed_.pop_back()) {
            if (!isSpare(doomed_.back())) return false;
            eraseRun(doomed_.back());
        }
        eraseIdleSuspects();
        return true;
    }
    return false;
}

bool OrderMoves::shiftRun() {
    if (remakeable_.empty()) return false;
    const auto uses = order_.usesOf(anyRemakeable());
    const int from = uses[dice_.between(1, static_cast<int>(uses.size()) - 2)].place;
    const int node = order_.places()[from];
    if (!problem_.reorderable && from == order_.homeOf(node)) return false;

    // It stays after the first copy of each input, and before the first reader of each output.
    int low = problem_.reorderable ? -1 : order_.homeOf(node);
    int high = static_cast<int>(order_.places().size());
    for (const auto& access : problem_.nodes[node].accesses) {
        if (access.reads()) low = std::max(low, order_.usesOf(access.buffer)[1].place);
        if (!access.writes()) continue;
        const Use& next = order_.useFrom(access.buffer, from)[1];
        if (next.reads()) high = std::min(high, next.place);
    }
    if (dice_.chance(0.5)) {
        low = std::max(low, from - 4 * EditableOrder::spacing);
        high = std::min(high, from + 4 * EditableOrder::spacing);
    }
    const int to = vacancyBefore(dice_.chance(0.25) ? high : dice_.between(low + 1, high));
    if (to <= low) return false;
    eraseRun(from);
    order_.insert(node, to);
    suspectNeighbours(node, to);
    eraseIdleSuspects();
    return true;
}

bool OrderMoves::remake(int buffer, int after, Use reader, double allowance) {
    if (reader.place - after <= EditableOrder::spacing) return false;
    const int before = dice_.chance(0.7) ? reader.place : dice_.between(after + 1, reader.place);
    const bool done = insertWithAncestors(problem_.buffers[buffer].makers[reader.needs], before, allowance);
    if (done) eraseIdleSuspects();
    suspects_.clear();
    return done;
}

/// Works backwards from `place`. An input that is already freed there is either held longer or made again too.
bool OrderMoves::insertWithAncestors(int node, int place, double allowance) {
    const double eagerness = dice_.fraction() * 1.2;
    wanted_.assign(1, node);
    for (int inserted = 0; !wanted_.empty(); ++inserted) {
        const int next = wanted_.front();
        while (!wanted_.empty() && wanted_.front() == next) {
            std::ranges::pop_heap(wanted_);
            wanted_.pop_back();
        }
        place = vacancyBefore(place);
        allowance -= problem_.nodes[next].cost;
        const int earliest = problem_.reorderable ? 0 : order_.homeOf(next);
        if (!problem_.nodes[next].repeatable || place < earliest || allowance < 0 || inserted == longestRemake) {
            return false;
        }
        for (const auto& access : problem_.nodes[next].accesses) {
            if (!access.reads()) continue;
            const Use* later = order_.useFrom(access.buffer, place);
            const int maker = problem_.buffers[access.buffer].makers[access.needs];
            if (later[-1].leaves != access.needs ||
                (!later->reads() && problem_.nodes[maker].repeatable && dice_.chance(eagerness))) {
                wanted_.push_back(maker);
                std::ranges::push_heap(wanted_);
            }
        }
        order_.insert(next, place);
        suspectNeighbours(next, place);
    }
    return true;
}

int OrderMoves::vacancyBefore(int place) const {
    do --place;
    while (place >= 0 && order_.places()[place] != EditableOrder::vacant);
    return place;
}

bool OrderMoves::isSpare(int place) const {
    const int node = order_.places()[place];
    return node != EditableOrder::vacant && order_.runsOf(node) > 1 &&
           (problem_.reorderable || place != order_.homeOf(node));
}

bool OrderMoves::isIdle(int place) const {
    const int node = order_.places()[place];
    return std::ranges::none_of(problem_.nodes[node].accesses, [&](const auto& access) {
        return access.writes() && order_.useFrom(access.buffer, place)[1].reads();
    });
}

void OrderMoves::suspectNeighbours(int node, int place) {
    for (const auto& access : problem_.nodes[node].accesses) {
        const Use* use = order_.useFrom(access.buffer, place);
        if (use[-1].writes() && !use->reads()) suspects_.push_back(use[-1].place);
    }
}

void OrderMoves::eraseRun(int place) {
    const int node = order_.places()[place];
    order_.erase(place);
    suspectNeighbours(node, place);
}

void OrderMoves::eraseIdleSuspects() {
    while (!suspects_.empty()) {
        const int place = suspects_.back();
        suspects_.pop_back();
        if (isSpare(place) && isIdle(place)) eraseRun(place);
    }
}

}  // namespace tidemark
