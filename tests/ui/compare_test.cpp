#include <QLineEdit>
#include <QPushButton>

#include "src/document/notebook.h"
#include "tests/ui/exports.h"
#include "ui/charts/frontier_chart.h"
#include "ui/export/export_actions.h"
#include "ui/theme/words.h"

using namespace tidemark;
using test::Desk;

class CompareTest : public QObject {
    Q_OBJECT

    static QStringList namesIn(const Desk& desk) {
        QStringList names;
        for (const NamedPlan& plan : desk.document.state().plans) names << QString::fromStdString(plan.name);
        return names;
    }

    static QPoint middleOfRow(Desk& desk, int row) {
        const auto& list = desk.find<QAbstractItemView>("plans");
        return list.visualRect(list.model()->index(row, 0)).center();
    }

private slots:
    void plansAreKeptSwitchedRenamedAndRemoved() {
        Desk desk;
        test::showTabOf(desk, "compare");
        QVERIFY(desk.find("compareEmpty").isVisible());
        const Bytes plain = desk.peak();
        desk.click(desk.find("keepFirstPlan"));
        QTest::keyClick(&desk.find("planName"), Qt::Key_Return);
        desk.settle();
        QVERIFY(!desk.find("compareEmpty").isVisible() && desk.find("overlay").isVisible());
        desk.type("Budget", "70%");
        const Bytes lean = desk.peak();
        QVERIFY(lean < plain);
        test::keepPlanAs(desk, "  lean   & mean ");
        QCOMPARE(namesIn(desk), QStringList({"No checkpoints", "lean & mean"}));
        QCOMPARE(desk.window.size(), QSize(1280, 720));

        QWidget& list = *desk.find<QAbstractItemView>("plans").viewport();
        desk.click(list, middleOfRow(desk, 0));
        QCOMPARE(desk.peak(), lean);
        desk.doubleClick(list, middleOfRow(desk, 0));
        QCOMPARE(desk.peak(), plain);
        QVERIFY(!desk.document.state().budget);
        desk.key(Qt::Key_2, Qt::AltModifier);
        QCOMPARE(desk.peak(), lean);

        desk.key(Qt::Key_Up);
        desk.key(Qt::Key_F2);
        desk.type("planName", "lean & mean");
        QVERIFY(desk.find("planName").isVisible() && !desk.find("agree").isEnabled());
        desk.type("planName", "plain");
        QCOMPARE(namesIn(desk), QStringList({"plain", "lean & mean"}));
        desk.click(desk.find("removePlan"));
        QCOMPARE(namesIn(desk), QStringList("lean & mean"));
        desk.undo();
        QCOMPARE(namesIn(desk).size(), 2);
    }

    void replacingAPlanIsAnnouncedAndANameIsNeeded() {
        Desk desk;
        test::keepPlanAs(desk, "one");
        desk.type("Budget", "70%");
        desk.key(Qt::Key_D, Qt::ControlModifier);
        desk.type("planName", " ");
        QVERIFY(desk.find("planName").isVisible());
        QTest::keyClicks(&desk.find("planName"), "one");
        QCOMPARE(desk.find<QPushButton>("agree").text(), "Replace");
        desk.click(desk.find("agree"));
        QCOMPARE(namesIn(desk), QStringList("one"));
        QCOMPARE(desk.document.state().plans[0].result->evaluation.peakBytes, desk.peak());
    }

    void theTableHasRowsOnlyForWhatDiffers() {
        Desk desk;
        test::keepPlanAs(desk, "adam");
        const Bytes before = desk.peak();
        desk.choose("Optimizer", "Adafactor");
        test::showTabOf(desk, "compare");
        desk.click(desk.find("showTable"));
        QVERIFY(desk.find("differences").isVisible());
        const QStringList rows = desk.find("differences").accessibleDescription().split('\n');
        QVERIFY(rows.contains("Optimizer, AdamW, Adafactor"));
        QVERIFY(rows.contains("Peak memory, " + bytesText(before) + ", " + bytesText(desk.peak())));
        QCOMPARE(rows.filter("Optimizer state").size(), 1);
        QVERIFY(rows.filter("Device").empty() && rows.filter("Weights").empty());
    }

    void thePictureIsOfTheViewLastClicked() {
        Desk desk;
        test::keepPlanAs(desk, "first");
        test::showTabOf(desk, "compare");
        desk.find("timeline").setFocus();
        desk.click(desk.find("showFrontier"));
        desk.willAnswer({"Save…", desk.folder.filePath("slide.svg")});
        desk.key(Qt::Key_E, Qt::ControlModifier);
        QVERIFY(test::textOfSvg(desk.folder.filePath("slide.svg")).contains("llama_small: plans compared"));
    }

    void onlyPlansOfThisSetupLieOnTheFrontier() {
        Desk desk;
        desk.type("Budget", "70%");
        test::keepPlanAs(desk, "first");
        const Evaluation kept = desk.document.result().evaluation;
        desk.type("Budget", "95%");
        auto& frontier = desk.find<FrontierChart>("frontier");
        desk.click(*frontier.viewport(), frontier.pixelOf(kept.peakBytes, kept.stepSeconds).toPoint() + QPoint(0, 6));
        QCOMPARE(activePlan(desk.document.state()), 0);

        const auto labelsOf = [&](View view) {
            exportView(desk.window, desk.document, view, desk.folder.filePath("view.svg").toStdString());
            return test::textOfSvg(desk.folder.filePath("view.svg")).split('\n');
        };
        desk.type("Batch", "3");
        desk.type("Batch", "4");
        QVERIFY(labelsOf(View::Frontier).contains("first"));
        desk.choose("Optimizer", "Adafactor");
        QVERIFY(labelsOf(View::Frontier).filter("first").empty());
        QVERIFY(labelsOf(View::Compare).contains("first (other setup)"));
    }
};

TIDEMARK_SUITE(CompareTest)
#include "compare_test.moc"
