#include <QTest>
#include <ranges>

#include "analysis/advice/advice.h"
#include "analysis/advice/edges.h"
#include "analysis/advice/fit.h"
#include "analysis/buffers/allocator.h"
#include "analysis/buffers/pool.h"
#include "analysis/checkpoint/device_plans.h"
#include "analysis/simulation/best_plan.h"
#include "analysis/support/dice.h"
#include "src/io/model_file.h"
#include "src/io/plan_file.h"
#include "src/io/snippet.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

/// "Fits" is one quantity against one line, whoever asks.
class FitsTest : public QObject {
    Q_OBJECT

    static constexpr Bytes mebibyte = 1 << 20;

    static BaselinePtr sample(const std::string& name, const SetupOptions& options) {
        return baselineOf(
            buildStep(readModel(sourceFile("tests/fixtures/exports/" + name + ".pt2")), parseSetup(options)));
    }

    static Frontier frontierOf(const BaselinePtr& baseline) {
        return searchFrontier(baseline->step(), baseline->stages());
    }

    static Simulation planned(const BaselinePtr& baseline) {
        return Simulation(baseline, bestPlanFor(baseline, {}, frontierOf(baseline)).plan);
    }

    static Simulation plannedAt(const Step& step, std::int64_t batch) {
        return planned(baselineOf(buildStep(step.graph, withSize(step, "batch", batch))));
    }

    BaselinePtr llama_;
    Frontier frontier_;
    BoundPlan best_;

private Q_SLOTS:
    void initTestCase() {
        llama_ = sample("llama3_8b", {{"dim", "batch=2"}});
        frontier_ = frontierOf(llama_);
        best_ = bestPlanFor(llama_, {}, frontier_).plan;
    }

    void expandableSegmentsGiveBackFreePages() {
        const auto pool = makeExpandableAllocator(120 * mebibyte);
        const int first = pool->allocate(70 * mebibyte);
        QCOMPARE(pool->reserved, 80 * mebibyte);
        pool->allocate(2 * mebibyte);
        pool->release(first);
        QCOMPARE(pool->held(), 20 * mebibyte);
        // It starts in the rest of the page that is in use, and the three before that go back.
        pool->allocate(80 * mebibyte);
        QCOMPARE(pool->reserved, 100 * mebibyte);
        QCOMPARE(pool->flushes, 1);
    }

    void anAllocatorPassesItsLimitOnlyForWhatItMustHold() {
        constexpr Bytes limit = 600 * mebibyte;
        for (const auto make : {makeCachingAllocator, makeExpandableAllocator}) {
            const auto pool = make(limit);
            Dice dice(1);
            std::vector<int> handles;
            for (int turn = 0; turn < 5000; ++turn) {
                const Bytes before = pool->reserved;
                handles.push_back(pool->allocate(Bytes{512} * dice.between(1, 7) << dice.below(17)));
                QVERIFY(pool->allocated <= pool->held() && pool->held() <= pool->reserved);
                QVERIFY(pool->reserved <= std::max({limit, before, pool->held()}));
                if (handles.size() < 24) continue;
                std::swap(handles[dice.below(handles.size())], handles.back());
                pool->release(handles.back());
                handles.pop_back();
            }
            for (const int handle : handles) pool->release(handle);
            QVERIFY(pool->flushes > 0 && pool->held() == 0 && pool->allocated == 0);
        }
    }

    void aPointLeftOfTheLineFitsAndNoOptionMovesTheLine() {
        const Step& step = llama_->step();
        const Device& device = step.setup.device;
        const Simulation best(llama_, best_);
        for (const FrontierPoint& point : sampleOnDevice(step, frontier_)) {
            const Simulation tried(llama_, point.plan);
            QCOMPARE(tried.limit(), device.capacity);
            QCOMPARE(tried.demand(), point.neededBytes);
            QCOMPARE(tried.verdict(), point.neededBytes <= device.capacity ? Verdict::Fits : Verdict::OverLimit);
            QCOMPARE(simulatePool(step, tried.evaluation.schedule, PoolKind::Caching, device.poolBytes()).fits,
                     tried.fits());
            QVERIFY(!tried.fits() || point.stepSeconds >= best.evaluation.stepSeconds);
        }
        const Simulation fused = planned(sample("llama3_8b", {{"dim", "batch=2"}, {"optimizer", "adamw-fused"}}));
        QVERIFY(fused.fits() && fused.limit() == device.capacity);
    }

    void theAllocatorIsInTheSearch() {
        const Simulation best(llama_, best_);
        QVERIFY(best.fits() && best.evaluation.extraTime() < 0.12);
        QVERIFY(best.evaluation.stepSeconds < quickPlanFor(llama_, {}).evaluation.stepSeconds);
    }

    void expandableSegmentsAreOfferedWhereTheyGain() {
        const auto offer = offerExpandable(Simulation(llama_, best_), frontier_);
        QVERIFY(offer && offer->simulation.fits() && offer->simulation.evaluation.extraTime() < 0.055);
        QVERIFY(!offerExpandable(offer->simulation, frontier_));
        QVERIFY(applySnippet(offer->simulation, "plan.json").find("expandable_segments:True") != std::string::npos);
        const std::vector<Advice> lines = advise(Simulation(llama_));
        for (const Simulation& plan : {Simulation(llama_, best_), offer->simulation}) {
            QVERIFY(std::ranges::any_of(lines, [&](const Advice& advice) {
                return advice.setup == plan.step().setup && advice.demand() == plan.demand();
            }));
        }
    }

    void sizesBelowTheLargestHavePlans() {
        const BaselinePtr gpt2 = sample("gpt2_small", {{"precision", "autocast-bf16"}});
        const std::int64_t largest = largestThatFits(gpt2->step()).checkpointed->size;
        QVERIFY(largest > 211);
        for (const std::int64_t batch : {std::int64_t{205}, largest - 1})
            QVERIFY2(plannedAt(gpt2->step(), batch).fits(), std::to_string(batch).c_str());
    }

    void fitReachesAsFarAsThePlanner() {
        const BaselinePtr resnet = sample("resnet50", {{"device", "rtx4090"}});
        const SizedDigest largest = *largestThatFits(resnet->step()).checkpointed;
        QVERIFY(largest.size >= 733);
        QCOMPARE(plannedAt(resnet->step(), largest.size).demand(), largest.demand());
    }

    void theLargestSizeIsBeforeTheFirstGap() {
        const auto fits = [](std::int64_t size) { return size < 83 || size == 90; };
        QCOMPARE(lastBeforeFailure(1, 100, 100, 0, fits).value_or(0), 82);
        QCOMPARE(lastBeforeFailure(1, 1000, 8, 0, fits).value_or(0), 82);
        QVERIFY(!lastBeforeFailure(91, 100, 8, 0, fits));
    }

    void exportsSayWhenAPlanDoesNotFit() {
        const Simulation over(sample("llama_small", {{"dim", "batch=4k"}})), within(sample("llama_small", {}));
        QVERIFY(applySnippet(over, "plan.json").starts_with("# This plan does not fit: it needs "));
        QVERIFY(applySnippet(within, "plan.json").starts_with("import tidemark"));
        QVERIFY(planText(over).find("\"fits\":false") != std::string::npos);
        QVERIFY(planText(within).find("\"fits\":true") != std::string::npos);
    }

    void shardedPlansDropKernelsWithinLayers() {
        const BaselinePtr llama = sample("llama_small", {{"dim", "batch=16"}, {"shard", "zero3"}, {"ranks", "2"}});
        const Step& step = llama->step();
        const Frontier whole = searchFrontier(step, llama->stages(), {.target = Target::wholeModules()});
        const FrontierPoint& modules = whole.points[whole.points.size() / 2];
        const Frontier frontier = frontierOf(llama);
        QVERIFY(frontier.within(modules.peakBytes)->stepSeconds < modules.stepSeconds);
        for (const FrontierPoint& point : frontier.points) {
            if (!point.plan.regions.empty()) continue;
            int next = 0;
            const std::vector<Run> runs = schedulePlan(step, point.plan).runs;
            for (const Run run : std::views::reverse(runs)) {
                if (!run.repeat) next = run.kernel;
                for (const Stage& layer : llama->stages()) {
                    if (run.repeat && layer.isBlock && layer.kernels.contains(run.kernel))
                        QVERIFY(layer.backward.contains(next));
                }
            }
        }
    }

    void rulesFollowTheArchitecture() {
        const auto on = [](const char* device) {
            return sample("gpt2_small", {{"device", device}, {"precision", "autocast-fp16"}});
        };
        const auto cublas = [&](const char* device) {
            return simulatePool(on(device)->step(), on(device)->plain().schedule).libraryBytes;
        };
        QCOMPARE(cublas("rtx5090"), 64 * mebibyte);
        QCOMPARE(cublas("rtx3090"), 16 * mebibyte + mebibyte / 4);
        const auto fusesAttention = [](const char* device, const char* precision) {
            return std::ranges::count(
                       sample("gpt2_small", {{"device", device}, {"precision", precision}})->step().kernels,
                       "_safe_softmax", &Kernel::name) == 0;
        };
        QVERIFY(fusesAttention("l4", "bf16") && fusesAttention("t4", "autocast-fp16") && !fusesAttention("t4", "bf16"));
    }
};

TIDEMARK_SUITE(FitsTest)

}  // namespace tidemark::test

#include "fits_test.moc"
