#include <QTest>

#include "analysis/checkpoint/markers.h"
#include "analysis/checkpoint/quick_plans.h"
#include "analysis/checkpoint/rules.h"
#include "analysis/simulation/best_plan.h"
#include "src/io/model_file.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

class TargetTest : public QObject {
    Q_OBJECT

    /// Whether it has only whole modules in all their calls, by the names in the plan file.
    static bool isWhole(const Step& step, const BoundPlan& plan) {
        const Plan named = namePlan(step, plan);
        return named.drop.empty() && bindPlan(step, named) == plan &&
               std::ranges::all_of(named.recompute, [](const Plan::Region& region) {
                   return region.members.size() == 1 && !region.members[0].call && region.keep.empty();
               });
    }

    /// The modules a, shared, b, shared and c, in a row.
    static Step withSharedModule() {
        ToyModel model;
        TensorId x = model.input(64);
        for (const char* path : {"a", "shared", "b", "shared", "c"})
            x = model.apply(path, "gelu", {model.linear(path, x, 64)});
        return buildStep(model.finish(x), measuredSetup());
    }

private slots:
    void theRulesNameWhatIsNoWholeModule() {
        const Step step = withSharedModule();
        const auto whyNot = [&](const Plan& plan) {
            return QString::fromStdString(whyNotApply(step, bindPlan(step, plan), Target::wholeModules()));
        };
        QCOMPARE(whyNot({{{{{"shared"}}}}}), "");
        QVERIFY(whyNot({{{{{"shared", 1}}}}}).contains("all its calls"));
        QVERIFY(whyNot({{{{{"a"}, {"shared", 0}}}}}).contains("is a span"));
        QVERIFY(whyNot({.drop = {{{"a"}, "gelu"}}}).contains("keeps or drops"));
    }

    void markersChangeAllCallsOfAModuleTogether() {
        const Step step = withSharedModule();
        const Stages stages = findStages(step);
        const MarkerEditor editor(step, stages, Target::wholeModules());
        const MarkedPlan one = editor.toggle({}, {1, 2});
        QVERIFY(namePlan(step, one.plan) == Plan{{{{{"shared"}}}}});
        QVERIFY(editor.toggle(one, {3, 4}).plan.empty());

        const MarkedPlan drawn = editor.move({}, 0, 3);
        QVERIFY(isWhole(step, drawn.plan));
        QCOMPARE(drawn.plan.regions.size(), 4);
        QCOMPARE(editor.stretches(drawn).front().treatment, Treatment::Recomputed);
        QVERIFY(editor.hold({}, 1, false, false).plan.empty());
    }

    void everyPlannerStaysWithinIt_data() {
        QTest::addColumn<QString>("file");
        for (const char* file : {"tests/fixtures/exports/resnet50.pt2", "tests/fixtures/exports/llama_small.pt2",
                                 "tests/fixtures/cpu/reused_module.pt2", "tests/fixtures/cpu/gated_cell.pt2"})
            QTest::newRow(file) << file;
    }

    void everyPlannerStaysWithinIt() {
        QFETCH(QString, file);
        const Step step = buildStep(readModel(sourceFile(file.toStdString())), measuredSetup());
        const Stages stages = findStages(step);
        const Target target = Target::wholeModules();
        const Frontier frontier = searchFrontier(step, stages, {.target = target});
        for (const FrontierPoint& point : frontier.points) {
            QVERIFY(isWhole(step, point.plan));
            QCOMPARE(point.peakBytes, evaluate(step, point.plan).peakBytes);
        }
        const BoundPlan lean = leanQuickPlan(step, stages, target);
        QVERIFY(isWhole(step, lean));
        QVERIFY(frontier.points.front().peakBytes <= evaluate(step, lean).peakBytes);
        for (const Strategy strategy :
             {Strategy::Sqrt, Strategy::Uniform, Strategy::EveryBlock, Strategy::Revolve, Strategy::Chain}) {
            const Proposal proposal =
                propose(step, stages, {.strategy = strategy, .budget = Budget{.bytes = 1}, .target = target});
            QVERIFY(proposal.plan && isWhole(step, *proposal.plan));
        }
    }
};

TIDEMARK_SUITE(TargetTest)

}  // namespace tidemark::test

#include "target_test.moc"
