#include <QClipboard>

#include "tests/support/command.h"
#include "tests/ui/exports.h"
#include "tests/ui/graph_desk.h"
#include "ui/profile/block_chart.h"
#include "ui/profile/page_view.h"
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

    template <class Widget>
    static Widget& inPath(test::Desk& desk) {
        for (QWidget* child : desk.find("criticalPath").findChildren<QWidget*>())
            if (auto* widget = dynamic_cast<Widget*>(child)) return *widget;
        qFatal("no such widget");
    }

    static const Blocks& lanesIn(test::Desk& desk) { return std::get<Blocks>(inPath<PageView>(desk).page()->body); }

    /// The index of the n-th block with this label.
    static int blockNamed(const Blocks& chart, const QString& label, int n = 0) {
        for (int index = 0; index < std::ssize(chart.blocks); ++index)
            if (chart.label(chart.blocks[index].item) == label && n-- == 0) return index;
        qFatal("no block %s", qPrintable(label));
    }

private slots:
    void theTimelineHasEveryRunOnceAndNestsItsModules_data() { commandsTabPicturesAndReportShowOnePath_data(); }

    void theTimelineHasEveryRunOnceAndNestsItsModules() {
        QFETCH(bool, sharded);
        test::Desk desk(test::sampleModel("llama_small"),
                        sharded ? SetupOptions{{"shard", "zero3"}, {"ranks", "4"}} : SetupOptions());
        desk.key(Qt::Key_3, Qt::ControlModifier);
        recomputeTwoLayers(desk);
        const Blocks& chart = lanesIn(desk);
        const Result& result = desk.document.result();
        QStringList groups;
        for (const auto& [row, name] : chart.groupNames) groups << name;
        QCOMPARE(groups.mid(0, 2), QStringList({"Modules", "Compute"}));
        QCOMPARE(groups.contains("Link"), sharded);

        double critical = 0, recomputed = 0, waited = 0;
        std::map<double, double> endOfRow;
        for (const Blocks::Block& block : chart.blocks) {
            QVERIFY(block.left >= std::exchange(endOfRow[block.low], block.right) && block.right <= chart.width);
            const QString row = chart.laneNames[static_cast<int>(block.low)];
            if (row == "waited for") waited += block.right - block.left;
            if (row == "critical") critical += block.right - block.left;
            if (!row.isEmpty() && block.ink.color() == theme().recomputed) recomputed += block.right - block.left;
            const auto holdsIt = [&](const Blocks::Block& above) {
                return above.high == block.low && above.left <= block.left && block.right <= above.right;
            };
            if (row.isEmpty() && block.low > 0) QVERIFY(std::ranges::any_of(chart.blocks, holdsIt));
        }
        QVERIFY(std::abs(waited - result.evaluation.lanes[LaneKind::Host].exposedSeconds) < 1e-8 &&
                (sharded || waited > 0));
        QVERIFY(std::abs(critical / result.criticalPath().seconds - 1) < 1e-9);
        QVERIFY(std::abs(recomputed / result.evaluation.recomputingSeconds - 1) < 1e-9);
        QCOMPARE(chart.blocks[blockNamed(chart, "layers.1", 1)].ink.color(), theme().recomputed);
    }

    void theTimelineZoomsPansAndSharesTheSelection() {
        test::GraphDesk desk;
        desk.key(Qt::Key_3, Qt::ControlModifier);
        auto& view = inPath<BlockChart>(desk);
        QVERIFY(view.hasFocus());
        const int layer = blockNamed(lanesIn(desk), "layers.2");
        const QPointF whole = view.centreOf(layer);
        desk.click(view, whole.toPoint());
        QVERIFY(desk.selected().endsWith("layers.2") && desk.showsSelection());

        for (int i = 0; i < 4; ++i) desk.key(Qt::Key_W);
        const Zoom zoomed = view.zoom();
        desk.key(Qt::Key_D);
        QVERIFY(zoomed.span < 0.25 && view.zoom().from > zoomed.from);
        desk.key(Qt::Key_A);
        const QPoint grip(400, 40);
        desk.press(view, grip);
        desk.dragTo(view, grip - QPoint(60, 0));
        desk.release(view, grip - QPoint(60, 0));
        QVERIFY(view.zoom().from > zoomed.from + 0.05 * zoomed.span && desk.selected().endsWith("layers.2"));
        desk.key(Qt::Key_F);
        QCOMPARE(view.centreOf(layer), whole);

        desk.doubleClick(view, whole.toPoint());
        QVERIFY(view.zoom().span < 0.1);
        auto& track = desk.find<MarkerTrack>("track");
        desk.click(track, track.stagePoint(desk.layer(6)));
        const int under = view.itemAt({view.centreOf(blockNamed(lanesIn(desk), "layers.6", 1)).x(), whole.y()});
        QCOMPARE(lanesIn(desk).label(lanesIn(desk).blocks.at(under).item), "layers.6");
    }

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
        desk.command("slowest on the path");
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
