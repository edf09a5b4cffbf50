#pragma once

#include <QWidget>

#include "ui/graph/graph_scene.h"

class QMenu;
class QTabWidget;

namespace tidemark {

/// All the views of an open document.
class Workspace : public QWidget {
public:
    Workspace(Document& document, QAction* bestPlan, QAction* usePlan, QMenu* planMenu);

    GraphScene& scene() { return *scene_; }

private:
    GraphScene* scene_;
    QTabWidget* middle_;
};

}  // namespace tidemark
