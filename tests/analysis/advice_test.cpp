#include "analysis/advice/advice.h"

#include <QTest>

#include "analysis/advice/fit.h"
#include "analysis/checkpoint/quick_plans.h"
#include "analysis/checkpoint/rules.h"
#include "analysis/step/index_bounds.h"
#include "src/io/model_file.h"
#include "src/io/setup_options.h"
#include "tests/support/refusal.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

class AdviceTest : public QObject {
    Q_OBJECT

    static Step sample(const std::string& name, const SetupOptions& options = {}) {
        return buildStep(readModel(sourceFile("tests/fixtures/exports/" + name + ".pt2")), parseSetup(options));
    }

    /// What the user gets by applying it.
    static Evaluation applied(const Step& present, const Scenario& scenario) {
        const Step step = buildStep(present.graph, scenario.setup);
        return evaluate(step, bindPlan(step, scenario.plan));
    }

private Q_SLOTS:
    void theLargestSizeIsTheOneThatCountingFinds() {
        const Step step = sample("llama_small", {{"dim", "batch=3"}, {"dim", "sequence=300"}});
        for (const auto& [label, mebibytes] : {std::pair("batch", 700), {"batch", 1500}, {"SEQUENCE", 620}}) {
            const Bytes budget = Bytes{mebibytes} << 20;
            const Largest largest = largestThatFits(step, {label, budget});
            const auto at = [&](std::int64_t size) {
                return buildStep(step.graph, withSize(step, largest.size.label, size));
            };
            std::int64_t counted = 0;
            while (evaluate(at(counted + 1), BoundPlan()).peakBytes <= budget) ++counted;
            QCOMPARE(largest.plain->size, counted);
            QVERIFY(largest.checkpointed->size > counted);
            QVERIFY(applied(step, *largest.checkpointed).peakBytes <= budget);
            const Step beyond = at(largest.checkpointed->size + 1);
            QVERIFY(evaluate(beyond, leanQuickPlan(beyond, findStages(beyond))).peakBytes > budget);
        }
    }

    void theSweepRisesAndHoldsTheAnswers() {
        const Step step = sample("gpt2_small", {{"device", "rtx4090"}, {"input", "input_ids=5x256"}});
        const Largest largest = largestThatFits(step);
        QVERIFY(largest.plain->fits() && largest.checkpointed->fits());
        QCOMPARE(largest.plain->setup.dims.at("sequence"), 256);
        std::vector<std::int64_t> sizes;
        Bytes peak = 0;
        for (const SizePoint& point : sweepSize(step, largest)) {
            QVERIFY(std::exchange(peak, point.plain.peakBytes) <= point.plain.peakBytes);
            QCOMPARE(point.checkpointed.has_value(), !point.plain.fits());
            QCOMPARE(point.plain.throughput, point.plain.size / applied(step, point.plain).stepSeconds);
            sizes.push_back(point.plain.size);
        }
        for (const std::int64_t size : {std::int64_t{5}, largest.plain->size, largest.checkpointed->size})
            QCOMPARE(std::ranges::count(sizes, size), 1);
    }

    void aTableOfPositionsEndsTheSequence() {
        const Step step = sample("gpt2_small");
        const Largest largest = largestThatFits(step, {"sequence"});
        QCOMPARE(largest.size.max, 1024);
        QCOMPARE(largest.plain->size, 1024);
        QCOMPARE(largest.checkpointed->size, 1024);
        QCOMPARE(sweepSize(step, largest).back().plain.size, 1024);
        QCOMPARE(whyIndexOverruns(sample("gpt2_small", {{"dim", "sequence=1024"}, {"dim", "batch=2000"}})), "");
        const std::string said = baselineOf(sample("gpt2_small", {{"dim", "sequence=1025"}}))->step().assumptions.at(0);
        QVERIFY2(said.find("1025 positions of 'model.transformer.wpe.weight'") != std::string::npos, said.c_str());
        // Rotary positions need no table.
        QVERIFY(largestThatFits(sample("llama_small"), {"sequence"}).plain->size > 4096);
    }

    void searchesEndAtTheirLimits() {
        const Step step = sample("llama_small");
        QVERIFY(!largestThatFits(step, {"", 1000}).checkpointed);
        QVERIFY(largestThatFits(step, {"", Bytes{1} << 61}).plain->size > 1'000'000);
        VERIFY_REFUSED(largestThatFits(step, {"width"}), "it has batch, sequence");
        VERIFY_REFUSED(largestThatFits(sample("unet")), "tidemark.capture");
        std::stop_source stop;
        stop.request_stop();
        QVERIFY_THROWS_EXCEPTION(Stopped, largestThatFits(step, {.stop = stop.get_token()}));
        QVERIFY_THROWS_EXCEPTION(Stopped, advise(Simulation(baselineOf(step)), stop.get_token()));
    }

    void eachLineIsWhatApplyingItGives() {
        const Step step = sample("llama_small", {{"dim", "batch=16"}});
        const BoundPlan plan = recomputeFirstStages(step, findStages(step), 4);
        const Bytes peak = evaluate(step, plan).peakBytes;
        const std::vector<Advice> lines = advise(Simulation(baselineOf(step), plan, Budget{.bytes = peak * 7 / 10}));
        QVERIFY(lines.size() >= 5 && lines.front().fits());
        QVERIFY(std::ranges::is_partitioned(lines, &Advice::fits));
        for (const Advice& advice : lines) {
            const Evaluation evaluation = applied(step, advice);
            QVERIFY(advice.peakChange < 0);
            QCOMPARE(peak + advice.peakChange, evaluation.peakBytes);
            QCOMPARE(advice.stepSeconds, evaluation.stepSeconds);
            const Step changed = buildStep(step.graph, advice.setup);
            QCOMPARE(freeSizesOf(changed).front().value * advice.setup.accumulate, 16);
        }
    }

    void changesAreCombinedWhereNoneIsEnough() {
        const Step step = sample("llama_small", {{"dim", "batch=16"}});
        const Bytes budget = step.modelStateBytes * 9 / 10;
        const Advice best = advise(Simulation(baselineOf(step), {}, Budget{.bytes = budget})).front();
        QVERIFY2(best.title.find(" + ") != std::string::npos, best.title.c_str());
        QVERIFY(applied(step, best).peakBytes <= budget);
        QCOMPARE(best.setup.ranks, 1);
    }

    void answersStayWithinTheTarget() {
        const Step step = sample("llama_small", {{"dim", "batch=16"}});
        const auto whyNotCompile = [&](const Scenario& answer) {
            const Step changed = buildStep(step.graph, answer.setup);
            return whyNotApply(changed, bindPlan(changed, answer.plan), Target::wholeModules());
        };
        const Simulation present(baselineOf(step));
        const auto checkpointsFor = [&](const Target& target) {
            const std::vector<Advice> lines = advise(present, {}, target);
            const auto found = std::ranges::find(lines, "Checkpoints", &Advice::title);
            return found != lines.end() ? *found : Advice();
        };
        QVERIFY(!whyNotCompile(checkpointsFor(Target::eager())).empty());
        const Advice whole = checkpointsFor(Target::wholeModules());
        QVERIFY(whole.peakChange < 0);
        QCOMPARE(whyNotCompile(whole), "");
        QCOMPARE(whyNotCompile(*largestThatFits(step, {.target = Target::wholeModules()}).checkpointed), "");
    }

    void anUpdateInBackwardIsOfferedWhereGradientsMakeThePeak() {
        const Step step = sample("llama_small", {{"dim", "batch=1"}, {"dim", "sequence=16"}});
        const std::vector<Advice> lines = advise(Simulation(baselineOf(step)));
        QCOMPARE(std::ranges::count(lines, "Update in backward", &Advice::title), 1);
    }

    void aLineReadsAsAChangeAndItsPrice() {
        Advice advice;
        advice.title = "bf16 autocast";
        advice.peakChange = -(Bytes{23} << 29);
        advice.timeChange = -0.38;
        QCOMPARE(advice.text(), "bf16 autocast: -11.5 GiB, -38% time per sample");
    }
};

TIDEMARK_SUITE(AdviceTest)

}  // namespace tidemark::test

#include "advice_test.moc"
