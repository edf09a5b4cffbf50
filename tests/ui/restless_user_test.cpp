#include <QApplication>
#include <QFileDialog>
#include <QLineEdit>
#include <QMenu>
#include <QPointer>
#include <QPushButton>
#include <QTabWidget>
#include <QTimer>
#include <random>

#include <QTabBar>
#include "analysis/checkpoint/rules.h"
#include "src/document/paths.h"
#include "src/document/project_state.h"
#include "src/io/files.h"
#include "tests/ui/desk.h"
#include "ui/theme/theme.h"

using namespace tidemark;
using test::Desk;

namespace {

/// Nothing that it does waits, so its input lands while models load, setups change and searches run.
class RestlessUser {
public:
    RestlessUser(Desk& desk, int seed) : desk_(desk), random_(seed) {
        writeFile(pathOf(desk.folder.filePath("junk.json")), "[1, 2");
        QObject::connect(&answerer_, &QTimer::timeout,
                         [this] { QTimer::singleShot(0, &answerer_, [this] { answer(); }); });
        answerer_.start(2);
    }

    void act() {
        const int action = below(100);
        if (action < 2)
            desk_.window.openModel(pathOf(fileToOpen()));
        else if (action < 6)
            changeSetup();
        else if (action < 14)
            switchTabs();
        else if (action < 22)
            QTest::keyClick(&desk_.window, oneOf({Qt::Key_B, Qt::Key_Z, Qt::Key_Z, Qt::Key_Y, Qt::Key_S}),
                            Qt::ControlModifier);
        else if (action < 36)
            runCommand();
        else
            use(oneOf(controls()));
        QApplication::processEvents();
        QApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);
        // Quit is one of the commands.
        desk_.window.show();
        while (QApplication::activeModalWidget() || QApplication::activePopupWidget()) QTest::qWait(1);
    }

private:
    int below(std::size_t count) { return static_cast<int>(random_() % count); }
    template <class T>
    T oneOf(const QList<T>& items) {
        return items[below(items.size())];
    }
    template <class T>
    T oneOf(std::initializer_list<T> items) {
        return oneOf(QList<T>(items));
    }

    QString fileToOpen() {
        const QString root = TIDEMARK_SOURCE_DIR;
        QStringList files{textOf(test::sampleModel("unet")),
                          textOf(test::sampleModel("llama_small")),
                          root + "/tests/fixtures/cpu/awkward_names.pt2",
                          root + "/tests/fixtures/steps/taking_turns.pt2",
                          root + "/tests/fixtures/onnx/counted_loop.onnx",
                          root + "/resources/samples/layers.json"};
        for (const QFileInfo& file : QDir(desk_.folder.path()).entryInfoList({"*.tidemark", "*.json"}))
            files << file.filePath();
        return oneOf(files);
    }

    void answer() {
        if (QWidget* popup = QApplication::activePopupWidget()) {
            for (int presses = below(5); presses > 0; --presses) QTest::keyClick(popup, Qt::Key_Down);
            const QPointer<QWidget> open = popup;
            if (qobject_cast<QMenu*>(popup) && popup->parent() && !isHeavy(static_cast<QMenu*>(popup)->activeAction()))
                QTest::keyClick(popup, Qt::Key_Return);
            if (open) open->close();
            return;
        }
        auto* dialog = qobject_cast<QDialog*>(QApplication::activeModalWidget());
        if (!dialog) return;
        if (below(4) == 0) return dialog->reject();
        if (auto* files = qobject_cast<QFileDialog*>(dialog)) {
            files->setOption(QFileDialog::DontConfirmOverwrite);
            const bool saves = files->acceptMode() == QFileDialog::AcceptSave;
            files->findChild<QLineEdit*>("fileNameEdit")
                ->setText(saves ? desk_.folder.filePath(QString("résumé %1").arg(below(3))) : fileToOpen());
            return dialog->accept();
        }
        if (QWidget* field = dialog->focusWidget()) QTest::keyClicks(field, oneOf({"2", "<b>&", ""}));
        if (const auto buttons = dialog->findChildren<QPushButton*>(); !buttons.empty()) oneOf(buttons)->click();
    }

    /// The large samples would only make it slow.
    static bool isHeavy(const QAction* action) {
        const auto* menu = action ? qobject_cast<QMenu*>(action->parent()) : nullptr;
        return menu && menu->title().remove('&') == "Open sample";
    }

    void changeSetup() {
        Setup setup = desk_.document.setup();
        setup.precision = static_cast<Precision>(below(4));
        setup.optimizer = static_cast<Optimizer>(below(4));
        setup.mode = below(5) == 0 ? Mode::Inference : Mode::Train;
        setup.compile = static_cast<Compile>(below(2) * below(3));
        const bool spread = below(3) == 0;
        setup.ranks = spread ? 8 : 1;
        setup.sharding = spread ? static_cast<Sharding>(1 + below(4)) : Sharding::None;
        setup.tensorParallel = spread ? 1 + below(2) : 1;
        setup.pipelineParallel = spread ? 1 + below(2) : 1;
        setup.accumulate = 2 * setup.pipelineParallel;
        setup.pipelineSchedule = static_cast<PipelineSchedule>(below(3));
        desk_.document.changeSetup(setup);
    }

    void switchTabs() {
        for (QTabBar* tabs : {&desk_.find<QTabBar>("questions"), desk_.find<QTabWidget>("lists").tabBar()})
            tabs->setCurrentIndex(below(tabs->count()));
    }

    void runCommand() {
        QList<QAction*> actions = desk_.window.findChildren<QAction*>();
        actions.removeIf(
            [](const QAction* action) { return action->text().isEmpty() || action->menu() || isHeavy(action); });
        QAction* action = oneOf(actions);
        const auto* menu = qobject_cast<QMenu*>(action->parent());
        if (!menu || menu->isEnabled()) action->trigger();
    }

    QList<QWidget*> controls() {
        QList<QWidget*> widgets = desk_.window.findChildren<QWidget*>();
        widgets.removeIf([this](const QWidget* widget) {
            return !widget->isVisible() || !widget->isEnabled() || widget->size().isEmpty() ||
                   !(widget->focusPolicy() & Qt::TabFocus) || widget->window() != &desk_.window;
        });
        // Views get more of the input than buttons do.
        for (QWidget* widget : QList(widgets))
            if (widget->height() > 40) widgets << widget << widget << widget;
        return widgets << &desk_.find("track") << &desk_.find("track");
    }

    void use(const QPointer<QWidget>& control) {
        const auto* scrolling = qobject_cast<QAbstractScrollArea*>(control);
        const QPointer<QWidget> surface = scrolling ? scrolling->viewport() : control.data();
        const auto somewhere = [&] { return QPoint(below(surface->width() + 1), below(surface->height() + 1)); };
        const QPoint from = somewhere(), to = below(2) == 0 ? from : somewhere();
        const int action = below(12);
        if (qobject_cast<QLineEdit*>(control)) {
            QTest::keyClick(control, Qt::Key_A, Qt::ControlModifier);
            QTest::keyClicks(control, oneOf({"1", "2", "8", "70%", "3 slots", "0", "-1", "mlp", "(", "99999999999"}));
            QTest::keyClick(control, Qt::Key_Return);
        } else if (action < 4) {
            QTest::keyClick(control, oneOf({Qt::Key_Left,   Qt::Key_Right,  Qt::Key_Down,   Qt::Key_Up, Qt::Key_Space,
                                            Qt::Key_Delete, Qt::Key_Return, Qt::Key_Escape, Qt::Key_M,  Qt::Key_N,
                                            Qt::Key_P,      Qt::Key_W,      Qt::Key_S,      Qt::Key_D,  Qt::Key_F,
                                            Qt::Key_E,      Qt::Key_O,      Qt::Key_2,      Qt::Key_3,  Qt::Key_End}));
        } else if (action == 4) {
            QWheelEvent wheel(from, surface->mapToGlobal(from), {}, {0, oneOf({-360, 120, 600})}, Qt::NoButton,
                              oneOf({Qt::NoModifier, Qt::ControlModifier}), Qt::NoScrollPhase, false);
            QApplication::sendEvent(surface, &wheel);
        } else if (action == 5) {
            desk_.rightClick(*surface, from);
        } else {
            if (action == 6) QTest::mouseDClick(surface, Qt::LeftButton, {}, from);
            if (surface) desk_.press(*surface, from);
            if (surface) QTest::mouseMove(surface, to);
            QApplication::processEvents();
            QTest::mouseRelease(surface ? surface.data() : &desk_.window, Qt::LeftButton, {}, to);
        }
    }

    Desk& desk_;
    std::mt19937 random_;
    QTimer answerer_;
};

}  // namespace

class RestlessUserTest : public QObject {
    Q_OBJECT

private slots:
    void cleanup() { applyTheme(false); }

    /// TIDEMARK_STRESS_SEEDS asks for more than one.
    void randomInputLeavesWorkThatIsSoundAndSaves_data() {
        QTest::addColumn<int>("seed");
        for (int seed = 1; seed <= std::max(1, qEnvironmentVariableIntValue("TIDEMARK_STRESS_SEEDS")); ++seed)
            QTest::addRow("%d", seed) << seed;
    }

    void randomInputLeavesWorkThatIsSoundAndSaves() {
        QFETCH(int, seed);
        const QTemporaryDir home;
        Desk desk(test::sampleModel("llama_small"), {}, home.path());
        int edits = 0;
        connect(&desk.document, &Document::stateChanged, &desk.window, [&] { ++edits; });
        RestlessUser user(desk, seed);
        for (int turn = 0; turn < 500; ++turn) {
            user.act();
            QCOMPARE(whyNotApply(desk.document.model().step, desk.document.state().marked.plan), "");
        }
        desk.document.jobs().stop();
        desk.settle();
        const State state = desk.document.state();
        QVERIFY(edits > 20);
        QCOMPARE(desk.peak(), Result(state).evaluation.peakBytes);

        const auto file = pathOf(home.filePath("last.tidemark"));
        desk.document.saveProject(file);
        const State read = stateOf(openFile({file}), "", {});
        QVERIFY(read.marked.plan == state.marked.plan && read.notes == state.notes);
        QCOMPARE(QList(read.marked.markers.begin(), read.marked.markers.end()),
                 QList(desk.markers().begin(), desk.markers().end()));
        QCOMPARE(read.pinned, state.pinned);
        QCOMPARE(read.plans.size(), state.plans.size());
        QCOMPARE(Result(read).evaluation.peakBytes, desk.peak());
    }

    void aWindowClosesOrOpensAnotherFileInTheMiddleOfAnyWork() {
        for (int events = 0; events < 12; ++events) {
            const QTemporaryDir home;
            Desk desk("", {{"optimizer", "none"}}, home.path());
            desk.window.openModel(test::sampleModel("gpt2_small"));
            for (int left = events; left > 0 && desk.document.jobs().busy(); --left)
                QApplication::processEvents(QEventLoop::WaitForMoreEvents);
            if (events % 3 == 0) {
                desk.drop(textOf(test::sampleModel("unet")));
                QCOMPARE(desk.document.result().model->step.graph->name, "unet");
                QCOMPARE(desk.document.search().frontier().points.back().peakBytes, desk.peak());
            }
            QVERIFY(desk.window.close());
        }
    }
};

TIDEMARK_SUITE(RestlessUserTest)
#include "restless_user_test.moc"
