#include "analysis/checkpoint/strategies/annealer.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "analysis/checkpoint/strategies/dtr.h"
#include "analysis/checkpoint/strategies/order_moves.h"
#include "analysis/support/parallel.h"

namespace tidemark {
namespace {

constexpr double cooling = 50;  ///< The first temperature over the last.
constexpr double priceStep = 1.015;

std::vector<int> runsAt(const std::vector<int>& places) {
    std::vector<int> order;
    std::ranges::remove_copy(places, std::back_inserter(order), EditableOrder::vacant);
    return order;
}

/// What the order's repeats cost on average; without any, what a cheap node does.
double typicalRepeatCost(const RematProblem& problem, const RematSchedule& schedule) {
    double plain = 0;
    for (const auto& node : problem.nodes) plain += node.cost;
    const double mean = plain / static_cast<double>(problem.nodes.size());
    const auto repeats = static_cast<double>(schedule.order.size() - problem.nodes.size());
    const double typical = repeats > 0 ? std::max((schedule.cost - plain) / repeats, mean / 1000) : mean / 4;
    return typical > 0 ? typical : 1;
}

/// Minimises cost plus a price on the bytes over budget. The price rises while the order does not fit and falls while
/// it does, which keeps the walk near the boundary, where the best orders are.
class Annealer {
public:
    Annealer(const RematProblem& problem, const RematSchedule& start, const Annealing& annealing)
        : problem_(problem),
          annealing_(annealing),
          dice_(annealing.seed),
          order_(problem),
          moves_(problem, order_, dice_),
          best_(start),
          peak_(start.peak) {
        spread(start.order);
    }

    RematSchedule run(const Cutoff& cutoff) {
        constexpr int batch = 32;
        const double typical = typicalRepeatCost(problem_, best_);
        const double fairPrice = best_.cost / static_cast<double>(std::max<Bytes>(1, peak_ - problem_.resident)) +
                                 typical / static_cast<double>(std::max<Bytes>(1, peak_));
        price_ = fairPrice / 4;
        for (std::int64_t done = 0; done < annealing_.moves; done += batch) {
            if (done % (16 * batch) == 0 && cutoff.reached()) break;
            const double progress = static_cast<double>(done) / static_cast<double>(annealing_.moves);
            const double temperature = annealing_.heat * typical * std::pow(cooling, -progress);
            for (int move = 0; move < batch; ++move) step(-temperature * std::log(dice_.fraction()));
            price_ = std::clamp(peak_ > annealing_.budget ? price_ * priceStep : price_ / priceStep, fairPrice / 1e4,
                                fairPrice * 1e4);
            if (editsSinceSpread_ > 2 * problem_.nodes.size()) spread(runsAt(order_.places()));
        }
        collectBest();
        return measureOrder(problem_, withoutIdleRepeats(problem_, best_.order));
    }

private:
    double penalty(Bytes peak) const {
        return price_ * static_cast<double>(std::max<Bytes>(0, peak - annealing_.budget));
    }

    /// Makes one move, and keeps it if it loses no more than `tolerance`.
    void step(double tolerance) {
        const double ceiling = order_.cost() + penalty(peak_) + tolerance;
        if (!move(ceiling) || !order_.canRun() || order_.cost() > ceiling ||
            order_.cost() + penalty(order_.peak()) > ceiling) {
            order_.undoEdits();
            return;
        }
        peak_ = order_.peak();
        for (const auto& edit : order_.edits()) changedSinceBest_.push_back(edit.place);
        editsSinceSpread_ += order_.edits().size();
        order_.keepEdits();
        if (RematSchedule{{}, peak_, order_.cost()}.betterThan(best_, annealing_.budget)) markBest();
    }

    bool move(double ceiling) {
        const double kind = dice_.fraction();
        if (kind < 0.3) return moves_.shiftRun();
        if (kind < 0.6) {
            if (!moves_.removeRepeat() || !order_.canRun()) return false;
            while (dice_.chance(0.5) && order_.peak() > annealing_.budget) {
                if (!moves_.relievePeak(ceiling - order_.cost()) || !order_.canRun()) return false;
            }
            return true;
        }
        const double allowance = ceiling - order_.cost();
        return dice_.chance(0.6) ? moves_.relievePeak(allowance) : moves_.addRepeat(allowance);
    }

    /// Copies only what changed: on a large graph nearly every kept move is a new best for a while.
    void markBest() {
        for (const int place : changedSinceBest_) bestPlaces_[place] = order_.places()[place];
        changedSinceBest_.clear();
        best_.order.clear();
        best_.peak = peak_;
        best_.cost = order_.cost();
    }

    void collectBest() {
        if (best_.order.empty()) best_.order = runsAt(bestPlaces_);
    }

    void spread(const std::vector<int>& runs) {
        collectBest();
        order_.assign(runs);
        bestPlaces_ = order_.places();
        changedSinceBest_.clear();
        editsSinceSpread_ = 0;
    }

    const RematProblem& problem_;
    Annealing annealing_;
    Dice dice_;
    EditableOrder order_;
    OrderMoves moves_;
    RematSchedule best_;  ///< Its order is empty while `bestPlaces_` stands for it.
    std::vector<int> bestPlaces_, changedSinceBest_;
    std::size_t editsSinceSpread_ = 0;
    Bytes peak_;
    double price_ = 0;
};

}  // namespace

Cutoff Cutoff::after(std::optional<double> seconds, std::stop_token stop) {
    Cutoff cutoff{std::nullopt, std::move(stop)};
    constexpr double year = 3e7;  // Far longer would overflow the clock.
    if (seconds) {
        const std::chrono::duration<double> span(std::min(*seconds, year));
        cutoff.deadline = std::chrono::steady_clock::now() + std::chrono::duration_cast<std::chrono::nanoseconds>(span);
    }
    return cutoff;
}

bool Cutoff::reached() const {
    return stop.stop_requested() || (deadline && std::chrono::steady_clock::now() >= *deadline);
}

RematSchedule anneal(const RematProblem& problem, const RematSchedule& start, const Annealing& annealing,
                     const Cutoff& cutoff) {
    if (problem.nodes.empty() || cutoff.reached()) return start;
    return Annealer(problem, start, annealing).run(cutoff);
}

RematSchedule searchOrder(const RematProblem& problem, const RematSchedule& start, Bytes budget, const Cutoff& cutoff) {
    RematSchedule best = start;
    const auto unbeatable = [&] { return best.peak <= budget && best.order.size() == problem.nodes.size(); };
    if (unbeatable()) return best;
    if (const auto online = evictOnline(problem, budget); online && online->betterThan(best, budget)) best = *online;

    // Each round is longer than the last. Half of its runs refine the best order, and half start afresh.
    constexpr int runsPerRound = 8, fixedRounds = 4;
    constexpr std::int64_t longestRun = 1'000'000'000;
    std::int64_t moves = std::clamp<std::int64_t>(200 * std::ssize(problem.nodes), 2'000, 100'000);
    for (int round = 0; (cutoff.deadline || round < fixedRounds) && !cutoff.reached(); ++round) {
        std::vector<RematSchedule> results(runsPerRound);
        forEachInParallel(runsPerRound, [&](int run) {
            const bool refine = run % 2 == 0;
            const double heat = (refine ? 0.1 : 1) * (1 + run);
            const auto seed = static_cast<std::uint64_t>(round) * runsPerRound + run;
            results[run] = anneal(problem, refine ? best : start, {budget, moves, heat, seed}, cutoff);
        });
        for (auto& result : results) {
            if (result.betterThan(best, budget)) best = std::move(result);
        }
        if (unbeatable()) break;
        moves = std::min(moves * 3 / 2, longestRun);
    }
    return best;
}

}  // namespace tidemark
