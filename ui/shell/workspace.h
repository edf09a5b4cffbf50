#pragma once

#include <QWidget>

class QMenu;
class QTabWidget;

namespace tidemark {

class AnalysisPane;
class DockArea;
class Document;
class Headline;

/// All the views of an open document.
class Workspace : public QWidget {
public:
    Workspace(Document& document, QAction* bestPlan, QAction* usePlan, QMenu* planMenu);

    DockArea& docks() { return *docks_; }
    /// An action to go to each view, and those of the panels.
    void addActionsTo(QMenu& menu);

private:
    void maximisePanel();
    void focusNextPanel(int step);

    DockArea* docks_;
    AnalysisPane* analyses_;
    QTabWidget* lists_;
    Headline* headline_;
    /// In the order in which F6 visits them.
    std::vector<std::pair<QString, QWidget*>> panels_;
};

}  // namespace tidemark
