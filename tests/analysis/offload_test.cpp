#include <QTemporaryDir>
#include <QTest>

#include "analysis/advice/advice.h"
#include "analysis/checkpoint/offloads.h"
#include "analysis/checkpoint/rules.h"
#include "analysis/passes/verifier.h"
#include "analysis/support/dice.h"
#include "src/io/files.h"
#include "src/io/model_file.h"
#include "src/io/plan_file.h"
#include "src/io/project/opening.h"
#include "src/io/setup_options.h"
#include "tests/support/refusal.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

class OffloadTest : public QObject {
    Q_OBJECT

    static Step llama(const char* name, const SetupOptions& options) {
        return buildStep(readModel(sourceFile(std::string("resources/samples/") + name + ".pt2")), parseSetup(options));
    }
    static Step small(SetupOptions options = {}) {
        options.emplace_back("dim", "batch=32");
        if (!gives(options, "offload")) options.emplace_back("offload", "activations");
        return llama("llama_small", options);
    }

    /// By the clock alone: whatever a kernel reads is on the device while it runs, and no copy loses its memory.
    static QString faultOfCopies(const Step& step, const Evaluation& result) {
        const Schedule& schedule = result.schedule;
        for (const Lifetime& life : schedule.lifetimes) {
            if (life.away.empty()) continue;
            const auto endOf = [&](std::string_view name, int at) {
                double end = INFINITY;
                for (std::size_t side = 0; side < schedule.sideRuns.size(); ++side) {
                    const SideRun& copy = schedule.sideRuns[side];
                    if (copy.name == name && copy.at == at && copy.bytes == life.bytes)
                        end = std::min(end, result.sideRunTimes[side].end);
                }
                return end;
            };
            if (endOf("offload", life.first + 1) > result.startSeconds[life.away.begin])
                return "freed while it is copied";
            const double back = endOf("prefetch", life.away.end);
            for (int run = life.away.begin; run <= life.last; ++run) {
                const bool reads = std::ranges::count(step.kernels[schedule.runs[run].kernel].reads, life.storage) > 0;
                if (reads && (life.away.contains(run) || result.startSeconds[run] < back))
                    return "read while it is away";
            }
        }
        return {};
    }

private Q_SLOTS:
    void anyOffloadsAreSoundAndNeverRaiseThePeak() {
        int away = 0;
        for (int seed = 0; seed < 40; ++seed) {
            Dice dice(seed);
            const Step step = buildStep(randomModel(seed, 12), parseSetup({{"optimizer", "none"}}));
            const std::vector<FrontierPoint> points =
                searchFrontier(step, findStages(step), {.candidatesOnly = true}).points;
            BoundPlan plan = points[dice.below(points.size())].plan;
            const Evaluation before = evaluate(step, plan);
            for (int kernel = 0; kernel < step.forward.end; ++kernel) {
                const BoundPlan::Offloaded each{kernel, CallId{dice.below(step.calls.size())}};
                if (whyNotOffload(step, each).empty()) plan.offloaded.push_back(each);
            }
            const Evaluation after = evaluate(step, plan);
            QCOMPARE(faultOfCopies(step, after), "");
            QVERIFY(after.peakBytes <= before.peakBytes && after.stepSeconds >= before.stepSeconds);
            QVERIFY(after.hostPeakBytes >= before.peakBytes - after.peakBytes);
            QVERIFY(bindPlan(step, namePlan(step, plan)) == plan);
            away += after.peakBytes < before.peakBytes ? 1 : 0;
        }
        QVERIFY(away > 5);
    }

    void theFrontierOnlyGainsAndItsFiguresAreTheSimulators() {
        const Step step = small();
        const Stages stages = findStages(step);
        const Frontier with = searchFrontier(step, stages);
        const Frontier without = searchFrontier(small({{"offload", "none"}}), stages);
        QVERIFY(with.points.back().plan.empty() && with.points.front().peakBytes <= without.points.front().peakBytes);
        for (const FrontierPoint& point : without.points)
            QVERIFY(with.within(point.peakBytes)->stepSeconds <= point.stepSeconds);
        for (const FrontierPoint& point : with.points) {
            const Evaluation result = evaluate(step, point.plan);
            QCOMPARE(whyNotApply(step, point.plan), "");
            QCOMPARE(result.peakBytes, point.peakBytes);
            QVERIFY(std::abs(result.stepSeconds / point.stepSeconds - 1) < 1e-9);
        }
        QCOMPARE(faultOfCopies(step, evaluate(step, with.points.front().plan)), "");
    }

    void atThePeakOfWholeLayersItCostsAFractionOfTheirTime() {
        for (const auto& [device, share] : {std::pair("h100", 0.5), {"a100", 1.0 / 3}}) {
            const Step step =
                llama("llama3_8b",
                      {{"device", device}, {"dim", "batch=2"}, {"optimizer", "none"}, {"offload", "activations"}});
            const Stages stages = findStages(step);
            BoundPlan layers;
            for (const Stage& stage : stages) {
                if (stage.isBlock) layers.regions.push_back({stage.members});
            }
            const Evaluation whole = evaluate(step, layers);
            QVERIFY(searchFrontier(step, stages).within(whole.peakBytes)->recomputedSeconds <
                    share * whole.recomputedSeconds);
        }
    }

    void theHostsMemoryIsASecondBudget() {
        const Step step = small({{"host-memory", "100 MiB"}});
        const Stages stages = findStages(step);
        Bytes most = 0;
        for (const FrontierPoint& point : searchFrontier(step, stages).points)
            most = std::max(most, evaluate(step, point.plan).hostPeakBytes);
        QVERIFY(most > 64 << 20 && most <= 100 << 20);
        QVERIFY(whyNotApply(step, offloading(step, stages, {}, step.forward)).ends_with("may take 100 MiB"));
        VERIFY_REFUSED(small({{"device", "cpu"}}), "host_link_bytes_per_second");
    }

    void aPlanThatOffloadsHasVersionTwo() {
        const QTemporaryDir folder;
        const std::string file = folder.filePath("plan.json").toStdString();
        const Step step = small();
        const BoundPlan plan = searchFrontier(step, findStages(step)).points.front().plan;
        std::string text = planText(Simulation(baselineOf(step), plan));
        writeFile(file, text);
        QVERIFY(!plan.offloaded.empty() && readPlan(file, step) == plan);
        writeFile(file, text.replace(text.find("\"version\": 2"), 12, "\"version\": 1"));
        VERIFY_REFUSED(readPlan(file, step), "'offload' needs");
        QVERIFY(planText(Simulation(baselineOf(step))).find("\"version\": 1") != std::string::npos);
    }

    void storedOffloadsOpenWhole() {
        const Opened project = openFile({sourceFile("tests/fixtures/projects/version3.tidemark")});
        QVERIFY(project.leftOut.empty() && !project.plan.offloaded.empty());
        QVERIFY(readPlan(sourceFile("tests/fixtures/projects/version2.plan.json"), project.step()) == project.plan);
    }

    void pinnedOffloadsStayInEveryPlan() {
        const Step step = small({{"offload", "none"}});
        const Stages stages = findStages(step);
        const BoundPlan pinned =
            offloading(step, stages, {}, std::ranges::find(stages, true, &Stage::isBlock)->kernels);
        for (const FrontierPoint& point : searchFrontier(step, stages, {.pins = pinAll(step, stages, pinned)}).points)
            QVERIFY(std::ranges::includes(point.plan.offloaded, pinned.offloaded, {}, &BoundPlan::Offloaded::kernel,
                                          &BoundPlan::Offloaded::kernel));
    }

    /// ZeRO-Offload leaves 2 of a parameter's 16 bytes on the device.
    void stateOnTheHostLeavesOnlyTheWeights() {
        const SetupOptions deepSpeed{{"recipe", "deepspeed"}, {"offload", "optimizer"}};
        const Step step = llama("llama3_8b", deepSpeed);
        const auto weights = static_cast<double>(step.graph->parameterElements());
        QCOMPARE(faultIn(step), "");
        QVERIFY(std::abs(static_cast<double>(step.modelStateBytes) / weights - 2) < 0.001);
        QVERIFY(static_cast<double>(step.hostBytes) / weights >= 14);
        QVERIFY(std::abs(evaluate(step, BoundPlan()).lanes[LaneKind::Copy].bytes / weights - 4) < 0.001);

        const Step all = llama("llama3_8b", {{"offload", "weights"}, {"shard", "zero3"}, {"ranks", "2"}});
        QVERIFY(static_cast<double>(all.modelStateBytes) < 0.001 * weights);
        VERIFY_REFUSED(llama("llama3_8b", {{"offload", "optimizer"}, {"host-memory", "64GiB"}}),
                       "on the host, and may take");
        VERIFY_REFUSED(small({{"offload", "optimizer"}, {"ranks", "2"}}), "ZeRO 2 or 3");
    }

    void adviceSaysWhatTheHostNeeds() {
        const std::vector<Advice> lines = advise(Simulation(baselineOf(llama("llama_small", {{"dim", "batch=32"}}))));
        const auto line =
            std::ranges::find_if(lines, [](const Advice& each) { return each.title.starts_with("Offload"); });
        QVERIFY(line != lines.end() && line->caveat.ends_with("of host memory") && !line->plan.offload.empty());
    }
};

TIDEMARK_SUITE(OffloadTest)

}  // namespace tidemark::test

#include "offload_test.moc"
