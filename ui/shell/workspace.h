#pragma once

#include <QWidget>

#include "ui/graph/graph_scene.h"

class QMenu;
class QTabWidget;

namespace tidemark {

class DockArea;
class Headline;

/// All the views of an open document.
class Workspace : public QWidget {
public:
    Workspace(Document& document, QAction* bestPlan, QAction* usePlan, QMenu* planMenu);

    GraphScene& scene() { return *scene_; }
    DockArea& docks() { return *docks_; }
    /// An action to go to each view, and those of the panels.
    void addActionsTo(QMenu& menu);

private:
    void goTo(QWidget* view);
    void focusNextPanel(int step);

    GraphScene* scene_;
    QTabWidget *middle_, *lists_;
    DockArea* docks_;
    Headline* headline_;
    /// In the order in which F6 visits them.
    std::vector<std::pair<QString, QWidget*>> panels_;
};

}  // namespace tidemark
