#include <QApplication>
#include <QChartView>
#include <QClipboard>
#include <QLineEdit>
#include <QLineSeries>
#include <QTabWidget>

#include "src/io/files.h"
#include "tests/support/command.h"
#include "tests/ui/desk.h"
#include "ui/theme/words.h"
#include "ui/track/marker_track.h"

using namespace tidemark;
using test::Desk;

namespace {

void editByHand(Desk& desk) {
    auto& track = desk.find<MarkerTrack>("track");
    desk.doubleClick(track, track.markerPoint(desk.layer(2)) + QPoint(3, 10));
}

QString samplePath(const std::string& name) {
    return QString::fromStdString(test::sampleModel(name).string());
}

}  // namespace

class FilesTest : public QObject {
    Q_OBJECT

private slots:
    void modelsOpenFromTheStartPageTheMenuAndADrop() {
        Desk desk("");
        desk.click(desk.find("unet.pt2"));
        QCOMPARE(desk.document.model().file.stem().string(), "unet");
        desk.willAnswer({samplePath("resnet50")});
        desk.key(Qt::Key_O, Qt::ControlModifier);
        QCOMPARE(desk.document.model().file.stem().string(), "resnet50");
        // The second file arrives while the first is still being read.
        desk.window.openModel(test::sampleModel("llama3_8b"));
        desk.drop(samplePath("llama_small"));
        QVERIFY(desk.window.windowTitle().startsWith("llama_small.pt2"));
    }

    void badFilesLeaveTheDocumentAsItWas() {
        Desk desk;
        editByHand(desk);
        const State before = desk.document.state();
        const std::map<QString, QByteArray> files{
            {"cut.pt2", test::contentOf(samplePath("unet")).left(2000)},
            {"other.json", R"({"format": "tidemark-plan", "version": 1, "recompute": [{"module": "absent"}]})"},
            {"trace.json", "[1, 2"}};
        for (const auto& [name, content] : files) {
            writeFile(desk.folder.filePath(name).toStdString(), content.toStdString());
            desk.drop(desk.folder.filePath(name));
            QVERIFY2(desk.error().contains(name), qPrintable(desk.error()));
            QVERIFY(desk.document.state().sameAs(before));
        }
    }

    void anImportedPlanBringsItsSetupAndLossChunks() {
        Desk desk;
        const State before = desk.document.state();
        const QString plan = desk.folder.filePath("plan.json");
        const Json promised = test::runCommand({"plan", samplePath("llama_small"), "--dim=batch=16", "--loss-chunks=4",
                                                "--device=l40s", "--strategy=every-block", "--json", "-o", plan})
                                  .json();
        desk.drop(plan);
        QCOMPARE(desk.error(), "");
        QCOMPARE(desk.peak(), promised.at("peak_bytes").get<Bytes>());
        QCOMPARE(desk.find<QLineEdit>("Loss chunks").text(), "4");
        QCOMPARE(desk.document.setup().device.name, "l40s");

        const auto whole =
            parseJson(test::contentOf(plan).toStdString()).at("predicted").at("plain_peak_bytes").get<Bytes>();
        desk.type("Budget", "50%");
        QCOMPARE(desk.document.result().limit(), whole / 2);
        QVERIFY(desk.headline().contains("Without any plan the step does not fit"));
        desk.undo();
        desk.undo();
        QVERIFY(desk.document.state().sameAs(before));
    }

    void aMeasuredTraceIsDrawnOverThePrediction() {
        Desk desk(test::sampleModel("unet"), {{"device", "cpu"}, {"optimizer", "none"}});
        const double estimated = desk.document.result().evaluation.stepSeconds;
        writeFile(desk.folder.filePath("step.json").toStdString(), test::slowTraceOf(desk.document.model()));
        desk.drop(desk.folder.filePath("step.json"));
        QCOMPARE(desk.error(), "");
        QVERIFY(desk.headline().contains("Measured step") && desk.headline().contains("Measured peak"));
        QVERIFY(desk.document.result().evaluation.stepSeconds > 2 * estimated);
        QCOMPARE(desk.document.result().measured()->predictedSeconds, estimated);
        const test::Outcome analyzed =
            test::runCommand({"analyze", samplePath("unet"), "--device=cpu", "--optimizer=none", "--json", "--trace",
                              desk.folder.filePath("step.json")});
        const QString said = QString::fromStdString(analyzed.json().at("measured").at("summary"));
        QVERIFY2(desk.headline().contains(said.section(". ", 1, 1)), qPrintable(said));
        const auto* measured = qobject_cast<QLineSeries*>(desk.find<QChartView>("timeline").chart()->series().back());
        QCOMPARE(std::ranges::max(measured->points(), {}, &QPointF::y).y(),
                 desk.document.result().measured()->peakBytes);

        desk.undo();
        QVERIFY(desk.headline().contains("Estimated step") && measured->count() == 0);
    }

    void anEditedPlanIsNeverLostSilently() {
        Desk desk;
        editByHand(desk);
        const BoundPlan edited = desk.document.state().marked.plan;
        desk.willAnswer({"Cancel"});
        QVERIFY(!desk.window.close());
        desk.willAnswer({"Cancel"});
        desk.drop(samplePath("unet"));
        QVERIFY(desk.document.state().marked.plan == edited);

        desk.willAnswer({"Save", desk.folder.filePath("mine")});
        QVERIFY(desk.window.close());
        QVERIFY(openFile({desk.folder.filePath("mine.tidemark").toStdString()}).plan == edited);
    }

    void aPlainExportGetsNoPlainSnippet() {
        Desk desk;
        desk.trigger(literal(choiceOf(Strategy::EveryBlock).label));
        desk.willAnswer({desk.folder.filePath("blocks.json")});
        desk.click(desk.find("nextStep"));
        QCOMPARE(desk.find("snippets").findChild<QTabWidget*>()->count(), 1);
    }

    void usingAPlanSavesItAndGivesTheCode() {
        Desk desk(TIDEMARK_SOURCE_DIR "/tests/fixtures/cpu/stateless_blocks.pt2");
        desk.trigger(literal(choiceOf(Strategy::EveryBlock).label));
        const Bytes peak = desk.peak();
        desk.willAnswer({desk.folder.filePath("blocks.json")});
        desk.click(desk.find("nextStep"));
        desk.click(desk.find("copy"));
        QVERIFY(QApplication::clipboard()->text().contains("tidemark.apply("));
        QVERIFY(QApplication::clipboard()->text().contains("blocks.json"));
        desk.find("snippets").findChild<QTabWidget*>()->setCurrentIndex(1);
        desk.click(desk.find("copy"));
        QVERIFY(QApplication::clipboard()->text().contains("use_reentrant=False"));
        desk.click(desk.find("close"));

        desk.trigger("No checkpoints");
        QVERIFY(desk.peak() > peak);
        desk.drop(desk.folder.filePath("blocks.json"));
        QCOMPARE(desk.peak(), peak);
    }
};

TIDEMARK_SUITE(FilesTest)
#include "files_test.moc"
