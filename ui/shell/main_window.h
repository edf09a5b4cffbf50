#pragma once

#include <QMainWindow>
#include <filesystem>

#include "analysis/step/setup.h"

class QStackedWidget;

namespace tidemark {

class Document;
class Workspace;

/// Menus, files and prompts around a Workspace; a start page until a model is open. The document must outlive it.
class MainWindow : public QMainWindow {
public:
    /// `setup` is for the first model that the user opens.
    MainWindow(Document& document, Setup setup);

    /// With the current setup, less what belongs to the model that is open.
    void openModel(const std::filesystem::path& file);

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    QWidget* startPage();
    void addFileMenu();
    void addPlanMenu();
    void addOtherMenus();
    /// The action is enabled once a model is open.
    QAction* needingModel(QAction* action);
    void followState();
    void askModel();
    /// The file that the plan or schedule went to; empty if it went nowhere.
    std::filesystem::path savePlan();
    bool mayDiscardPlan();
    QString modelName() const;

    Document& document_;
    Setup firstSetup_;
    QStackedWidget* pages_;
    Workspace* workspace_ = nullptr;
    QAction *bestPlan_ = nullptr, *usePlan_ = nullptr, *regionsOnly_ = nullptr, *unpin_ = nullptr;
    QMenu* planMenu_ = nullptr;
};

}  // namespace tidemark
