#include <QLineEdit>
#include <QPushButton>

#include "tests/ui/desk.h"
#include "ui/charts/frontier_chart.h"
#include "ui/charts/timeline_chart.h"
#include "ui/theme/words.h"

using namespace tidemark;
using test::Desk;

class PlanningTest : public QObject {
    Q_OBJECT

private slots:
    void aClickOnTheFrontierAdoptsThatPlan() {
        Desk desk;
        auto& chart = desk.find<FrontierChart>("frontier");
        const auto points = desk.document.search().frontier().points;
        const FrontierPoint& middle = points[points.size() / 2];
        const QPointF pixel = chart.pixelOf(middle.peakBytes, middle.stepSeconds);
        desk.click(*chart.viewport(), pixel.toPoint());
        const Evaluation& adopted = desk.document.result().evaluation;
        QVERIFY(QLineF(chart.pixelOf(adopted.peakBytes, adopted.stepSeconds), pixel).length() < 2);
        QVERIFY(desk.document.search().frontier().within(desk.peak())->plan == desk.document.result().plan);
        QVERIFY(desk.headline().contains("optimal"));

        const Bytes clicked = desk.peak();
        desk.key(Qt::Key_Left);
        QVERIFY(desk.peak() < clicked);
    }

    void thePlanFollowsTheBudgetLine() {
        Desk desk;
        auto& chart = desk.find<TimelineChart>("timeline");
        const auto plain = static_cast<double>(desk.peak());
        const QPoint grip = chart.budgetLine().center().toPoint();
        desk.press(*chart.viewport(), grip);
        for (const double share : {0.9, 0.75}) {
            desk.dragTo(*chart.viewport(), {grip.x(), qRound(chart.toPixel({0, share * plain}).y())});
            const Bytes limit = desk.document.state().limit();
            QVERIFY(std::abs(limit / plain - share) < 0.02);
            QCOMPARE(desk.peak(), desk.document.search().frontier().within(limit)->peakBytes);
        }
        desk.release(*chart.viewport(), grip);
        QCOMPARE(desk.find<QLineEdit>("Budget").text(), bytesText(desk.document.state().limit()));
        desk.undo();
        QVERIFY(!desk.document.state().budget && desk.document.result().plan.empty());
    }

    void theDevicesLineStandsAndExpandableSegmentsAreOneClick() {
        Desk desk(test::sampleModel("gpt2_small"), {{"precision", "autocast-bf16"}, {"dim", "batch=177"}});
        const Bytes capacity = desk.document.setup().device.capacity;
        auto& chart = desk.find<FrontierChart>("frontier");
        QVERIFY(desk.headline().contains("Does not fit") && desk.document.state().limit() == capacity);
        for (const FrontierPoint& point : desk.document.search().onDevice().points) {
            const double x = chart.pixelOf(point.neededBytes, point.stepSeconds).x() - chart.budgetLine().x1();
            QVERIFY(std::abs(x) < 1 || (x < 0) == Simulation(desk.document.model().baseline, point.plan).fits());
        }
        desk.click(desk.find("useExpandable"));
        QVERIFY(desk.document.setup().segments == Segments::Expandable);
        QVERIFY2(desk.headline().contains("Fits"), qPrintable(desk.headline()));
        QCOMPARE(desk.document.state().limit(), capacity);
        QVERIFY(!desk.find("useExpandable").isVisible());
    }

    void budgetsAreTypedAsBytesSharesOrSlots() {
        Desk desk;
        const Bytes plain = desk.peak();
        desk.type("Budget", "80 %");
        QVERIFY(desk.peak() <= 0.8 * plain);
        desk.type("Budget", QString("%1 mib").arg(plain * 9 / 10 >> 20));
        QVERIFY(0.8 * plain < desk.peak() && desk.peak() <= 0.9 * plain);
        desk.type("Budget", "2 slots");
        QCOMPARE(desk.document.state().origin, Origin::Strategy);
        const Bytes inSlots = desk.peak();
        QVERIFY(inSlots < plain);

        desk.type("Budget", "-3");
        QVERIFY(desk.error().contains("-3"));
        QCOMPARE(desk.find<QLineEdit>("Budget").text(), "2 checkpoints");
        QCOMPARE(desk.peak(), inSlots);
    }

    void whenNothingFitsTheLowestPeakIsExplained() {
        Desk desk;
        desk.type("Budget", "10 MiB");
        QCOMPARE(desk.peak(), desk.document.search().frontier().points.front().peakBytes);
        QVERIFY(desk.headline().contains("No plan fits. The lowest peak is " + bytesText(desk.peak())));
        QVERIFY(desk.headline().contains("optimizer state"));

        desk.trigger("Whole modules only");
        const BoundPlan& plan = desk.document.result().plan;
        QVERIFY(!plan.regions.empty() && plan.dropped.empty());
        for (const auto& region : plan.regions) QVERIFY(region.kept.empty() && region.members.size() == 1);
        for (const TensorChoice& choice :
             desk.document.state().editor().choices(plan, desk.document.model().stages[desk.layer(1)].kernels))
            QVERIFY(choice.whyFixed.ends_with("when that is asked for"));
    }

    void aStrategyIsAdoptedAndDrawn() {
        Desk desk;
        desk.trigger(literal(choiceOf(Strategy::EveryBlock).label));
        const Model& model = desk.document.model();
        QCOMPARE(desk.peak(), propose(model.step, model.stages, {Strategy::EveryBlock}).evaluation.peakBytes);
        QVERIFY(!desk.document.search().strategies().at(Strategy::EveryBlock).empty());
    }

    void aResultThatPyTorchCannotApplySaysSoAndExportsAsASchedule() {
        Desk desk;
        desk.type("Budget", "80%");
        desk.trigger(literal(choiceOf(Strategy::Dtr).label));
        QVERIFY(desk.headline().contains("PyTorch cannot apply"));
        QVERIFY(desk.find<QPushButton>("nextStep").text().contains("schedule"));
        desk.willAnswer({desk.folder.filePath("order")});
        desk.click(desk.find("nextStep"));
        QVERIFY(test::contentOf(desk.folder.filePath("order.json")).contains("tidemark-schedule"));
    }

    void stopEndsTheSearchAndBestPlanResumesIt() {
        Desk desk("");
        desk.window.openModel(test::sampleModel("llama3_8b"));
        // The search's results wait in the event queue, so it is certainly unfinished when the model opens.
        connect(&desk.document, &Document::opened, &desk.window, [&] {
            QVERIFY(desk.find("stop").isVisible());
            desk.find<QPushButton>("stop").click();
        });
        desk.settle();
        QVERIFY(desk.document.isOpen() && desk.error().isEmpty() && !desk.find("stop").isVisible());
        desk.click(desk.find("bestPlan"));
        QVERIFY(desk.document.search().finished());
    }
};

TIDEMARK_SUITE(PlanningTest)
#include "planning_test.moc"
