#include <QClipboard>

#include "tests/support/command.h"
#include "tests/ui/exports.h"
#include "tests/ui/graph_desk.h"
#include "ui/theme/words.h"
#include "ui/track/marker_track.h"

using namespace tidemark;

class CriticalPathViewsTest : public QObject {
    Q_OBJECT

    static void recomputeTwoLayers(test::Desk& desk) {
        auto& track = desk.find<MarkerTrack>("track");
        desk.press(track, track.markerPoint(0));
        desk.dragTo(track, track.markerPoint(desk.layer(2)));
        desk.release(track, track.markerPoint(desk.layer(2)));
    }

    static double columnSum(const QList<QStringList>& rows, const QString& heading) {
        double sum = 0;
        for (const QStringList& row : rows) sum += row[rows[0].indexOf(heading)].toDouble();
        return sum;
    }

private slots:
    void commandsTabPicturesAndReportShowOnePath_data() {
        QTest::addColumn<bool>("sharded");
        QTest::newRow("one device") << false;
        QTest::newRow("zero3") << true;
    }

    void commandsTabPicturesAndReportShowOnePath() {
        QFETCH(bool, sharded);
        test::GraphDesk desk(test::sampleModel("llama_small"),
                             sharded ? SetupOptions{{"shard", "zero3"}, {"ranks", "4"}} : SetupOptions());
        test::showTabOf(desk, "criticalPath");
        QWidget& tab = desk.find("criticalPath");
        const double plain = desk.document.result().criticalPath().seconds;
        QVERIFY(tab.accessibleDescription().startsWith(secondsText(plain)));

        recomputeTwoLayers(desk);
        const CriticalPath& path = desk.document.result().criticalPath();
        const QString seconds = secondsText(path.seconds);
        QVERIFY(path.seconds > plain && seconds != secondsText(plain));
        QTRY_VERIFY(tab.accessibleDescription().startsWith(seconds));
        tab.setFocus();
        desk.key(Qt::Key_C, Qt::ControlModifier);
        const auto rows = test::rowsOfCsv(QGuiApplication::clipboard()->text().toUtf8(), '\t');
        QCOMPARE(columnSum(rows, "Time (seconds)"), path.seconds);
        QVERIFY(columnSum(rows, "Recomputed (seconds)") > 0);

        const QString project = desk.folder.filePath("planned.tidemark");
        desk.document.saveProject(project.toStdString());
        QCOMPARE(test::runCommand({"schedule", project, "--workers", "2", "--json"})
                     .json()["critical_path_seconds"]
                     .get<double>(),
                 path.seconds);
        const Json profile = test::runCommand({"profile", project, "--json"}).json();
        const Json& printed = profile["time"]["critical_path"];
        QCOMPARE(printed["seconds"].get<double>(), path.seconds);
        QCOMPARE(printed["kernels"].size(), path.tasks.size());
        const Uses uses(desk.document.model().step, desk.document.result().evaluation.schedule);
        for (std::size_t i = 0; i < path.tasks.size(); ++i)
            QCOMPARE(taskLabel(uses, printed["kernels"][i].get<int>()), path.tasks[i].label(*uses.step.graph));

        const QString picture = desk.folder.filePath("path.svg");
        for (const QStringList& view : {QStringList{"critical-path"}, {"time", "--page", "slack"}}) {
            QCOMPARE(test::runWithoutDisplay(QStringList{"render", project, "-o", picture, "--view"} + view).first, 0);
            QVERIFY(test::textOfSvg(picture).split('\n').contains(seconds));
        }
        desk.willAnswer({desk.folder.filePath("review.html")});
        desk.key(Qt::Key_E, Qt::ControlModifier | Qt::ShiftModifier);
        QVERIFY(QString(test::contentOf(desk.folder.filePath("review.html"))).contains("critical path of " + seconds));
    }

    void theGraphFollowsThePlanWithoutAnotherLayout() {
        test::GraphDesk desk;
        const Outline& outline = desk.document.model().outline;
        const auto ofPresentPlan = [&] { return CriticalEdges(outline, desk.document.result().criticalPath()); };
        const CriticalEdges plain = ofPresentPlan();
        QVERIFY(plain != CriticalEdges() && desk.scene().criticalEdges() == plain);
        int layouts = 0;
        connect(&desk.scene(), &GraphScene::drawn, this, [&] { ++layouts; });

        recomputeTwoLayers(desk);
        QTRY_VERIFY(desk.scene().pathFollower().result() == desk.document.sharedResult());
        QVERIFY(desk.scene().criticalEdges() == ofPresentPlan());
        QCOMPARE(layouts, 0);
    }

    void aHiddenGraphWorksOutNoPath() {
        test::GraphDesk desk;
        desk.find("Graph panel").hide();
        const auto before = desk.scene().pathFollower().result();
        recomputeTwoLayers(desk);
        QTest::qWait(300);
        QVERIFY(desk.scene().pathFollower().result() == before);
        test::showTabOf(desk, "graph");
        QVERIFY(desk.scene().pathFollower().result() == desk.document.sharedResult());
    }
};

TIDEMARK_SUITE(CriticalPathViewsTest)

#include "critical_path_test.moc"
