#include <QProcess>
#include <QPushButton>
#include <fstream>

#include "tests/ui/graph_desk.h"

using namespace tidemark;
using namespace std::chrono_literals;

namespace {

/// A second graph in the window, whose helper hangs, and says under which process id, until `mend` is called.
struct TroubledGraph {
    TroubledGraph(test::Desk& desk, std::chrono::milliseconds patience)
        : folder(desk.folder), scene(desk.document, writeHelper(), patience), view(desk.document, scene) {
        view.setParent(&desk.window);
        view.resize(500, 300);
        view.show();
    }

    std::string writeHelper() const {
        std::string file = folder.filePath("helper").toStdString();
        std::ofstream(file) << "#!/bin/sh\ncd \"$(dirname \"$0\")\"\n[ -e mended ] && exec '" TIDEMARK_BIN_DIR
                               "/tidemark-layout'\necho $$ > id\nexec sleep 600\n";
        std::filesystem::permissions(file, std::filesystem::perms::owner_all);
        return file;
    }
    void mend() const { std::ofstream(folder.filePath("mended").toStdString()) << '\n'; }
    QString helperId() const { return test::contentOf(folder.filePath("id")).trimmed(); }
    QPushButton& retry() const { return *view.findChild<QPushButton*>("retryLayout"); }

    QTemporaryDir& folder;
    GraphScene scene;
    GraphView view;
};

}  // namespace

class FailedLayoutTest : public QObject {
    Q_OBJECT

private slots:
    void theRestGoesOnWorking_data() {
        QTest::addColumn<QString>("end");
        QTest::addColumn<QString>("message");
        QTest::newRow("slow") << "wait"
                              << "too long";
        QTest::newRow("killed") << "kill"
                                << "failed";
        QTest::newRow("stopped") << "stop"
                                 << "";
    }

    void theRestGoesOnWorking() {
        QFETCH(QString, end);
        QFETCH(QString, message);
        test::Desk desk;
        TroubledGraph troubled(desk, end == "wait" ? 300ms : 600s);
        if (end != "wait") {
            QTRY_VERIFY(!troubled.helperId().isEmpty());
            const Bytes plain = desk.peak();
            desk.document.setBudget(parseBudget("70%"));
            QTRY_VERIFY(desk.peak() < plain);
            QVERIFY(desk.document.jobs().activity().contains("Laying out"));
        }
        if (end == "kill") QCOMPARE(QProcess::execute("/bin/sh", {"-c", "kill -KILL " + troubled.helperId()}), 0);
        if (end == "stop") QTest::mouseClick(&desk.find("stop"), Qt::LeftButton);
        desk.settle();
        QVERIFY2(desk.error().contains(message), qPrintable(desk.error()));
        QVERIFY(troubled.retry().isVisible() && !troubled.scene.model());

        // With nothing drawn, input does nothing.
        troubled.view.setFocus();
        for (const Qt::Key key : {Qt::Key_Down, Qt::Key_Right, Qt::Key_End, Qt::Key_W, Qt::Key_F, Qt::Key_E})
            desk.key(key);
        desk.doubleClick(troubled.view, {200, 60});

        troubled.mend();
        desk.click(troubled.retry());
        QVERIFY(!troubled.retry().isVisible() && !troubled.scene.drawing().boxes.empty());
    }

    void theLastDrawingStays() {
        test::Desk desk;
        const std::string helper = desk.folder.filePath("tiring").toStdString();
        // It answers the first drawing's two requests, and then dies.
        std::ofstream(helper) << "#!/bin/sh\nsed -u 2q | '" TIDEMARK_BIN_DIR "/tidemark-layout'\n";
        std::filesystem::permissions(helper, std::filesystem::perms::owner_all);
        GraphScene scene(desk.document, helper, 60s);
        desk.settle();
        const QJsonObject before = scene.saved();
        const QSizeF size = scene.size();
        QVERIFY(!scene.failed() && !size.isEmpty());

        scene.setAllOpen(scene.model()->outline.root, true);
        desk.settle();
        QVERIFY(scene.failed() && !desk.error().isEmpty());
        QCOMPARE(scene.size(), size);
        QCOMPARE(scene.saved(), before);
    }
};

TIDEMARK_SUITE(FailedLayoutTest)
#include "failed_layout_test.moc"
