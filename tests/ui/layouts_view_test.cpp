#include <QLabel>
#include <QLineEdit>
#include <QPushButton>

#include "tests/ui/desk.h"
#include "ui/advice/layout_chart.h"
#include "ui/advice/layout_panel.h"
#include "ui/report/report.h"
#include "ui/widgets/parts.h"

using namespace tidemark;
using test::Desk;

class LayoutsViewTest : public QObject {
    Q_OBJECT

    static LayoutPanel& openLayouts(Desk& desk) {
        desk.click(desk.find("parallelSetup"));
        desk.click(desk.find("findLayout"));
        desk.click(desk.find("parallelSetup"));
        return desk.find<LayoutPanel>("layoutPanel");
    }

private slots:
    void aClickAdoptsALayoutAsOneUndoStep() {
        Desk desk(test::sampleModel("llama_small"), {{"recipe", "megatron"}});
        desk.type("Budget", "700 MiB");
        const State before = desk.document.state();
        LayoutPanel& panel = openLayouts(desk);
        desk.type("layoutDevices", "2");
        desk.type("Global batch", "32");
        const LayoutResults* results = &panel.results();
        QVERIFY(panel.isVisible() && results->best() != nullptr && results->trials.front().layout.globalBatch() == 32);

        desk.clickRow("layouts", 1);
        QVERIFY(desk.document.setup() == results->trials[1].digest->setup);
        QCOMPARE(desk.document.result().evaluation.stepSeconds, results->trials[1].seconds());
        QCOMPARE(desk.find<QPushButton>("parallelSetup").text(), "2 devices…");
        QCOMPARE(&panel.results(), results);
        desk.undo();
        QVERIFY(desk.document.state().sameAs(before));

        auto& chart = desk.find<LayoutChart>("layoutChart");
        const LayoutTrial& planned = *std::ranges::find_if(
            results->trials, [](const LayoutTrial& trial) { return trial.rule.kind != LayerRule::Kind::None; });
        desk.click(*chart.viewport(), chart.toPixel(chart.valueOf(planned)).toPoint());
        QVERIFY(!desk.document.result().plan.empty() && desk.document.result().fits());

        const QString settings = desk.folder.filePath("layout.sh"), report = desk.folder.filePath("report.html");
        desk.willAnswer({settings});
        desk.trigger("Export Megatron");
        QVERIFY(test::contentOf(settings).contains("--global-batch-size 32"));
        desk.trigger("Export torchtitan");
        QVERIFY(desk.error().contains("torchtitan"));
        saveReport(desk.document, &desk.window, report.toStdString());
        QVERIFY(test::contentOf(report).contains("Parallel layouts") &&
                test::contentOf(report).contains("LAYOUT_ARGS"));
    }

    void stopEndsTheSearchAndItCanBeRunAgain() {
        Desk desk;
        LayoutPanel& panel = openLayouts(desk);
        const std::size_t whole = panel.results().trials.size();
        auto& field = desk.find<QLineEdit>("Global batch");
        field.selectAll();
        QTest::keyClicks(&field, "256\r");
        desk.click(desk.find("stopLayouts"));
        QVERIFY(desk.find<Caption>("layoutStatus").text().startsWith("Stopped") &&
                panel.results().trials.size() < whole);
        desk.click(desk.find("stopLayouts"));
        QVERIFY(panel.results().globalBatch == 256 && panel.results().best() != nullptr);
        QVERIFY(!desk.find("stopLayouts").isVisible());
    }

    void theFewestDevicesFillTheField() {
        Desk desk;
        desk.type("Budget", "300 MiB");
        LayoutPanel& panel = openLayouts(desk);
        desk.click(desk.find("fewestDevices"));
        const int fewest = desk.find<QLineEdit>("layoutDevices").text().toInt();
        QVERIFY(fewest > 1 && panel.results().best() != nullptr && panel.results().ranks == fewest);
        desk.type("layoutDevices", "1");
        QVERIFY(panel.results().best() == nullptr);
    }

    void aDegreeBringsItsDevicesAndItsOwnOptions() {
        Desk desk;
        desk.click(desk.find("parallelSetup"));
        QVERIFY(!desk.find("Also split").isVisible());
        desk.type("Tensor parallel", "2");
        QVERIFY(desk.document.setup().ranks == 2 && desk.find("Also split").isVisible());
        desk.type("Devices", "8");
        QCOMPARE(desk.find<QLabel>("Data parallel").text(), "4");
        desk.type("Devices", "1");
        QVERIFY(desk.document.setup() == parseSetup({}));
    }
};

TIDEMARK_SUITE(LayoutsViewTest)
#include "layouts_view_test.moc"
