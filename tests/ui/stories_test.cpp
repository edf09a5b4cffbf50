#include <QApplication>
#include <QClipboard>
#include <QPushButton>
#include <QTabBar>

#include "src/document/paths.h"
#include "tests/ui/exports.h"
#include "ui/charts/frontier_chart.h"
#include "ui/theme/words.h"
#include "ui/track/marker_track.h"

using namespace tidemark;
using test::Desk;

/// Whole tasks, done as a new user would do them: by mouse and keys alone.
class StoriesTest : public QObject {
    Q_OBJECT

    static void openCompare(Desk& desk) {
        auto& questions = desk.find<QTabBar>("questions");
        desk.click(questions, questions.tabRect(3).center());
        desk.click(desk.find("open Compare"));
    }

    /// Three plans for a small Llama and a note, saved as a project. Gives their peaks.
    static QList<Bytes> prepareReview(Desk& desk, const QString& project) {
        QList<Bytes> peaks;
        const auto keep = [&](const QString& name) {
            test::keepPlanAs(desk, name);
            peaks << desk.peak();
        };
        desk.command("every block");
        keep("Today");
        auto& frontier = desk.find<FrontierChart>("frontier");
        const auto points = desk.document.search().frontier().points;
        const FrontierPoint& middle = points[points.size() / 2];
        desk.click(*frontier.viewport(), frontier.pixelOf(middle.peakBytes, middle.stepSeconds).toPoint());
        keep("Faster");
        desk.choose("Precision", "bf16 autocast");
        desk.click(desk.find("bestPlan"));
        desk.type("Budget", "70%");
        keep("Autocast");
        desk.command("note on the instant");
        QTest::keyClicks(&desk.find("pinText"), "Autocast changes rounding");
        QTest::keyClick(&desk.find("pinText"), Qt::Key_Return);
        desk.settle();
        desk.willAnswer({project});
        desk.key(Qt::Key_S, Qt::ControlModifier);
        return peaks;
    }

private slots:
    void choosingCheckpointsForLlamaOnAnEightyGigabyteCard() {
        Desk desk("");
        const auto nextStep = [&]() -> QPushButton& { return desk.find<QPushButton>("nextStep"); };
        desk.click(desk.find("llama3_8b.pt2"));
        QVERIFY(desk.document.setup().device.label == "H100 80 GB" && desk.headline().contains("Fits"));
        desk.click(desk.find("bestPlan"));
        QVERIFY(desk.headline().contains("needs no checkpoints"));

        desk.type("Batch", "16");
        QVERIFY(desk.headline().contains("No plan fits"));
        QCOMPARE(nextStep().text(), "See advice");
        desk.click(nextStep());
        QVERIFY(desk.find("advice").isVisible());
        desk.undo();
        desk.undo();

        desk.type("Batch", "2");
        const Bytes plain = desk.peak();
        QVERIFY(desk.headline().contains("Does not fit"));
        desk.key(Qt::Key_1, Qt::ControlModifier);
        auto& track = desk.find<MarkerTrack>("track");
        desk.press(track, track.markerPoint(0));
        desk.dragTo(track, track.markerPoint(desk.layer(4)));
        desk.release(track, track.markerPoint(desk.layer(4)));
        QVERIFY(desk.peak() < plain && desk.headline().contains("Does not fit"));

        QCOMPARE(nextStep().text(), "Make it fit");
        desk.click(nextStep());
        QVERIFY(desk.headline().contains("Fits") && desk.document.result().runsOnDevice());
        const double extra = desk.document.result().evaluation.extraTime();
        desk.command("every block");
        QVERIFY(extra < desk.document.result().evaluation.extraTime());
        desk.undo();

        const QString plan = desk.folder.filePath("llama.plan.json");
        desk.willAnswer({plan});
        desk.click(nextStep());
        desk.click(desk.find("copy"));
        QVERIFY(QApplication::clipboard()->text().contains("tidemark.apply("));
        const Opened again = openFile(
            {TIDEMARK_SOURCE_DIR "/resources/samples/llama3_8b.pt2", parseSetup({{"dim", "batch=2"}}), pathOf(plan)});
        QCOMPARE(again.evaluation.peakBytes, desk.peak());
    }

    void preparingAReviewThatComparesThreePlans() {
        Desk desk("");
        desk.click(desk.find("llama_small.pt2"));
        const QList<Bytes> peaks = prepareReview(desk, desk.folder.filePath("review.tidemark"));
        QCOMPARE(QSet(peaks.begin(), peaks.end()).size(), 3);
        QVERIFY(!desk.window.isWindowModified());

        openCompare(desk);
        QVERIFY(desk.find("overlay").isVisible());
        desk.key(Qt::Key_C, Qt::ControlModifier | Qt::ShiftModifier);
        QVERIFY(QApplication::clipboard()->image().width() >= 1200);
        desk.willAnswer({"Save…", desk.folder.filePath("slide.svg")});
        desk.key(Qt::Key_E, Qt::ControlModifier);
        desk.willAnswer({desk.folder.filePath("review.pdf")});
        desk.key(Qt::Key_E, Qt::ControlModifier | Qt::ShiftModifier);

        const QString report = test::pagesOfPdf(desk.folder.filePath("review.pdf")).join(' ');
        for (const QString& text : {test::textOfSvg(desk.folder.filePath("slide.svg")), report}) {
            for (const char* name : {"Today", "Faster", "Autocast"}) QVERIFY2(text.contains(name), name);
            for (const Bytes peak : peaks) QVERIFY2(text.contains(bytesText(peak)), qPrintable(bytesText(peak)));
        }
        QVERIFY(report.contains("Autocast changes rounding") && !report.contains(desk.folder.path()));
    }

    void openingAColleaguesProjectWithoutTheModel() {
        const QTemporaryDir inbox;
        const QString project = inbox.filePath("Überprüfung 3.tidemark");
        QList<Bytes> peaks;
        QString headline;
        {
            Desk author("");
            const QString model = author.folder.filePath("ours.pt2");
            QVERIFY(QFile::copy(textOf(test::sampleModel("llama_small")), model));
            author.drop(model);
            peaks = prepareReview(author, author.folder.filePath("review.tidemark"));
            headline = author.headline();
            openCompare(author);
            author.key(Qt::Key_S, Qt::ControlModifier);
            QVERIFY(QFile::copy(author.folder.filePath("review.tidemark"), project));
        }

        Desk desk("", {{"device", "rtx4090"}, {"optimizer", "sgd"}});
        desk.drop(project);
        QCOMPARE(desk.error(), "");
        QCOMPARE(desk.headline(), headline);
        QVERIFY(desk.find("overlay").isVisible() && !desk.window.isWindowModified());
        QCOMPARE(desk.document.state().notes.at(0).text, "Autocast changes rounding");
        desk.key(Qt::Key_1, Qt::AltModifier);
        QCOMPARE(desk.peak(), peaks[0]);

        desk.type("Batch", "8");
        QVERIFY(desk.peak() > peaks[0]);
        test::keepPlanAs(desk, "Today at batch 8");
        desk.willAnswer({"Save"});
        QVERIFY(desk.window.close());
        const Opened reply = openFile({.file = pathOf(project), .plan = "Today at batch 8"});
        QCOMPARE(reply.project.plans.size(), 4);
        QCOMPARE(reply.evaluation.peakBytes, desk.peak());
    }
};

TIDEMARK_SUITE(StoriesTest)
#include "stories_test.moc"
