#pragma once

#include <QWidget>

#include "ui/export/picture.h"
#include "ui/graph/graph_scene.h"

class QMenu;
class QTabWidget;

namespace tidemark {

/// All the views of an open document.
class Workspace : public QWidget {
public:
    Workspace(Document& document, QAction* bestPlan, QAction* usePlan, QMenu* planMenu);

    GraphScene& scene() { return *scene_; }
    /// The view that has the keyboard, or else the one in the middle.
    View currentView() const;
    PageChoice pageOf(View view) const;

private:
    GraphScene* scene_;
    QTabWidget* middle_;
    std::map<const QWidget*, View> views_;
};

}  // namespace tidemark
