#include <QTest>
#include <map>
#include <random>

#include "analysis/checkpoint/strategies/revolve.h"
#include "tests/support/registry.h"
#include "tests/support/rotor_chain.h"

namespace tidemark::test {
namespace {

constexpr long neverFits = 1L << 40;

/// The recurrence as it is published, with no table and no pruning.
long naiveMakespan(const RotorChain& c, int m, int i, int l) {
    if (m < 0) return neverFits;
    if (i == l) return m >= c.need(i) ? c.f[i] + c.b[i] : neverFits;
    if (m < c.floor(i, l)) return neverFits;
    long best = naiveMakespan(c, m, i, i) + naiveMakespan(c, m - c.xbar[i + 1], i + 1, l);
    long forward = 0;
    for (int j = i + 1; j <= l; ++j) {
        forward += c.f[j - 1];
        best = std::min(best, forward + naiveMakespan(c, m - c.x[j], j, l) + naiveMakespan(c, m, i, j - 1));
    }
    return std::min(best, neverFits);
}

RotorChain randomChain(std::mt19937& random, int stages) {
    const auto row = [&](int size, int most) {
        std::vector<int> values(size);
        for (int& value : values) value = static_cast<int>(random() % (most + 1));
        return values;
    };
    RotorChain chain{row(stages, 30),    row(stages, 60), row(stages + 1, 3),
                     row(stages + 1, 9), row(stages, 3),  row(stages, 4)};
    for (int i = 0; i <= stages; ++i) chain.xbar[i] += chain.x[i];
    return chain;
}

long choose(int n, int k) {
    long result = 1;
    for (int i = 1; i <= n - k; ++i) result = result * (k + i) / i;
    return n < k ? 0 : result;
}

}  // namespace

class ChainSolverTest : public QObject {
    Q_OBJECT
private Q_SLOTS:
    void equalsTheNaiveRecursion() {
        std::mt19937 random(1);
        int recomputing = 0;
        for (int trial = 0; trial < 60; ++trial) {
            const RotorChain chain = randomChain(random, 1 + trial % 10);
            const ChainSolver solver(chain.stages(), 70);
            for (int memory = 0; memory <= 70; ++memory) {
                const auto stretches = solver.solve(memory);
                const long got = stretches ? chain.makespan(*stretches, memory).value_or(-1) : neverFits;
                QCOMPARE(got, naiveMakespan(chain, memory, 0, chain.loss()));
                recomputing += stretches && !stretches->empty();
            }
        }
        QVERIFY(recomputing > 500);
    }

    void stretchesRespectWhatCannotBeSpanned() {
        std::vector<ChainStage> chain(12, {1, 1, 5, 1, 6, 1});
        chain[3].recomputable = false;
        chain[8].joinsPrevious = false;
        const ChainSolver solver(chain, 70);
        QVERIFY(solver.solve(20));
        for (int memory = 0; memory <= 70; ++memory) {
            for (const Range stretch : solver.solve(memory).value_or(std::vector<Range>())) {
                QVERIFY(!stretch.contains(3) && !stretch.contains(Range{7, 9}));
            }
        }
    }

    void revolveMeetsGriewanksClosedForm() {
        for (int steps = 1; steps <= 130; ++steps) {
            for (const int markers : {1, 2, 3, 4, 5, 8, 13, 40, 200}) {
                int repeats = 0;
                while (choose(markers + repeats, markers) < steps) ++repeats;
                long repeated = 0;
                std::map<int, std::vector<int>> markersFor;  // By step: the markers held while it is reversed.
                for (const Range stretch : revolveStretches(steps, markers)) {
                    repeated += stretch.size();
                    // Its marker is held from here to the end of the stretch around it.
                    auto held = markersFor[stretch.begin];
                    held.push_back(stretch.begin);
                    QVERIFY(held.size() <= markers);
                    markersFor[stretch.end] = held;
                }
                QCOMPARE(repeated, repeats * steps - choose(markers + repeats, markers + 1));
            }
        }
    }
};

TIDEMARK_SUITE(ChainSolverTest)

}  // namespace tidemark::test

#include "chain_solver_test.moc"
