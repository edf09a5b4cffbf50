#pragma once

#include <QMainWindow>

#include "ui/shell/file_actions.h"
#include "ui/shell/habits.h"

class QStackedWidget;

namespace tidemark {

class Offer;
class Recovery;
class Workspace;

/// Menus and banners around a Workspace; a start page until a model is open. The document must outlive it.
class MainWindow : public QMainWindow {
public:
    /// `setup` is for the first model that the user opens. Habits and copies of unsaved work go into `home`, if given.
    MainWindow(Document& document, Setup setup, const QString& home = {});
    ~MainWindow() override;

    void openModel(const std::filesystem::path& file) { files_.open(file); }

protected:
    void changeEvent(QEvent* event) override;
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    void addFileMenu();
    void addPlanMenu();
    void addOtherMenus();
    /// The action is enabled once a model is open.
    QAction* needingModel(QAction* action);
    void showWorkspace();
    void followState();
    void offerRecovery();

    Document& document_;
    Habits habits_;
    FileActions files_;
    std::unique_ptr<Recovery> recovery_;
    Offer *recoveryOffer_, *reloadOffer_;
    QStackedWidget* pages_;
    Workspace* workspace_ = nullptr;
    QAction *bestPlan_ = nullptr, *usePlan_ = nullptr, *regionsOnly_ = nullptr, *unpin_ = nullptr;
    QMenu *planMenu_ = nullptr, *viewMenu_ = nullptr;
};

}  // namespace tidemark
