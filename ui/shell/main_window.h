#pragma once

#include <QMainWindow>

#include "ui/shell/file_actions.h"
#include "ui/shell/habits.h"

class QStackedWidget;

namespace tidemark {

class Offer;
class OpenSnapshot;
class Recovery;
class SnapshotPage;
class Workspace;
struct OpenRequest;
struct SnapshotRequest;

/// Menus and banners around a Workspace or a SnapshotPage; a start page until either has a file. The document must
/// outlive it.
class MainWindow : public QMainWindow {
public:
    /// `setup` is for the first model that the user opens. Habits and copies of unsaved work go into `home`, if given.
    MainWindow(Document& document, Setup setup, const QString& home = {});
    ~MainWindow() override;

    void openModel(const std::filesystem::path& file) { files_.open(file); }
    /// Beside the model, unless its file is empty.
    void openSnapshot(const SnapshotRequest& snapshot, const OpenRequest& model);
    /// Null until a snapshot has been opened.
    SnapshotPage* snapshotPage() const { return snapshotPage_; }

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
    void takeModel();
    void showWorkspace();
    void showSnapshot();
    void leaveSnapshot();
    void followState();
    void tuneDevice();
    void offerRecovery();

    Document& document_;
    Habits habits_;
    std::unique_ptr<OpenSnapshot> snapshot_;
    FileActions files_;
    std::unique_ptr<Recovery> recovery_;
    Offer *recoveryOffer_, *reloadOffer_, *snapshotOffer_;
    QStackedWidget* pages_;
    Workspace* workspace_ = nullptr;
    SnapshotPage* snapshotPage_ = nullptr;
    bool modelIsForSnapshot_ = false;  ///< The one that is being opened.
    QAction *bestPlan_ = nullptr, *usePlan_ = nullptr, *regionsOnly_ = nullptr, *unpin_ = nullptr, *tune_ = nullptr;
    QMenu *planMenu_ = nullptr, *viewMenu_ = nullptr;
};

}  // namespace tidemark
