#include <QApplication>
#include <QTabWidget>
#include <random>

#include "analysis/checkpoint/rules.h"
#include "tests/ui/desk.h"

using namespace tidemark;
using test::Desk;

class RestlessUserTest : public QObject {
    Q_OBJECT

private slots:
    /// Nothing here waits, so input lands while models load, setups change and searches run.
    void randomInputLeavesAResultThatMatchesTheState() {
        Desk desk;
        desk.document.mayDiscard = [] { return true; };
        std::mt19937 random(11);
        const auto below = [&](int count) { return static_cast<int>(random() % count); };
        const auto somewhereIn = [&](const QWidget& widget) {
            return QPoint(below(widget.width()), below(widget.height()));
        };
        const QStringList views{"track",        "track",   "track", "timeline", "frontier", "graph",
                                "criticalPath", "modules", "alive", "tensors",  "advice"};
        const std::array keys{Qt::Key_Left,   Qt::Key_Right,  Qt::Key_Down,   Qt::Key_Space,
                              Qt::Key_Delete, Qt::Key_Return, Qt::Key_Escape, Qt::Key_M,
                              Qt::Key_P,      Qt::Key_W,      Qt::Key_D,      Qt::Key_F};
        int edits = 0;
        connect(&desk.document, &Document::stateChanged, &desk.window, [&] { ++edits; });

        for (int turn = 0; turn < 500; ++turn) {
            QWidget& view = desk.find(views[below(static_cast<int>(views.size()))]);
            const auto* scrolling = qobject_cast<QAbstractScrollArea*>(&view);
            QWidget& surface = scrolling ? *scrolling->viewport() : view;
            const int action = below(40);
            if (action == 0) {
                desk.window.openModel(test::sampleModel(below(2) == 0 ? "unet" : "llama_small"));
            } else if (action < 3) {
                Setup setup = desk.document.setup();
                setup.precision = static_cast<Precision>(below(4));
                setup.mode = below(5) == 0 ? Mode::Inference : Mode::Train;
                desk.document.changeSetup(setup);
            } else if (action < 6) {
                desk.find<QTabWidget>("views").setCurrentIndex(below(4));
                desk.find<QTabWidget>("lists").setCurrentIndex(below(3));
            } else if (action < 9) {
                QTest::keyClick(&desk.window, action == 8 ? Qt::Key_B : Qt::Key_Z, Qt::ControlModifier);
            } else if (view.isVisible() && action < 20) {
                QTest::keyClick(&view, keys[below(keys.size())]);
            } else if (view.isVisible()) {
                const QPoint from = somewhereIn(surface), to = action < 30 ? from : somewhereIn(surface);
                if (action < 25) QTest::mouseDClick(&surface, Qt::LeftButton, {}, from);
                desk.press(surface, from);
                QTest::mouseMove(&surface, to);
                QApplication::processEvents();
                QTest::mouseRelease(&surface, Qt::LeftButton, {}, to);
            }
            QApplication::processEvents();
            QCOMPARE(whyNotApply(desk.document.model().step, desk.document.state().marked.plan), "");
        }
        desk.settle();
        QVERIFY(edits > 20);
        QCOMPARE(desk.peak(), evaluate(desk.document.model().step, desk.document.state().marked.plan).peakBytes);
    }
};

TIDEMARK_SUITE(RestlessUserTest)
#include "restless_user_test.moc"
