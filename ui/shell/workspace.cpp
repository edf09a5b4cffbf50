#include "ui/shell/workspace.h"

#include <QBoxLayout>
#include <QSplitter>
#include <QTabBar>
#include <QTabWidget>

#include "ui/advice/advice_panel.h"
#include "ui/advice/size_panel.h"
#include "ui/charts/frontier_chart.h"
#include "ui/charts/timeline_chart.h"
#include "ui/compare/compare_panel.h"
#include "ui/graph/critical_path_view.h"
#include "ui/graph/graph_view.h"
#include "ui/panels/alive_panel.h"
#include "ui/panels/module_tree.h"
#include "ui/panels/tensor_panel.h"
#include "ui/profile/profile_tab.h"
#include "ui/shell/headline.h"
#include "ui/shell/setup_bar.h"
#include "ui/theme/words.h"
#include "ui/track/marker_track.h"

namespace tidemark {
namespace {

/// Each pane with its share of the room.
QSplitter* splitterOf(Qt::Orientation orientation, std::initializer_list<std::pair<QWidget*, int>> panes) {
    auto* splitter = new QSplitter(orientation);
    splitter->setChildrenCollapsible(false);
    QList<int> sizes;
    for (const auto& [pane, share] : panes) {
        splitter->addWidget(pane);
        sizes << share * 100;
    }
    splitter->setSizes(sizes);
    return splitter;
}

QTabWidget* tabsOf(const char* name, std::initializer_list<std::pair<QWidget*, const char*>> pages) {
    auto* tabs = new QTabWidget;
    tabs->setObjectName(name);
    tabs->setDocumentMode(true);
    tabs->tabBar()->setExpanding(false);
    for (const auto& [page, title] : pages) tabs->addTab(page, title);
    return tabs;
}

}  // namespace

Workspace::Workspace(Document& document, QAction* bestPlan, QAction* usePlan, QMenu* planMenu)
    : scene_(new GraphScene(document)) {
    scene_->setParent(this);
    auto* graph = new GraphView(document, *scene_);
    auto* path = new CriticalPathView(document);
    auto* frontier = new FrontierChart(document);
    auto* timeline = new TimelineChart(document);
    auto* track = new MarkerTrack(document);

    middle_ = tabsOf("views", {{graph, "Graph"},
                               {path, "Critical path"},
                               {new AdvicePanel(document), "Advice"},
                               {new SizePanel(document), "Largest size"}});
    for (const View view : {View::Time, View::Schedule, View::Buffers}) {
        auto* tab = new ProfileTab(document, view);
        middle_->addTab(tab, sentenceCase(literal(nameOf(view))));
    }
    middle_->addTab(new ComparePanel(document), "Compare");
    QTabWidget* lists =
        tabsOf("lists", {{new AlivePanel(document), "Alive"}, {new TensorPanel(document), "Keep or drop"}});
    QSplitter* upper = splitterOf(Qt::Horizontal, {{new ModuleTree(document), 31}, {middle_, 69}});
    QSplitter* left = splitterOf(Qt::Vertical, {{upper, 56}, {timeline, 44}});
    QSplitter* right = splitterOf(Qt::Vertical, {{frontier, 56}, {lists, 44}});

    auto* divider = new Strip(&Theme::divider);
    divider->setFixedHeight(1);
    auto* column = columnIn(this);
    column->addWidget(new SetupBar(document, bestPlan, planMenu));
    column->addWidget(new Headline(document, usePlan));
    column->addWidget(splitterOf(Qt::Horizontal, {{left, 71}, {right, 29}}), 1);
    column->addWidget(divider);
    column->addWidget(track);
    setFocusProxy(track);
}

}  // namespace tidemark
