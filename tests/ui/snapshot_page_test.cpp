#include <QLabel>

#include "tests/support/command.h"
#include "tests/support/snapshot_writer.h"
#include "tests/ui/desk.h"
#include "ui/snapshot/history_chart.h"
#include "ui/tables/rows.h"

using namespace tidemark;
using test::Desk;

class SnapshotPageTest : public QObject {
    Q_OBJECT

    static constexpr Bytes GiB = 1 << 30;

    static QString written(const Desk& desk, const std::string& bytes) {
        QString file = desk.folder.filePath("run.pickle");
        writeFile(file.toStdString(), bytes);
        return file;
    }

    static std::string outOfMemory() {
        test::SnapshotWriter run(8 * GiB);
        run.allocate(GiB, {"net.py:1:forward"});
        run.release(run.allocate(6 * GiB, {"<b>.py:2:forward"}));
        run.allocate(5 * GiB, {"net.py:3:backward"});
        run.allocate(4 * GiB, {"net.py:4:backward"});
        return run.pickled();
    }

private slots:
    void aDroppedSnapshotOpensAtItsFailure() {
        Desk desk{std::filesystem::path()};
        desk.drop(written(desk, outOfMemory()));
        QVERIFY(desk.find("snapshot").isVisible());
        QVERIFY(desk.find<QLabel>("whyFailed").text().startsWith("Allocating 4.00 GiB failed because memory was full"));
        QCOMPARE(desk.find<RowList>("frames").rowAt(0).label, "net.py:4 backward");
        QCOMPARE(desk.find<RowList>("stacks").rowAt(0).label, "net.py:3 backward");
        desk.choose("Card", "H100 80 GB");
        QVERIFY(desk.find<QLabel>("whyFailed").text().contains("another process, or"));

        desk.click(desk.find("toSnapshotPeak"));
        desk.clickRow("stacks", 0);
        QCOMPARE(desk.find<RowList>("frames").rowAt(0).label, "<b>.py:2 forward");
        auto& chart = desk.find<HistoryChart>("history");
        desk.click(*chart.viewport(), chart.toPixel({75e-6, 1e8}).toPoint());
        QVERIFY(desk.find("snapshotMoment").accessibleName().startsWith("1.00 GiB"));
        chart.setFocus();
        for (const Qt::Key key : {Qt::Key_W, Qt::Key_Right, Qt::Key_Right}) desk.key(key);
        QVERIFY(desk.find("snapshotMoment").accessibleName().startsWith("7.00 GiB at the peak"));
        desk.click(desk.find("segments"), {14, 54});
        QCOMPARE(desk.find<RowList>("frames").rowAt(0).label, "net.py:1 forward");

        desk.click(desk.find("closeSnapshot"));
        QVERIFY(desk.find("start").isVisible());
    }

    void aBadFileLeavesTheOpenOne() {
        Desk desk{std::filesystem::path()};
        desk.drop(written(desk, outOfMemory()));
        desk.drop(written(desk, outOfMemory().substr(0, 300)));
        QVERIFY(desk.error().contains("run.pickle: the pickle ends early"));
        QCOMPARE(desk.find<RowList>("stacks").model()->rowCount(), 2);
    }

    void theComparisonFollowsTheModel() {
        Desk desk(test::sampleModel("llama_small"), {{"device", "cpu"}});
        test::SnapshotWriter run;
        run.play(desk.document.result(), GiB);
        desk.drop(written(desk, run.pickled()));
        QVERIFY(desk.find<QLabel>("comparison").text().contains("1.00 GiB is not explained, and 0 B is predicted"));
        QCOMPARE(desk.find<RowList>("unexplained").rowAt(0).label, "leak.py:3 keep");

        desk.click(desk.find("toModel"));
        QVERIFY(desk.find("timeline").isVisible());
        Setup other = desk.document.setup();
        other.mode = Mode::Inference;
        desk.document.changeSetup(other);
        desk.settle();
        desk.click(desk.find("snapshotOfferCompare"));
        QVERIFY(desk.find<RowList>("unexplained").model()->rowCount() > 1);
        desk.click(desk.find("closeSnapshot"));
        QVERIFY(desk.find("timeline").isVisible() && !desk.find("snapshotOffer").isVisible());
    }

    void theCommandDrawsItWithItsTextAsText() {
        const Desk desk{std::filesystem::path()};
        const QString picture = desk.folder.filePath("run.svg"), file = written(desk, outOfMemory());
        QCOMPARE(test::runCommand({"render", file, "--view", "timeline", "-o", picture}).status, 0);
        QVERIFY(test::contentOf(picture).contains("net.py:3 backward"));
        QVERIFY(
            test::runCommand({"render", file, "--view", "graph", "-o", picture}).message.contains("only the views"));
    }
};

TIDEMARK_SUITE(SnapshotPageTest)
#include "snapshot_page_test.moc"
