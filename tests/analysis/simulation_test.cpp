#include "analysis/simulation/simulation.h"

#include <QTest>

#include "analysis/advice/advice.h"
#include "analysis/checkpoint/quick_plans.h"
#include "src/io/model_file.h"
#include "src/io/setup_options.h"
#include "tests/support/registry.h"
#include "tests/support/slow_trace.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

class SimulationTest : public QObject {
    Q_OBJECT

    const std::shared_ptr<const Graph> llama_ = readModel(sourceFile("tests/fixtures/exports/llama_small.pt2"));

    Simulation simulated(const SetupOptions& options, const std::optional<Budget>& budget = {}) const {
        return simulate(llama_, {.setup = parseSetup(options), .budget = budget});
    }

    static Simulation measuredAs(const Simulation& estimated, double factor) {
        return Simulation(baselineOf(estimated.step(), slowTrace(estimated.step(), factor)), {}, estimated.budget);
    }

private Q_SLOTS:
    void aTraceIsComparedWithTheEstimate() {
        Setup setup = parseSetup({});
        setup.device.dispatchSeconds = 0;  // So small a step would wait for the host, however slow its kernels.
        const Simulation estimated = simulate(llama_, {setup});
        const Simulation measured = measuredAs(estimated, 2);
        QCOMPARE(measured.evaluation.stepSeconds, 2 * estimated.evaluation.stepSeconds);
        QCOMPARE(measured.estimatedSeconds(), estimated.evaluation.stepSeconds);
        QCOMPARE(measured.measured()->predictedSeconds, estimated.evaluation.stepSeconds);
        QVERIFY(measured.measured()->summary().find("predicted 50.0% lower") != std::string::npos);
        QCOMPARE(measured.secondsBeside(estimated), estimated.secondsBeside(measured));
        QCOMPARE(measured.secondsBeside(measured), measured.evaluation.stepSeconds);
    }

    void aTraceDoesNotMakeOtherSetupsLookFaster() {
        const Simulation estimated = simulated({{"dim", "batch=64"}}, parseBudget("70%"));
        const std::vector<Advice> without = advise(estimated), with = advise(measuredAs(estimated, 2));
        QCOMPARE(with.size(), without.size());
        for (const Advice& advice : with) {
            if (!advice.plan.offload.empty()) continue;  // Slower kernels leave the link more time.
            const auto same = std::ranges::find(without, advice.title, &Advice::title);
            QVERIFY2(same != without.end() && std::abs(advice.timeChange - same->timeChange) < 0.005,
                     advice.text().c_str());
        }
        const auto split = std::ranges::find(with, "2 micro-batches of 32", &Advice::title);
        QVERIFY(split != with.end() && split->timeChange > 0);
    }

    void aShareIsOfThePeakWithTheWholeLoss() {
        const Bytes whole = simulated({{"dim", "batch=16"}}).evaluation.peakBytes;
        const Simulation chunked = simulated({{"dim", "batch=16"}, {"loss-chunks", "8"}}, parseBudget("50%"));
        QVERIFY(chunked.evaluation.peakBytes < whole * 0.95);
        QCOMPARE(chunked.baseline->unplanned().peakBytes, whole);
        QCOMPARE(chunked.limit(), whole / 2);
        QVERIFY(chunked.baseline->propose({Strategy::Chain, parseBudget("99%")}).plan->empty());
        QCOMPARE(measuredAs(chunked, 2).baseline->unplanned().stepSeconds,
                 2 * chunked.baseline->unplanned().stepSeconds);
    }

    void theVerdictAsksTheBudgetAndTheDevice() {
        const Simulation small = simulated({}), tight = simulated({}, parseBudget("90%"));
        QVERIFY(small.verdict() == Verdict::Fits && small.fits() && small.runsOnDevice());
        QCOMPARE(small.spareBytes(), small.step().setup.device.capacity - small.deviceUse().neededBytes);
        QVERIFY(tight.verdict() == Verdict::OverLimit && !tight.fits() && tight.runsOnDevice());
        const Simulation huge = simulated({{"dim", "batch=4k"}}, parseBudget("100%"));
        QVERIFY(huge.verdict() == Verdict::OverDevice && huge.fits() && !huge.runsOnDevice());
        QCOMPARE(huge.spareBytes(), small.limit() - huge.deviceUse().neededBytes);
        QCOMPARE(simulated({}, parseBudget("3slots")).limit(), small.limit());
    }

    void aDigestSimulatesToItsOwnFigures() {
        const Simulation plain = measuredAs(simulated({}, parseBudget("80%")), 3);
        const Simulation planned(plain.baseline, recomputeFirstStages(plain.step(), plain.baseline->stages(), 4),
                                 plain.budget);
        const Digest digest = planned.digest();
        const Simulation again = simulate(llama_, digest);
        QVERIFY(again.plan == planned.plan && again.leftOut.empty() && digest.peakBytes < plain.evaluation.peakBytes);
        QCOMPARE(again.evaluation.peakBytes, digest.peakBytes);
        QCOMPARE(again.evaluation.stepSeconds, digest.stepSeconds);
        QCOMPARE(again.limit(), digest.limitBytes);
    }

    void whatDoesNotFitTheStepIsLeftOutAndNamed() {
        const Simulation simulation = simulate(llama_, {.setup = parseSetup({{"device", "cpu"}}),
                                                        .plan = {{{{{"absent"}}}}},
                                                        .trace = slowTrace(simulated({}).step(), 1)});
        QCOMPARE(simulation.leftOut.size(), 2);
        QVERIFY(simulation.leftOut[0].find("recorded on a GPU") != std::string::npos && !simulation.measured());
        QVERIFY(simulation.leftOut[1].find("absent") != std::string::npos && simulation.plan.empty());
    }
};

TIDEMARK_SUITE(SimulationTest)

}  // namespace tidemark::test

#include "simulation_test.moc"
