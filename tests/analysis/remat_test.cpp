#include <QTest>
#include <queue>
#include <set>

#include "analysis/checkpoint/strategies/annealer.h"
#include "analysis/checkpoint/strategies/dtr.h"
#include "analysis/checkpoint/strategies/order_moves.h"
#include "tests/support/registry.h"

namespace tidemark::test {
namespace {

/// A forward pass with skip connections, then its mirror image. Without `inPlace`, node i allocates buffer i.
RematProblem randomTraining(Dice& dice, int layers, bool inPlace) {
    RematProblem problem{.reorderable = !inPlace};
    for (int index = 0; index < 2 * layers; ++index) {
        const bool forward = index < layers;
        problem.nodes.push_back({static_cast<double>(dice.between(1, 9)), forward || !inPlace});
        if (index > 0) problem.read(index - 1);
        if (!forward) problem.read(2 * layers - 1 - index);
        if (index > 1 && dice.chance(0.3)) problem.read(dice.between(std::max(0, index - 4), index - 2));
        problem.allocate(dice.between(1, 9));
        if (!inPlace || !forward || !dice.chance(0.4)) continue;
        problem.nodes.push_back({1});
        problem.change(index);
        if (index > 0) problem.read(index - 1);
    }
    return problem;
}

/// Straight from the definition, in quadratic time.
Bytes naivePeak(const RematProblem& problem, const std::vector<int>& order) {
    std::vector<Bytes> live(order.size());
    for (int buffer = 0; buffer < problem.buffers.size(); ++buffer) {
        int countedTo = 0;
        for (int run = 0; run < order.size(); ++run) {
            for (const auto& access : problem.nodes[order[run]].accesses) {
                if (access.buffer != buffer) continue;
                if (!access.reads()) countedTo = run;
                while (countedTo <= run) live[countedTo++] += problem.buffers[buffer].bytes;
            }
        }
    }
    return std::ranges::max(live);
}

/// The least cost of any order within the budget, or -1: shortest paths over what is held and what has run.
double cheapestPossible(const RematProblem& problem, Bytes budget) {
    const int count = static_cast<int>(problem.nodes.size());
    using Entry = std::tuple<double, int, int>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> open;
    std::set<std::pair<int, int>> seen;
    for (open.emplace(0, 0, 0); !open.empty();) {
        const auto [cost, held, ran] = open.top();
        open.pop();
        if (ran == (1 << count) - 1) return cost;
        if (!seen.emplace(held, ran).second) continue;
        Bytes bytes = 0;
        for (int node = 0; node < count; ++node) bytes += (held >> node & 1) * problem.buffers[node].bytes;
        for (int node = 0; node < count; ++node) {
            const auto isThere = [in = held](const auto& access) { return !access.reads() || in >> access.buffer & 1; };
            if (held >> node & 1) {
                open.emplace(cost, held ^ 1 << node, ran);
            } else if (bytes + problem.buffers[node].bytes <= budget &&
                       std::ranges::all_of(problem.nodes[node].accesses, isThere)) {
                open.emplace(cost + problem.nodes[node].cost, held | 1 << node, ran | 1 << node);
            }
        }
    }
    return -1;
}

}  // namespace

class RematTest : public QObject {
    Q_OBJECT
private Q_SLOTS:
    void editsKeepThePeakExact() {
        Dice dice(1);
        int kept = 0;
        for (int trial = 0; trial < 20; ++trial) {
            const RematProblem problem = randomTraining(dice, 3 + trial, trial % 2 == 0);
            EditableOrder order(problem);
            order.assign(problem.plainOrder());
            OrderMoves moves(problem, order, dice);
            for (int move = 0; move < 400; ++move) {
                const bool moved = move % 4 == 0   ? moves.addRepeat(30)
                                   : move % 4 == 1 ? moves.relievePeak(30)
                                   : move % 4 == 2 ? moves.removeRepeat()
                                                   : moves.shiftRun();
                const bool keep = moved && order.canRun() && dice.chance(0.7);
                keep ? order.keepEdits() : order.undoEdits();
                kept += keep;
                std::vector<int> runs = order.places();
                std::erase(runs, EditableOrder::vacant);
                QVERIFY(canRun(problem, runs));
                QCOMPARE(order.peak(), naivePeak(problem, runs));
                QCOMPARE(measureOrder(problem, runs).peak, order.peak());
                QCOMPARE(measureOrder(problem, runs).cost, order.cost());
            }
        }
        QVERIFY(kept > 1000);
    }

    void searchFindsTheOptimumOfSmallGraphs() {
        Dice dice(2);
        int solved = 0;
        for (int trial = 0; trial < 24; ++trial) {
            const RematProblem problem = randomTraining(dice, 4 + trial % 3, false);
            const Bytes budget = naivePeak(problem, problem.plainOrder()) * (70 + trial) / 100;
            const RematSchedule found = searchOrder(problem, plainSchedule(problem), budget, {});
            QVERIFY(canRun(problem, found.order));
            QCOMPARE(found.peak, naivePeak(problem, found.order));
            QCOMPARE(found.peak <= budget ? found.cost : -1, cheapestPossible(problem, budget));
            solved += found.peak <= budget;
        }
        QVERIFY(solved >= 12);
    }

    void searchIsRepeatableAndBeatsEviction() {
        Dice dice(3);
        const RematProblem problem = randomTraining(dice, 30, true);
        const Bytes budget = naivePeak(problem, problem.plainOrder()) / 2;
        const RematSchedule found = searchOrder(problem, plainSchedule(problem), budget, {});
        QVERIFY(canRun(problem, found.order) && found.peak <= budget);
        QCOMPARE(searchOrder(problem, plainSchedule(problem), budget, {}).order, found.order);
        QVERIFY(found.cost < evictOnline(problem, budget).value_or(RematSchedule()).cost);
    }

    void evictionStaysWithinTheBudget() {
        Dice dice(4);
        for (int trial = 0; trial < 20; ++trial) {
            const RematProblem problem = randomTraining(dice, 40 + 10 * trial, trial % 2 == 0);
            const Bytes plain = naivePeak(problem, problem.plainOrder());
            QCOMPARE(evictOnline(problem, plain).value_or(RematSchedule()).order, problem.plainOrder());
            const auto order = evictOnline(problem, plain / 2).value_or(RematSchedule()).order;
            QVERIFY(canRun(problem, order));
            QVERIFY(naivePeak(problem, order) <= plain / 2);
        }
    }

    void evictionPrefersCheapLargeAndStale() {
        const auto evicted = [](std::array<double, 2> costs, std::array<Bytes, 2> sizes) {
            RematProblem problem;
            for (int index = 0; index < 2; ++index) {
                problem.nodes.push_back({costs[index]});
                problem.allocate(sizes[index]);
            }
            problem.nodes.push_back({1});
            problem.allocate(5);
            problem.nodes.push_back({1});
            problem.read(0);
            problem.read(1);
            return evictOnline(problem, sizes[0] + sizes[1]).value_or(RematSchedule()).order;
        };
        QCOMPARE(evicted({1, 1}, {10, 10}), (std::vector{0, 1, 2, 0, 3}));
        QCOMPARE(evicted({9, 1}, {10, 10}), (std::vector{0, 1, 2, 1, 3}));
        QCOMPARE(evicted({1, 1}, {10, 90}), (std::vector{0, 1, 2, 1, 3}));
    }
};

TIDEMARK_SUITE(RematTest)

}  // namespace tidemark::test

#include "remat_test.moc"
