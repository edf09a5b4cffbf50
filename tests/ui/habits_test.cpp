#include <QAbstractButton>
#include <QAccessible>
#include <QApplication>
#include <QDockWidget>
#include <QTabWidget>
#include <set>

#include "src/document/paths.h"
#include "tests/ui/desk.h"

using namespace tidemark;
using test::Desk;

class HabitsTest : public QObject {
    Q_OBJECT

    /// In Tab order, from the widget that has the keyboard.
    static std::set<QWidget*> reachedByTab(Desk& desk) {
        std::set<QWidget*> reached;
        while (reached.insert(desk.window.focusWidget()).second)
            QTest::keyClick(desk.window.focusWidget(), Qt::Key_Tab);
        return reached;
    }

private slots:
    void recentFilesAndPanelsAreRemembered() {
        const QTemporaryDir home;
        const QString model = home.filePath("mine & <yours>.pt2");
        QVERIFY(QFile::copy(textOf(test::sampleModel("unet")), model));
        int width = 0;
        {
            Desk desk(pathOf(model), {}, home.path());
            auto& modules = desk.find<QDockWidget>("Modules panel");
            const QPoint divider = modules.geometry().topRight() + QPoint(1, 40);
            width = modules.width() + 60;
            desk.press(*modules.parentWidget(), divider);
            desk.dragTo(*modules.parentWidget(), divider + QPoint(60, 0));
            QTRY_COMPARE(modules.width(), width);
            desk.release(*modules.parentWidget(), divider + QPoint(60, 0));
            desk.find<QDockWidget>("Frontier panel").toggleViewAction()->trigger();
            QVERIFY(desk.window.close());
        }
        Desk desk("", {}, home.path());
        desk.click(desk.find("mine & <yours>.pt2"));
        QVERIFY(desk.window.windowTitle().startsWith("mine & <yours>.pt2"));
        QVERIFY(!desk.find("frontier").isVisible());
        QCOMPARE(desk.find("Modules panel").width(), width);
        desk.trigger("Reset panels");
        QVERIFY(desk.find("frontier").isVisible());
        QCOMPARE(desk.find("Modules panel").width(), width - 60);
    }

    void thePaletteRunsACommandByPartOfItsName() {
        Desk desk(test::sampleModel("llama_small"), {{"optimizer", "none"}});
        const Bytes plain = desk.peak();
        desk.command("plan every");
        QVERIFY(desk.peak() < plain);
        desk.command("advice");
        auto& tabs = desk.find<QTabWidget>("views");
        QCOMPARE(tabs.tabText(tabs.currentIndex()), "Advice");
        QVERIFY(tabs.currentWidget()->isAncestorOf(desk.window.focusWidget()));
        desk.command("undo");
        QCOMPARE(desk.peak(), plain);
    }

    void everyControlHasANameAndIsReachedByKeyboard() {
        Desk desk;
        desk.click(desk.find("moreSetup"));
        for (const char* name : {"views", "lists"}) {
            auto& tabs = desk.find<QTabWidget>(name);
            for (int tab = 0; tab < tabs.count(); ++tab) {
                tabs.setCurrentIndex(tab);
                desk.settle();
                const std::set<QWidget*> reached = reachedByTab(desk);
                for (QWidget* widget : desk.window.findChildren<QWidget*>()) {
                    if (!widget->isVisible() || !widget->isEnabled() || widget->focusProxy()) continue;
                    if (!(widget->focusPolicy() & Qt::TabFocus)) continue;
                    const QString what =
                        tabs.tabText(tab) + ": " + widget->metaObject()->className() + ' ' + widget->objectName();
                    QVERIFY2(!QAccessible::queryAccessibleInterface(widget)->text(QAccessible::Name).isEmpty(),
                             qPrintable(what));
                    const auto* button = qobject_cast<QAbstractButton*>(widget);
                    QVERIFY2(reached.contains(widget) || (button && (button->autoExclusive() || button->group())),
                             qPrintable(what));
                }
            }
        }
        std::set<const QWidget*> panels;
        do {
            desk.key(Qt::Key_F6);
        } while (panels.insert(desk.window.focusWidget()).second);
        QCOMPARE(panels.size(), 6);
    }

    void noTwoActionsShareAShortcut() {
        Desk desk;
        std::set<QKeySequence> taken;
        for (const QAction* action : desk.window.findChildren<QAction*>()) {
            if (action->shortcutContext() != Qt::WindowShortcut) continue;
            for (const QKeySequence& keys : action->shortcuts())
                QVERIFY2(taken.insert(keys).second, qPrintable(keys.toString()));
        }
        QVERIFY(taken.contains(QKeySequence::Save));
    }

    void everyViewFitsASmallScreen() {
        Desk desk(test::sampleModel("llama3_8b"));
        desk.click(desk.find("moreSetup"));
        auto& tabs = desk.find<QTabWidget>("views");
        for (int tab = 0; tab < tabs.count(); ++tab) {
            desk.key(static_cast<Qt::Key>(Qt::Key_1 + tab), Qt::ControlModifier);
            QCOMPARE(tabs.currentIndex(), tab);
            QCOMPARE(desk.window.size(), QSize(1280, 720));
        }
        QVERIFY(tabs.tabBar()->sizeHint().width() <= tabs.width());
    }
};

TIDEMARK_SUITE(HabitsTest)
#include "habits_test.moc"
