#include <QTest>

#include "analysis/checkpoint/frontier.h"
#include "analysis/checkpoint/quick_plans.h"
#include "analysis/memory/evaluation.h"
#include "analysis/tasks/critical_path.h"
#include "analysis/timing/bottlenecks.h"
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

    /// Three layers that take 1 s forward and 2 s backward, with 2 s for each collective and no time for anything else.
    static Step roundStep(const char* shard) {
        ToyModel model(64);
        TensorId x = model.input(32);
        for (const std::string path : {"layer0", "layer1", "layer2"})
            x = model.linear(path + ".down", model.apply(path, "gelu", {model.linear(path + ".up", x, 64)}), 32);
        Step step = buildStep(model.finish(x), parseSetup({{"shard", shard}, {"ranks", "2"}, {"optimizer", "sgd"}}));
        for (Kernel& kernel : step.kernels) kernel.seconds = 0;
        for (const Stage& stage : findStages(step)) {
            if (!stage.isBlock) continue;
            step.kernels[stage.kernels.begin].seconds = 1;
            step.kernels[stage.backward.begin].seconds = 2;
        }
        for (SideRun& side : step.sideRuns) side.seconds = side.lane == LaneKind::Link ? 2 : 0;
        return step;
    }

    static Evaluation recomputing(const Step& step, const std::vector<int>& layers) {
        BoundPlan plan;
        for (const int layer : layers) plan.regions.push_back({{step.graph->calls[Graph::root].children[layer]}});
        return evaluate(step, plan);
    }

    static std::vector<double> linkStarts(const Evaluation& evaluation) {
        std::vector<double> starts;
        for (std::size_t i = 0; i < evaluation.sideRunTimes.size(); ++i) {
            if (evaluation.schedule.sideRuns[i].lane == LaneKind::Link)
                starts.push_back(evaluation.sideRunTimes[i].start);
        }
        return starts;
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
            return std::lround(10 * evaluate(step, BoundPlan()).sentBytes() / (2 * parameters * 63 / 64));
        };
        for (const auto& [shard, once, fourTimes] :
             {std::tuple("ddp", 20, 20), {"zero1", 20, 20}, {"zero2", 20, 50}, {"zero3", 30, 120}}) {
            QCOMPARE(copiesSent(shard, "1"), once);
            QCOMPARE(copiesSent(shard, "4"), fourTimes);
        }
    }

    void computationHidesCommunicationOnlyIfThereIsEnough() {
        for (const char* shard : {"ddp", "zero3"}) {
            const Evaluation fast = evaluate(zeroPaperStep({{"shard", shard}}, 65536), BoundPlan());
            const LaneLoad& hidden = fast.lanes[LaneKind::Link];
            QVERIFY(hidden.exposedSeconds < 0.05 * hidden.seconds);
            // The last gradients leave after backward. Only DDP has work left then: copying its other buckets back.
            QVERIFY(linkStarts(fast).back() >= fast.endSeconds[fast.phases.at(1).runs.end - 1]);
            QCOMPARE(hidden.exposedSeconds > 0, shard != std::string_view("ddp"));
            const Evaluation slow = evaluate(zeroPaperStep({{"shard", shard}, {"device", "rtx4090"}}, 16), BoundPlan());
            const LaneLoad& link = slow.lanes[LaneKind::Link];
            // The copies into and out of buffers run beside the link too.
            QVERIFY(link.exposedSeconds + slow.lanes[LaneKind::Compute].seconds > 0.9 * link.seconds);
            QVERIFY(link.exposedSeconds <= link.seconds * (1 + 1e-9));
            QVERIFY(slow.stepSeconds >= link.seconds);
        }
    }

    void zero3RunsAsWorkedOutByHand() {
        const Step step = roundStep("zero3");
        // Gathers of layers 0, 1, 2; then gather 2, gather 1, reduce 2, gather 0, reduce 1, reduce 0.
        const Evaluation plain = recomputing(step, {});
        QCOMPARE(linkStarts(plain), (std::vector<double>{0, 2, 4, 7, 9, 11, 13, 15, 17}));
        QCOMPARE(plain.stepSeconds, 19.0);
        QCOMPARE(plain.lanes[LaneKind::Link].exposedSeconds, 10.0);

        // Layer 1 ends at 14 instead of 13, and layer 0's weights come at 15 either way.
        const Evaluation middle = recomputing(step, {1});
        QCOMPARE(linkStarts(middle), linkStarts(plain));
        QCOMPARE(middle.stepSeconds, 19.0);
        QCOMPARE(middle.extraTime(), 0.0);
        QCOMPARE(middle.lanes[LaneKind::Link].exposedSeconds, 9.0);

        const Evaluation all = recomputing(step, {0, 1, 2});
        QCOMPARE(linkStarts(all), (std::vector<double>{0, 2, 4, 7, 9, 12, 14, 16, 19}));
        QCOMPARE(all.stepSeconds, 21.0);
        QCOMPARE(all.recomputingSeconds, 3.0);
        QCOMPARE(all.recomputedSeconds, 2.0);

        // Only the 2 s that layer 0 waits in backward can be filled.
        const RecomputationFloor floor(step, plain.schedule);
        QCOMPARE(floor.addedSeconds(2), 0.0);
        QCOMPARE(floor.addedSeconds(3), 1.0);
    }

    void zero1GathersTheWeightsAfterTheUpdate() {
        const Evaluation plain = recomputing(roundStep("zero1"), {});
        QCOMPARE(linkStarts(plain), (std::vector<double>{5, 7, 9, 11, 13, 15}));
        QCOMPARE(plain.endSeconds.back(), 11.0);
        QCOMPARE(plain.stepSeconds, 17.0);
    }

    void recomputationHidesMoreOfEveryKindOfSharding() {
        for (const char* shard : {"ddp", "zero1", "zero2", "zero3"}) {
            const Step step = zeroPaperStep({{"shard", shard}, {"device", "rtx4090"}}, 1024);
            QVERIFY(std::ranges::is_sorted(step.sideRuns, {}, &SideRun::at));
            const Evaluation plain = evaluate(step, BoundPlan());
            const Evaluation lean = evaluate(step, recomputeFirstStages(step, findStages(step), 75));
            const double hidden = plain.lanes.exposedSeconds() - lean.lanes.exposedSeconds();
            QVERIFY(hidden > lean.recomputingSeconds / 2);
            QCOMPARE(lean.sentBytes(), plain.sentBytes());
            QCOMPARE(lean.stepSeconds, plain.stepSeconds + lean.recomputingSeconds - hidden);
            QCOMPARE(lean.stepSeconds, plain.stepSeconds + lean.recomputedSeconds);

            const Uses uses(step, lean.schedule);
            const Slack slack = slackOf(buildTaskGraph(uses));
            QCOMPARE(bottlenecksOf(uses, slack).total.seconds, lean.stepSeconds);
            QVERIFY(lean.lanes[LaneKind::Link].seconds < slack.span && slack.span <= lean.stepSeconds);
        }
    }

    void theCriticalPathRunsThroughTheCollectivesThatAreWaitedFor() {
        const Step step = roundStep("zero3");
        const CriticalPath path = criticalPathOf(step, recomputing(step, {0, 1, 2}).schedule);
        std::vector<std::string> sent;
        for (const Task& task : path.tasks) {
            if (task.lane == LaneKind::Link) sent.push_back(task.label(*step.graph));
        }
        QCOMPARE(sent, (std::vector<std::string>{"layer0: all_gather", "layer1: all_gather", "layer2: all_gather",
                                                 "layer2: all_gather", "layer2: reduce_scatter", "layer0: all_gather",
                                                 "layer0: reduce_scatter"}));
        QCOMPARE(path.seconds, 21.0);
    }

    void theFrontierFallsAndItsBoundHoldsOnTheLanes() {
        const auto graph = readModel(sourceFile("tests/fixtures/exports/llama_small.pt2"));
        for (const auto& [shard, batches] : {std::pair("ddp", "1"), {"zero2", "3"}, {"zero3", "1"}}) {
            Setup setup = parseSetup({{"shard", shard}, {"ranks", "4"}, {"accumulate", batches}});
            setup.device.linkBytesPerSecond /= 50;
            setup.device.dispatchSeconds = 0;
            const Step step = buildStep(graph, setup);
            const Stages stages = findStages(step);
            const Frontier frontier = searchFrontier(step, stages);
            QVERIFY(frontier.points.size() > 2 && frontier.points.back().plan.empty());
            std::vector<Evaluation> tried;
            for (const FrontierPoint& point : frontier.points) {
                const bool last = &point == &frontier.points.back();
                QVERIFY(tried.empty() || point.stepSeconds < tried.back().stepSeconds ||
                        (last && point.stepSeconds == tried.back().stepSeconds));
                tried.push_back(evaluate(step, point.plan));
                QCOMPARE(point.stepSeconds, tried.back().stepSeconds);
            }
            QVERIFY(tried.front().recomputedSeconds <= tried.front().recomputingSeconds * (1 + 1e-9));
            // Under ZeRO 2 the leanest plan happens to fill no wait.
            QVERIFY(shard == std::string_view("zero2") ||
                    tried.front().recomputedSeconds < tried.front().recomputingSeconds);
            for (int count = 1; count <= std::ssize(stages); ++count)
                tried.push_back(evaluate(step, recomputeFirstStages(step, stages, count)));
            for (const FrontierPoint& point : frontier.points) {
                for (const Evaluation& other : tried)
                    QVERIFY(other.peakBytes > point.peakBytes ||
                            other.stepSeconds >= point.leastStepSeconds * (1 - 1e-9));
            }
        }
    }

    void inferenceGathersWeightsOnce() {
        QCOMPARE(evaluate(zeroPaperStep({{"shard", "zero2"}, {"mode", "inference"}}), BoundPlan()).sentBytes(), 0);
        const Step step = zeroPaperStep({{"shard", "zero3"}, {"mode", "inference"}}, 16);
        QCOMPARE(std::lround(10 * evaluate(step, BoundPlan()).sentBytes() / (2 * parameters)), 10);
        QVERIFY(evaluate(step, BoundPlan()).peakBytes < step.parameterBytes / 20);
    }

    void thePlannerCountsGatheredWeightsAndRedoneKernels() {
        const auto graph = readModel(sourceFile("tests/fixtures/exports/llama_small.pt2"));
        for (const char* shard : {"zero2", "zero3"}) {
            const Step step = buildStep(graph, parseSetup({{"shard", shard}, {"ranks", "4"}, {"loss-chunks", "4"}}));
            const Frontier frontier = searchFrontier(step, findStages(step));
            QVERIFY(frontier.points.front().peakBytes < frontier.points.back().peakBytes / 2);
            for (const FrontierPoint& point : frontier.points) {
                const Evaluation evaluation = evaluate(step, point.plan);
                QCOMPARE(point.peakBytes, evaluation.peakBytes);
                QCOMPARE(point.recomputedSeconds, evaluation.recomputedSeconds);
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
