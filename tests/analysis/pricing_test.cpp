#include <QTest>
#include <numeric>

#include "analysis/checkpoint/frontier.h"
#include "analysis/pricing/bandwidth.h"
#include "analysis/simulation/pace.h"
#include "analysis/support/dice.h"
#include "analysis/timing/bottlenecks.h"
#include "src/io/devices.h"
#include "src/io/json.h"
#include "src/io/model_file.h"
#include "tests/support/refusal.h"
#include "tests/support/registry.h"
#include "tests/support/slow_trace.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

class PricingTest : public QObject {
    Q_OBJECT

    static double kernelSeconds(const Step& step) {
        double sum = 0;
        for (const Kernel& kernel : step.kernels) sum += kernel.seconds;
        return sum;
    }

    static Setup llamaSetup(std::int64_t batch) {
        Setup setup = defaultSetup();
        setup.dims = {{"batch", batch}, {"sequence", 1024}};
        return setup;
    }

    const std::shared_ptr<const Graph> llama_ = readModel(sourceFile("resources/samples/llama3_8b.pt2"));

private slots:
    void tilesNeverBeatTheRateAndLargeProductsReachIt() {
        const Processors h100(findDevice("h100"));
        constexpr double rate = 600e12;
        const auto share = [&](const Product& p, int alignment = 16) {
            return 2 * p.rows * p.columns * p.depth * p.batches / rate / tiledSeconds(h100, p, rate, 2, alignment);
        };
        Dice dice(1);
        for (int i = 0; i < 500; ++i) {
            const auto size = [&] { return 1.0 + dice.below(1 << dice.between(1, 14)); };
            QVERIFY(share({size(), size(), size(), 1.0 * dice.between(1, 4)}) <= 1 + 1e-9);
        }
        QVERIFY(share({8192, 8192, 8192}) > 0.95);
        // One tile for each of the 132 multiprocessors, and then one row more.
        QCOMPARE(share({12 * 256, 11 * 128, 4096}), 1.0);
        QVERIFY(share({12 * 256 + 1, 11 * 128, 4096}) < 0.75);
        QVERIFY(share({1 << 20, 16, 4096}) < 0.3);
        QVERIFY(share({8192, 8192, 8192}, 2) < 0.25);
    }

    void whatInstructionsLimitOnALargeCardIsNearerTheBandwidthOfASmallOne() {
        const auto share = [](const char* name, double channels) {
            const Device device = findDevice(name);
            return 1e9 / device.bytesPerSecond /
                   channelSeconds(device, {"cudnn_batch_norm"}, DType::Float32, 1e9, channels);
        };
        QVERIFY(std::abs(share("h200", 128) - 0.56) < 1e-9);
        QVERIFY(std::abs(share("h200", 32) - 0.14) < 1e-9);
        QCOMPARE(share("rtx3090", 128), 1.0);
        Device unstated = findDevice("a100");
        unstated.processors = 0;
        QVERIFY(std::abs(Processors(unstated).count / 108 - 1) < 0.15);
    }

    void aStepTakesAsLongAsItsSlowerSide() {
        Dice dice(2);
        for (int round = 0; round < 200; ++round) {
            std::vector<double> device(dice.between(1, 30)), host(device.size());
            for (double& seconds : device) seconds = dice.below(10);
            for (double& seconds : host) seconds = dice.below(10);
            const LaneTimes times = runLanes(device, {}, MicroBatch::Last, host);
            const double busy = std::reduce(device.begin(), device.end());
            QCOMPARE(times.microBatchSeconds, std::max(busy, std::reduce(host.begin(), host.end())));
            QCOMPARE(times.microBatchSeconds, busy + times.lanes.exposedSeconds());
        }
    }

    void plansOfAStepThatWaitsForPythonAreTimedOnTheLanes() {
        for (int seed = 0; seed < 4; ++seed) {
            Setup setup = defaultSetup();
            setup.optimizer = Optimizer::None;
            setup.device.dispatchSeconds = seed % 2 == 0 ? 1e-3 : 3e-5;
            const Simulation plain = simulate(randomModel(seed, 10), {setup});
            const Frontier frontier = searchFrontier(plain.step(), plain.baseline->stages());
            QVERIFY(frontier.points.size() > 1);
            for (const FrontierPoint& point : frontier.points) {
                const Evaluation evaluation = evaluate(plain.step(), point.plan);
                QVERIFY(std::abs(point.stepSeconds / evaluation.stepSeconds - 1) < 1e-9);
                QVERIFY(std::abs(evaluation.stepSeconds - evaluation.recomputedSeconds - plain.evaluation.stepSeconds) <
                        1e-9);
                QVERIFY(point.leastStepSeconds <= point.stepSeconds);
            }
            if (seed % 2 != 0) continue;
            const Uses uses(plain.step(), plain.evaluation.schedule);
            const Bottlenecks loads = bottlenecksOf(uses, slackOf(buildTaskGraph(uses)));
            QCOMPARE(loads.total.seconds, plain.evaluation.stepSeconds);
            QCOMPARE(rankBottlenecks(*plain.step().graph, loads, Grouping::Type).front().name, "(waiting for Python)");
            QCOMPARE(loads.communication.slack, 0.0);
            QVERIFY(paceOf(plain).hostWaitSeconds > 0 && !paceOf(plain).typicalError);
        }
    }

    void thePaceCountsTokensAndModelFlops() {
        const Simulation plain = simulate(llama_, {llamaSetup(4)});
        const Pace pace = paceOf(plain);
        QCOMPARE(*pace.tokensPerSecond, 4096 / plain.evaluation.stepSeconds);
        // Six FLOPs a token for each of the 7.5 billion weights in matrices, and a few percent more for attention.
        const double byRuleOfThumb = 6 * 7.5e9 * *pace.tokensPerSecond / 989e12;
        QVERIFY(*pace.flopsUtilisation > byRuleOfThumb && *pace.flopsUtilisation < 1.06 * byRuleOfThumb);
    }

    void aTunedDeviceCarriesATraceToAnotherBatch() {
        const Step step = buildStep(llama_, llamaSetup(2));
        VERIFY_REFUSED(tunedDevice(Baseline(step)), "needs a trace");
        Setup larger = llamaSetup(8);
        const double estimated = kernelSeconds(buildStep(llama_, larger));
        larger.device = readStoredDevice(storedDevice(tunedDevice(Baseline(step, slowTrace(step, 1.5)))));
        const Step tuned = buildStep(llama_, larger);
        QVERIFY(std::abs(kernelSeconds(tuned) / estimated - 1.5) < 1e-6);
        // A second trace corrects the first.
        larger.device = tunedDevice(Baseline(tuned, slowTrace(tuned, 2)));
        QVERIFY(std::abs(kernelSeconds(buildStep(llama_, larger)) / estimated - 3) < 1e-6);
    }
};

TIDEMARK_SUITE(PricingTest)

}  // namespace tidemark::test

#include "pricing_test.moc"
