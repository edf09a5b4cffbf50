#include <QAbstractButton>
#include <QAccessible>
#include <QApplication>
#include <QDockWidget>
#include <QTabWidget>
#include <set>

#include <QTabBar>
#include "src/document/paths.h"
#include "tests/ui/desk.h"
#include "ui/profile/page.h"
#include "ui/shell/analysis_pane.h"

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
            auto& graph = desk.find<QDockWidget>("Graph panel");
            const QPoint divider = graph.geometry().topRight() + QPoint(1, 40);
            width = graph.width() + 60;
            desk.press(*graph.parentWidget(), divider);
            desk.dragTo(*graph.parentWidget(), divider + QPoint(60, 0));
            QTRY_COMPARE(graph.width(), width);
            desk.release(*graph.parentWidget(), divider + QPoint(60, 0));
            desk.find<QDockWidget>("Frontier panel").toggleViewAction()->trigger();
            QVERIFY(desk.window.close());
        }
        Desk desk("", {}, home.path());
        desk.click(desk.find("mine & <yours>.pt2"));
        QVERIFY(desk.window.windowTitle().startsWith("mine & <yours>.pt2"));
        QVERIFY(!desk.find("frontier").isVisible());
        QCOMPARE(desk.find("Graph panel").width(), width);
        desk.trigger("Reset panels");
        QVERIFY(desk.find("frontier").isVisible());
        QCOMPARE(desk.find("Graph panel").width(), width - 60);
    }

    void thePaletteRunsACommandByPartOfItsName() {
        Desk desk(test::sampleModel("llama_small"), {{"optimizer", "none"}});
        const Bytes plain = desk.peak();
        desk.command("plan every");
        QVERIFY(desk.peak() < plain);
        desk.command("advice");
        QVERIFY(desk.find("advice").isVisible() && desk.find("advice").hasFocus());
        desk.command("undo");
        QCOMPARE(desk.peak(), plain);
    }

    void everyControlHasANameAndIsReachedByKeyboard() {
        Desk desk;
        desk.click(desk.find("moreSetup"));
        for (QTabBar* bar : {&desk.find<QTabBar>("questions"), desk.find<QTabWidget>("lists").tabBar()}) {
            QTabBar& tabs = *bar;
            for (int tab = 0; tab < tabs.count(); ++tab) {
                tabs.setCurrentIndex(tab);
                desk.settle();
                desk.find("track").setFocus();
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
        QCOMPARE(panels.size(), 5);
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

    void everyAnalysisOpensFromThePaletteAndFitsASmallScreen() {
        Desk desk;
        desk.click(desk.find("moreSetup"));
        const auto& pane = desk.find<AnalysisPane>("analyses");
        auto& tabs = desk.find<QTabBar>("questions");
        std::set<std::pair<View, std::string_view>> opened;
        for (const Question& question : allQuestions()) {
            for (const Analysis& analysis : question.analyses) {
                desk.command(analysis.title);
                QCOMPARE(QString(pane.current().title), analysis.title);
                QCOMPARE(tabs.tabText(tabs.currentIndex()), question.title);
                QVERIFY(widgetOf(&desk.window, analysis.view)->isVisible() && desk.find("graph").isVisible());
                QCOMPARE(desk.window.size(), QSize(1280, 720));
                opened.emplace(analysis.view, analysis.page);
            }
        }
        for (const auto& [view, pages] : {std::pair(View::Time, &timePages()),
                                          {View::Schedule, &schedulePages()},
                                          {View::Pipeline, &pipelinePages()},
                                          {View::Buffers, &bufferPages()}})
            for (const PageKind& page : *pages) QVERIFY2(opened.contains({view, page.name}), page.name.data());
        QVERIFY(tabs.sizeHint().width() <= tabs.width());
    }

    void aQuestionReturnsToItsLastAnalysisAndBringsItsList() {
        Desk desk;
        auto& tabs = desk.find<QTabBar>("questions");
        desk.click(tabs, tabs.tabRect(2).center());
        desk.click(desk.find("open Roofline"));
        QVERIFY(desk.find("inspector").isVisible());
        desk.key(Qt::Key_1, Qt::ControlModifier);
        QVERIFY(desk.find("timeline").hasFocus() && desk.find("alive").isVisible());
        desk.key(Qt::Key_3, Qt::ControlModifier);
        QCOMPARE(QString(desk.find<AnalysisPane>("analyses").current().title), "Roofline");
    }

    void theTabsOfEarlierProjectsStillOpen() {
        Desk desk;
        for (const auto& [tab, analysis] : {std::pair("Time", "Flame graph"),
                                            {"Schedule", "List schedule"},
                                            {"Buffers", "Arena"},
                                            {"Graph", "Timeline"},
                                            {"Largest size", "Largest size"},
                                            {"No such tab", "Largest size"}}) {
            desk.document.views().restore({{"views tab", QJsonObject{{"title", tab}}}});
            QCOMPARE(QString(desk.find<AnalysisPane>("analyses").current().title), analysis);
        }
    }

    void oneKeyMaximisesAnyPanel() {
        Desk desk;
        const QStringList views{"graph", "timeline", "frontier", "alive"};
        QVERIFY(desk.find("graph").height() > desk.window.height() * 0.6);
        for (const QString& name : views) {
            QWidget& view = desk.find(name);
            const QSize before = view.size();
            view.setFocus();
            desk.key(Qt::Key_Z);
            for (const QString& other : views) QCOMPARE(desk.find(other).isVisible(), other == name);
            QVERIFY2(view.width() > 1260 && view.height() >= before.height(), qPrintable(name));
            desk.key(Qt::Key_Z);
            QVERIFY(view.hasFocus());
            QCOMPARE(view.size(), before);
        }
        desk.find("graph").setFocus();
        desk.key(Qt::Key_Z);
        desk.key(Qt::Key_2, Qt::ControlModifier);
        QVERIFY(desk.find("advice").isVisible() && desk.find("graph").isVisible());
    }
};

TIDEMARK_SUITE(HabitsTest)
#include "habits_test.moc"
