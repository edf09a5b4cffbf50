#include <QTest>

#include "analysis/checkpoint/quick_plans.h"
#include "analysis/checkpoint/rules.h"
#include "analysis/memory/pipeline_time.h"
#include "analysis/memory/ranks.h"
#include "analysis/passes/verifier.h"
#include "analysis/pipeline/layers.h"
#include "analysis/simulation/best_plan.h"
#include "analysis/simulation/rank_loads.h"
#include "src/io/model_file.h"
#include "src/io/setup_options.h"
#include "tests/support/refusal.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

class PipelineTest : public QObject {
    Q_OBJECT

    static Step layeredStep(int layers, SetupOptions options) {
        ToyModel model(1024);
        TensorId x = model.input(32);
        for (int layer = 0; layer < layers; ++layer) {
            const std::string path = "layer" + std::to_string(layer);
            x = model.linear(path + ".down", model.apply(path, "gelu", {model.linear(path + ".up", x, 256)}), 32);
        }
        options.insert(options.begin(), {"device", "cpu"});
        return buildStep(model.finish(x), parseSetup(options));
    }

    static SetupOptions shaped(const char* schedule, int ranks, int microBatches, int stagesPerRank = 2) {
        return {{"schedule", schedule},
                {"pipeline-parallel", std::to_string(ranks)},
                {"accumulate", std::to_string(microBatches)},
                {"stages-per-rank", std::to_string(stagesPerRank)}};
    }

    /// Each layer takes 1 s forward and 2 s backward, each send `send`, and nothing else any time.
    static Step inRoundTimes(Step step, double send = 0) {
        for (Kernel& kernel : step.kernels) kernel.seconds = 0;
        for (const Stage& stage : findStages(step)) {
            if (!stage.isBlock) continue;
            step.kernels[stage.kernels.begin].seconds = 1;
            step.kernels[stage.backward.begin].seconds = 2;
        }
        for (SideRun& side : step.sideRuns) side.seconds = send;
        return step;
    }

    static std::vector<int> inFlightOf(Step step) {
        std::vector<int> counts;
        for (const RankLoad& load : rankLoadsOf(Simulation(baselineOf(std::move(step)))))
            counts.push_back(load.inFlight);
        return counts;
    }

    static Step exportedStep(const char* model, const SetupOptions& options) {
        return buildStep(readModel(sourceFile(fmt::format("tests/fixtures/exports/{}.pt2", model))),
                         parseSetup(options));
    }

private Q_SLOTS:
    /// Section 2.2 of Narayanan et al., "Efficient large-scale language model training" (2021).
    void theBubbleIsThePublishedOne() {
        constexpr int layers = 24;
        for (const int ranks : {2, 4}) {
            for (const int batches : {4, 8, 20}) {
                for (const auto& [schedule, own] :
                     {std::pair("gpipe", 1), {"1f1b", 1}, {"interleaved", 2}, {"interleaved", 3}}) {
                    const Step step = inRoundTimes(layeredStep(layers, shaped(schedule, ranks, batches, own)));
                    const Evaluation evaluation = evaluate(step, BoundPlan());
                    const double ofRank = 3.0 * layers / ranks;
                    QCOMPARE(evaluation.pipeline->bubbleSeconds, (ranks - 1) * ofRank / own);
                    QCOMPARE(evaluation.stepSeconds, batches * ofRank + (ranks - 1) * ofRank / own);
                }
            }
        }
    }

    void everyPassRunsOnceAndTheCriticalOnesLeaveNoGap() {
        for (const char* schedule : {"gpipe", "1f1b", "interleaved"}) {
            for (const int batches : {1, 2, 3, 4, 5, 6, 8, 9}) {
                const Step step = inRoundTimes(layeredStep(8, shaped(schedule, 3, batches)), 0.25);
                const Evaluation evaluation = evaluate(step, BoundPlan());
                const PipelineRun& pipeline = *step.pipeline;
                QCOMPARE(pipeline.passes.size(), 2 * pipeline.stages.size() * batches);
                double seconds = 0;
                for (const int index : criticalPasses(pipeline, *evaluation.pipeline)) {
                    const PipelineRun::Pass pass = pipeline.passes[index];
                    seconds += evaluation.pipeline->stages[pass.stage].in(pass.phase).seconds;
                }
                QCOMPARE(seconds, evaluation.stepSeconds);
            }
        }
    }

    void anUnevenSplitRunsAsWorkedOutByHand() {
        SetupOptions options = shaped("1f1b", 2, 2);
        options.emplace_back("stage-layers", "1,3");
        const Step step = inRoundTimes(layeredStep(4, options), 0.5);
        // 1 s to reach the second stage, which takes 9.5 s for each micro-batch; then 2.5 s back through the first.
        const Evaluation plain = evaluate(step, BoundPlan());
        QCOMPARE(plain.stepSeconds, 22.5);
        QCOMPARE(plain.pipeline->busiestRank, 1);
        QCOMPARE(plain.lanes.communication().exposedSeconds, 1.0);
        // The first stage's first repeat fills a bubble.
        const Evaluation lean = evaluate(step, BoundPlan{{{{layersOf(*step.graph).front()}}}});
        QCOMPARE(lean.recomputedSeconds, 1.0);
    }

    void earlierRanksHaveMoreInFlight() {
        QCOMPARE(inFlightOf(layeredStep(8, shaped("1f1b", 4, 16))), (std::vector{4, 3, 2, 1}));
        QCOMPARE(inFlightOf(layeredStep(8, shaped("1f1b", 4, 2))), (std::vector{2, 2, 2, 1}));
        QCOMPARE(inFlightOf(layeredStep(8, shaped("gpipe", 4, 16))), (std::vector{16, 16, 16, 16}));
        QCOMPARE(inFlightOf(layeredStep(8, shaped("interleaved", 4, 16))), (std::vector{11, 9, 7, 5}));
    }

    void aFurtherMicroBatchCostsWhatItSavesAndReceives() {
        const auto firstPeak = [](int batches) {
            const Evaluation evaluation = evaluate(layeredStep(4, shaped("gpipe", 2, batches)), BoundPlan());
            return evaluation.totalAt(peakRunsByRank(evaluation).front());
        };
        // Each of two layers holds two wide tensors and its output. A further narrow one receives the gradient.
        QCOMPARE(firstPeak(6) - firstPeak(5), 4 * 1024 * (2 * (2 * 256 + 32) + 32));
    }

    void thePlannerIsNoWorseThanAnyChoiceOfLayers() {
        for (const char* schedule : {"1f1b", "gpipe", "interleaved"}) {
            const Step step = layeredStep(8, shaped(schedule, 2, 4));
            const std::vector<CallId> layers = layersOf(*step.graph);
            const Frontier frontier = searchFrontier(step, findStages(step));
            QVERIFY(frontier.points.back().plan.empty());
            for (const FrontierPoint& point : frontier.points) {
                QCOMPARE(whyNotApply(step, point.plan), "");
                QCOMPARE(evaluate(step, point.plan).peakBytes, point.peakBytes);
            }
            for (int chosen = 0; chosen < 1 << 8; ++chosen) {
                BoundPlan plan;
                for (int layer = 0; layer < 8; ++layer) {
                    if ((chosen >> layer & 1) != 0) plan.regions.push_back({{layers[layer]}});
                }
                const Evaluation tried = evaluate(step, plan);
                const FrontierPoint* found = frontier.within(tried.peakBytes);
                QVERIFY(found != nullptr && found->stepSeconds <= 1.001 * tried.stepSeconds);
            }
        }
    }

    void theFirstStageGetsMostOfThePlan() {
        const BaselinePtr baseline = baselineOf(layeredStep(16, shaped("1f1b", 4, 8)));
        const Budget budget{.bytes = baseline->plain().peakBytes / 2};
        const Frontier frontier = searchFrontier(baseline->step(), baseline->stages());
        for (const Simulation& planned : {Simulation(baseline, bestPlanFor(baseline, budget, frontier).plan, budget),
                                          quickPlanFor(baseline, budget)}) {
            const std::vector<RankLoad> loads = rankLoadsOf(planned);
            QVERIFY(planned.fits() && std::ranges::all_of(loads, &RankLoad::fits));
            QVERIFY(loads[0].recomputingSeconds > loads[2].recomputingSeconds);
            QCOMPARE(loads[3].recomputingSeconds, 0.0);
        }
    }

    void aChosenRankGivesItsOwnFigures() {
        SetupOptions options = shaped("1f1b", 4, 8);
        options.emplace_back("device", "h100");
        const Simulation fullest(baselineOf(layeredStep(8, options)));
        options.emplace_back("stage", "3");
        const Simulation third(baselineOf(layeredStep(8, options)));
        QCOMPARE(shownRankOf(third), 2);
        QCOMPARE(third.evaluation.peakBytes, rankLoadsOf(fullest)[2].peak.bytes);
        QCOMPARE(third.deviceUse().reservedBytes, rankLoadsOf(fullest)[2].use.reservedBytes);
        QCOMPARE(third.evaluation.stepSeconds, fullest.evaluation.stepSeconds);
        QVERIFY(third.evaluation.peakBytes < fullest.evaluation.peakBytes);
    }

    void stepsAreSoundUnderOtherOptions() {
        const std::vector<SetupOptions> others{{{"mode", "inference"}},
                                               {{"optimizer", "none"}, {"accumulate", "1"}},
                                               {{"ranks", "4"}},
                                               {{"ranks", "8"}, {"shard", "zero2"}, {"replicas", "2"}},
                                               {{"ranks", "4"}, {"recipe", "torchtitan"}},
                                               {{"ranks", "4"}, {"recipe", "megatron"}, {"schedule", "interleaved"}},
                                               {{"compile", "model"}},
                                               {{"freeze", R"(embed|wte|wpe|\.[01]\.)"}, {"loss-chunks", "2"}}};
        for (const char* model : {"llama_small", "gpt2_small"}) {
            for (SetupOptions options : others) {
                options.insert(options.begin(), {{"pipeline-parallel", "2"}, {"accumulate", "4"}});
                const BaselinePtr baseline = baselineOf(exportedStep(model, options));
                const Step& step = baseline->step();
                QCOMPARE(faultIn(step), "");
                const Simulation lean(baseline, leanQuickPlan(step, baseline->stages()));
                for (const int run : peakRunsByRank(lean.evaluation)) {
                    Bytes alive = 0;
                    for (const Lifetime& lifetime : lean.evaluation.aliveAt(run)) alive += lifetime.bytes;
                    QCOMPARE(alive, lean.evaluation.totalAt(run));
                }
                for (const RankLoad& load : rankLoadsOf(lean))
                    QVERIFY(load.peak.bytes <= load.use.allocatedBytes &&
                            load.use.allocatedBytes < load.use.neededBytes);
                QVERIFY(lean.criticalPath().seconds <= lean.evaluation.stepSeconds);
            }
        }
    }

    void bothEndsHoldATiedWeight() {
        const Step step = exportedStep("gpt2_small", {{"pipeline-parallel", "2"}, {"accumulate", "2"}});
        std::map<TensorId, std::set<int>> holders;
        for (const Storage& storage : step.storages) {
            if (storage.role == StorageRole::OptimizerState) holders[storage.tensor].insert(storage.rank);
        }
        QCOMPARE(std::ranges::count_if(holders, [](const auto& each) { return each.second.size() == 2; }), 1);
    }

    void whatCannotBeIsRefusedWithTheNearest() {
        QCOMPARE(stageLayersOf(parseSetup({{"pipeline-parallel", "4"}}), 14), (std::vector{3, 4, 4, 3}));
        QCOMPARE(stageLayersOf(parseSetup({{"pipeline-parallel", "4"}}), 15), (std::vector{4, 4, 4, 3}));
        VERIFY_REFUSED(layeredStep(3, shaped("1f1b", 4, 4)), "--pipeline-parallel 3");
        VERIFY_REFUSED(layeredStep(6, shaped("interleaved", 2, 4, 4)), "--stages-per-rank 3");
        VERIFY_REFUSED(layeredStep(8, shaped("interleaved", 4, 9)), "--accumulate 8 or 12");
        VERIFY_REFUSED(layeredStep(1, shaped("1f1b", 2, 4)), "repeated layers");
        const auto with = [](const char* name, const char* value) {
            return layeredStep(6, {{"pipeline-parallel", "3"}, {name, value}});
        };
        VERIFY_REFUSED(with("ranks", "8"), "the nearest is 6 or 9");
        VERIFY_REFUSED(with("stage-layers", "1,2,2"), "an even split is 2,2,2");
        VERIFY_REFUSED(with("stage-layers", "3,0,3"), "only the first and the last");
        VERIFY_REFUSED(with("stage-layers", "0,3,3"), "stage 1 of the pipeline would have no work");
        VERIFY_REFUSED(with("stage-layers", "2,,4"), "not a list");
        VERIFY_REFUSED(with("stage", "4"), "no rank 4");
        VERIFY_REFUSED(with("update", "in-backward"), "after its last micro-batch");
        VERIFY_REFUSED(bindPlan(with("stage", "1"), {.recompute = {{{{"layer1"}, {"layer2"}}}}}), "next stage");
    }
};

TIDEMARK_SUITE(PipelineTest)

}  // namespace tidemark::test

#include "pipeline_test.moc"
