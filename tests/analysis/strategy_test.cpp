#include "analysis/checkpoint/strategy.h"

#include <QTest>

#include "analysis/checkpoint/frontier.h"
#include "analysis/checkpoint/rules.h"
#include "analysis/checkpoint/strategies/annealer.h"
#include "analysis/checkpoint/strategies/chain_plans.h"
#include "analysis/checkpoint/strategies/step_problem.h"
#include "analysis/support/error.h"
#include "src/io/json.h"
#include "src/io/model_file.h"
#include "src/io/schedule_file.h"
#include "src/io/setup_options.h"
#include "tests/support/registry.h"

namespace tidemark::test {

class StrategyTest : public QObject {
    Q_OBJECT

    struct Model {
        Step step;
        Stages stages;
        Bytes plain;

        explicit Model(const std::string& name, const SetupOptions& options = {{"optimizer", "none"}})
            : step(buildStep(readModel(TIDEMARK_SOURCE_DIR "/tests/fixtures/exports/" + name + ".pt2"),
                             parseSetup(options))),
              stages(findStages(step)),
              plain(evaluate(step, BoundPlan()).peakBytes) {}

        Proposal within(Strategy strategy, Bytes bytes) const {
            return propose(step, stages, {strategy, Budget{.bytes = bytes}});
        }
    };

private Q_SLOTS:
    void budgetsHoldAndLooserIsNeverSlower() {
        for (const char* name : {"llama_small", "resnet50", "unet"}) {
            const Model model(name);
            for (const Strategy strategy : {Strategy::Uniform, Strategy::Revolve, Strategy::Chain, Strategy::Dtr}) {
                double seconds = 1e9;
                int fitting = 0;
                for (const int percent : {1, 45, 70, 85, 100}) {
                    const Bytes budget = model.plain * percent / 100;
                    const Proposal proposal = model.within(strategy, budget);
                    QCOMPARE(proposal.fits, proposal.evaluation.peakBytes <= budget);
                    QCOMPARE(proposal.plan.has_value(), strategy != Strategy::Dtr || percent == 100);
                    QCOMPARE(whyNotApply(model.step, proposal.plan.value_or(BoundPlan())), "");
                    QVERIFY(proposal.evaluation.stepSeconds <= seconds);
                    seconds = proposal.evaluation.stepSeconds;
                    fitting += proposal.fits;
                }
                QVERIFY(fitting >= 2 && fitting < 5);
            }
        }
    }

    void sweptPointsCanBeAskedForAgain() {
        const Model model("llama_small");
        for (const auto& choice : choicesOf<Strategy>()) {
            const auto points = sweep(model.step, model.stages, choice.value);
            const StrategyPoint& point = points.at(points.size() / 3);
            const Proposal again = propose(model.step, model.stages, point.request);
            QCOMPARE(again.evaluation.peakBytes, point.peakBytes);
            QVERIFY(std::abs(again.evaluation.stepSeconds / point.stepSeconds - 1) < 1e-7);
            QCOMPARE(again.plan.has_value(), point.applicable);
        }
    }

    void freeIsAtLeastAsGoodAsTheDefault() {
        const Model model("unet");
        const auto points = sweep(model.step, model.stages, Strategy::Free);
        for (const FrontierPoint& planned : searchFrontier(model.step, model.stages).points) {
            QVERIFY(std::ranges::any_of(points, [&](const StrategyPoint& point) {
                return point.peakBytes <= planned.peakBytes && point.stepSeconds <= planned.stepSeconds * (1 + 1e-7);
            }));
        }
    }

    void theSearchSeesWhatTheSimulatorSees() {
        for (const char* name : {"resnet50", "gpt2_small"}) {
            const Model model(name, {{"precision", "autocast-bf16"}});
            const RematProblem problem = problemOf(model.step);
            const RematSchedule found = anneal(problem, plainSchedule(problem), {model.plain * 7 / 10, 20'000}, {});
            QVERIFY(canRun(problem, found.order) && found.order.size() > problem.nodes.size());
            const Evaluation evaluation = evaluate(model.step, scheduleOrder(model.step, found.order));
            QCOMPARE(found.peak, evaluation.peakBytes);
            QCOMPARE(found.cost, evaluation.stepSeconds - evaluation.lanes.exposedSeconds());
        }
    }

    void slotsBoundTheMarkersAndMoreAreNeverSlower() {
        const Model model("resnet50");
        double seconds = 1e9;
        for (int count = 1; count <= 24; ++count) {
            const Budget budget{.unit = Budget::Unit::Slots, .slotCount = count};
            const Proposal proposal = propose(model.step, model.stages, {Strategy::Revolve, budget});
            QVERIFY(proposal.fits && proposal.markers >= 1 && proposal.markers <= count);
            QCOMPARE(whyNotApply(model.step, proposal.plan.value_or(BoundPlan())), "");
            QVERIFY(proposal.evaluation.stepSeconds <= seconds * (1 + 1e-7));
            seconds = proposal.evaluation.stepSeconds;
        }
        const Budget two{.unit = Budget::Unit::Slots, .slotCount = 2};
        const Proposal blocks = propose(model.step, model.stages, {Strategy::EveryBlock, two});
        QVERIFY(!blocks.fits);
        QCOMPARE(blocks.markers, 16);
    }

    void deepPlansGoBelowEveryBlock() {
        const Model model("resnet50");
        const auto plans = chainPlans(model.step, model.stages, 8);
        QVERIFY(plans.size() >= 4 && plans.size() <= 8);
        for (const BoundPlan& plan : plans) QCOMPARE(whyNotApply(model.step, plan), "");
        QVERIFY(evaluate(model.step, plans.front()).peakBytes <
                propose(model.step, model.stages, {Strategy::EveryBlock}).evaluation.peakBytes);
    }

    void inferenceHasNothingToRecompute() {
        const Model model("unet", {{"mode", "inference"}});
        for (const auto& choice : choicesOf<Strategy>()) {
            const Proposal proposal = model.within(choice.value, model.plain / 2);
            QVERIFY(!proposal.fits && proposal.plan == BoundPlan());
        }
    }

    void aScheduleFileListsEveryRun() {
        const Model model("unet");
        const Evaluation evaluation = model.within(Strategy::Dtr, model.plain * 7 / 10).evaluation;
        const Json runs =
            parseJson(scheduleText(Simulation::ofOrder(baselineOf(model.step), evaluation, {}))).at("runs");
        QCOMPARE(runs.size(), evaluation.schedule.runs.size());
        QCOMPARE(runs.at(evaluation.peakRun).at("live_bytes").get<Bytes>(), evaluation.peakBytes);
        QCOMPARE(std::ranges::count_if(runs, [](const Json& run) { return run.at("repeat") == false; }),
                 std::ssize(model.step.kernels));
    }

    void refusesRequestsThatMakeNoSense() {
        const Model model("unet");
        const Budget two{.unit = Budget::Unit::Slots, .slotCount = 2};
        for (const StrategyRequest& request : std::vector<StrategyRequest>{{Strategy::Uniform, {}, 0},
                                                                           {Strategy::Uniform, {}, -3},
                                                                           {Strategy::Sqrt, {}, 2},
                                                                           {Strategy::Free, {}, {}, 0.0},
                                                                           {Strategy::Dtr, two}}) {
            QVERIFY_THROWS_EXCEPTION(InputError, propose(model.step, model.stages, request));
        }
    }
};

TIDEMARK_SUITE(StrategyTest)

}  // namespace tidemark::test

#include "strategy_test.moc"
