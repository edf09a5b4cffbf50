#include "ui/shell/workspace.h"

#include <QApplication>
#include <QBoxLayout>
#include <QMenu>
#include <QPushButton>
#include <QTabBar>
#include <QTabWidget>

#include "ui/charts/frontier_chart.h"
#include "ui/graph/graph_view.h"
#include "ui/headline/headline.h"
#include "ui/panels/alive_panel.h"
#include "ui/panels/inspector.h"
#include "ui/panels/notes_panel.h"
#include "ui/panels/tensor_panel.h"
#include "ui/shell/analysis_pane.h"
#include "ui/shell/config_bar.h"
#include "ui/shell/dock_area.h"
#include "ui/shell/next_step.h"
#include "ui/shell/setup_bar.h"
#include "ui/track/marker_track.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/view_actions.h"

namespace tidemark {
namespace {

void keepTabInProject(Document& document, QTabWidget* tabs) {
    document.views().keep(
        tabs, tabs->objectName() + " tab",
        [tabs] {
            return QJsonObject{{"title", tabs->tabText(tabs->currentIndex())}};
        },
        [tabs](const QJsonObject& saved) {
            for (int tab = 0; tab < tabs->count(); ++tab)
                if (saved["title"] == tabs->tabText(tab)) tabs->setCurrentIndex(tab);
        });
}

QTabWidget* detailLists(Document& document, GraphView& graph) {
    auto* inspector = new Inspector(document);
    graph.offer(inspector->inspectAction());
    auto* tabs = new QTabWidget;
    tabs->setObjectName("lists");
    tabs->tabBar()->setAccessibleName("Lists");
    tabs->setDocumentMode(true);
    tabs->tabBar()->setExpanding(false);
    tabs->addTab(new AlivePanel(document, *inspector), "Alive");
    tabs->addTab(inspector, "Inspector");
    tabs->addTab(new TensorPanel(document), "Keep or drop");
    tabs->addTab(new NotesPanel(document), "Notes");
    keepTabInProject(document, tabs);
    return tabs;
}

}  // namespace

Workspace::Workspace(Document& document, QAction* bestPlan, QAction* usePlan, QMenu* planMenu) : docks_(new DockArea) {
    auto* scene = new GraphScene(document);
    scene->setParent(this);
    auto* graph = new GraphView(document, *scene);
    auto* frontier = new FrontierChart(document);
    auto* track = new MarkerTrack(document);
    analyses_ = new AnalysisPane(document, docks_->maximiseButton());
    lists_ = detailLists(document, *graph);
    lists_->setCornerWidget(docks_->maximiseButton());
    analyses_->onAsked = [this](const Question& question) {
        for (int tab = 0; tab < lists_->count(); ++tab)
            if (lists_->widget(tab)->isAncestorOf(widgetOf(lists_, question.companion))) lists_->setCurrentIndex(tab);
    };

    docks_->setCentralWidget(analyses_);
    docks_->addPanel("Graph", graph, Qt::LeftDockWidgetArea, {0.42, 0});
    docks_->addPanel("Frontier", frontier, Qt::BottomDockWidgetArea, {0.26, 0.37});
    docks_->addPanel("Details", lists_, Qt::BottomDockWidgetArea, {0.32, 0.37});
    panels_ = {{"Graph", graph}, {"", analyses_}, {"Frontier", frontier}, {"", lists_}, {"Checkpoints", track}};

    auto* showAdvice = new QAction(this);
    connect(showAdvice, &QAction::triggered, this, [this] { goToView(*widgetOf(this, View::Advice)); });
    auto* showLayouts = new QAction(this);
    connect(showLayouts, &QAction::triggered, this, [this] { goToView(*widgetOf(this, View::Layouts)); });
    headline_ = new Headline(document, nextStepButtons(document, bestPlan, showAdvice, usePlan));

    auto* divider = new Strip(&Theme::divider);
    divider->setFixedHeight(1);
    auto* column = columnIn(this);
    column->addWidget(new ConfigBar(document, this));
    column->addWidget(new SetupBar(document, bestPlan, planMenu, showLayouts));
    column->addWidget(headline_);
    column->addWidget(docks_, 1);
    column->addWidget(divider);
    column->addWidget(track);
    setFocusProxy(track);
}

/// The panel that has the keyboard, or else the one under the pointer, or else the graph.
void Workspace::maximisePanel() {
    QWidget* view = panels_.front().second;
    for (QWidget* candidate : {QApplication::widgetAt(QCursor::pos()), QApplication::focusWidget()})
        for (const auto& [title, panel] : panels_)
            if (panel->isAncestorOf(candidate) && panel->parentWidget() != this) view = panel;
    docks_->toggleMaximised(*view);
}

void Workspace::focusNextPanel(int step) {
    const int count = static_cast<int>(panels_.size());
    const QWidget* focus = QApplication::focusWidget();
    const auto holder =
        std::ranges::find_if(panels_, [&](const auto& panel) { return panel.second->isAncestorOf(focus); });
    int next = holder != panels_.end() ? static_cast<int>(holder - panels_.begin()) : step > 0 ? -1 : 0;
    do {
        next = (next + step + count) % count;
    } while (!panels_[next].second->isVisibleTo(this));
    goToView(panels_[next].second == analyses_ ? *analyses_->currentView() : *panels_[next].second);
}

void Workspace::addActionsTo(QMenu& menu) {
    menu.addSeparator();
    menu.addAction("About these f&igures", headline_, &Headline::showDetails);
    QMenu* views = menu.addMenu("&Go to");
    const auto add = [&](const QString& title, QWidget* view) {
        return views->addAction(title, this, [view] { goToView(*view); });
    };
    analyses_->addActionsTo(*views);
    views->addSeparator();
    for (int tab = 0; tab < lists_->count(); ++tab) add(lists_->tabText(tab), lists_->widget(tab));
    views->addSeparator();
    for (const auto& [title, view] : panels_)
        if (!title.isEmpty()) add(title, view);
    views->addAction("Budget", Qt::CTRL | Qt::Key_L, this,
                     [this] { findChild<QWidget*>("Budget")->setFocus(Qt::ShortcutFocusReason); });
    menu.addAction("&Next panel", Qt::Key_F6, this, [this] { focusNextPanel(1); });
    menu.addAction("Pre&vious panel", Qt::SHIFT | Qt::Key_F6, this, [this] { focusNextPanel(-1); });
    menu.addSeparator();
    menu.addAction("&Maximise or restore the panel", this, &Workspace::maximisePanel)
        ->setShortcuts({Qt::Key_Z, Qt::CTRL | Qt::Key_M});
    docks_->addActionsTo(menu);
}

}  // namespace tidemark
