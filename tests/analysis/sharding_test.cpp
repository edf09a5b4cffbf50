#include <QTest>

#include "analysis/checkpoint/frontier.h"
#include "analysis/memory/evaluation.h"
#include "src/io/model_file.h"
#include "src/io/setup_options.h"
#include "tests/support/refusal.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

class ShardingTest : public QObject {
    Q_OBJECT

    static constexpr double parameters = 7.5e9;

    /// 75 layers of 100 million parameters.
    static Step zeroPaperStep(SetupOptions options, std::int64_t tokens = 4096) {
        ToyModel model(tokens);
        TensorId x = model.input(3125);
        for (int layer = 0; layer < 75; ++layer) {
            const std::string path = "layer" + std::to_string(layer);
            x = model.linear(path + ".down", model.apply(path, "gelu", {model.linear(path + ".up", x, 16000)}), 3125);
        }
        options.insert(options.begin(), {{"precision", "bf16-master"}, {"ranks", "64"}});
        return buildStep(model.finish(x), parseSetup(options));
    }

private Q_SLOTS:
    /// Figure 1 of Rajbhandari et al., "ZeRO" (2020), which gives a tenth of a GB.
    void modelStatesAreThePublishedOnes() {
        for (const auto& [shard, tenths] : {std::pair("ddp", 1200), {"zero1", 314}, {"zero2", 166}, {"zero3", 19}}) {
            const Step step = zeroPaperStep({{"shard", shard}});
            QCOMPARE(step.parameterBytes, 2 * parameters);
            QCOMPARE(std::lround(step.modelStateBytes / 1e8), tenths);
        }
    }

    void eachStageLowersThePeakAndHoldsItsStates() {
        Bytes before = INT64_MAX;
        for (const char* shard : {"ddp", "zero1", "zero2", "zero3"}) {
            const Step step = zeroPaperStep({{"shard", shard}}, 16);
            const Bytes peak = evaluate(step, BoundPlan()).peakBytes;
            QVERIFY(step.modelStateBytes < peak && peak < before);
            before = peak;
        }
    }

    /// Section 7 of that paper: twice the model for data parallelism and stages 1 and 2, three times for stage 3.
    void trafficIsThePublishedMultipleOfTheModel() {
        const auto copiesSent = [](const char* shard, const char* accumulate) {
            const Step step = zeroPaperStep({{"shard", shard}, {"accumulate", accumulate}});
            return std::lround(10 * step.communication.bytes / (2 * parameters * 63 / 64));
        };
        for (const auto& [shard, once, fourTimes] :
             {std::tuple("ddp", 20, 20), {"zero1", 20, 20}, {"zero2", 20, 50}, {"zero3", 30, 120}}) {
            QCOMPARE(copiesSent(shard, "1"), once);
            QCOMPARE(copiesSent(shard, "4"), fourTimes);
        }
    }

    void computationHidesCommunicationOnlyIfThereIsEnough() {
        for (const char* shard : {"ddp", "zero3"}) {
            const Communication hidden = zeroPaperStep({{"shard", shard}}, 65536).communication;
            QVERIFY(0 < hidden.exposedSeconds && hidden.exposedSeconds < 0.05 * hidden.seconds);
            const Step slow = zeroPaperStep({{"shard", shard}, {"device", "rtx4090"}}, 16);
            QVERIFY(slow.communication.exposedSeconds > 0.9 * slow.communication.seconds);
            QVERIFY(slow.communication.exposedSeconds <= slow.communication.seconds * (1 + 1e-9));
            QVERIFY(evaluate(slow, BoundPlan()).stepSeconds >= slow.communication.seconds);
        }
    }

    void inferenceGathersWeightsOnce() {
        QCOMPARE(zeroPaperStep({{"shard", "zero2"}, {"mode", "inference"}}).communication.bytes, 0);
        const Step step = zeroPaperStep({{"shard", "zero3"}, {"mode", "inference"}}, 16);
        QCOMPARE(std::lround(10 * step.communication.bytes / (2 * parameters)), 10);
        QVERIFY(evaluate(step, BoundPlan()).peakBytes < step.parameterBytes / 20);
    }

    void thePlannerCountsGatheredWeightsAndRedoneKernels() {
        const auto graph = readModel(sourceFile("resources/samples/llama_small.pt2"));
        for (const char* shard : {"zero2", "zero3"}) {
            const Step step = buildStep(graph, parseSetup({{"shard", shard}, {"ranks", "4"}, {"loss-chunks", "4"}}));
            const Frontier frontier = searchFrontier(step, findStages(step));
            QVERIFY(frontier.points.front().peakBytes < frontier.points.back().peakBytes / 2);
            for (const FrontierPoint& point : frontier.points) {
                const Evaluation evaluation = evaluate(step, point.plan);
                QCOMPARE(point.peakBytes, evaluation.peakBytes);
                QVERIFY(std::abs(point.recomputedSeconds / evaluation.recomputedSeconds - 1) < 1e-6);
                QVERIFY(point.leastStepSeconds <= point.stepSeconds * (1 + 1e-9));
            }
        }
    }

    void impossibleCombinationsAreRefused() {
        QCOMPARE(parseSetup({{"ranks", "2"}}).sharding, Sharding::Ddp);
        VERIFY_REFUSED(zeroPaperStep({{"shard", "none"}}), "64 ranks need a way to share");
        VERIFY_REFUSED(zeroPaperStep({{"shard", "zero3"}, {"ranks", "1"}}), "at least 2 ranks");
        Setup alone = parseSetup({{"ranks", "2"}});
        alone.device.linkBytesPerSecond = 0;
        VERIFY_REFUSED(buildStep(randomModel(0, 3), alone), "link_bytes_per_second");
    }
};

TIDEMARK_SUITE(ShardingTest)

}  // namespace tidemark::test

#include "sharding_test.moc"
