#include "ui/shell/main_window.h"

#include <QBoxLayout>
#include <QCloseEvent>
#include <QFileInfo>
#include <QMenu>
#include <QMimeData>
#include <QScreen>
#include <QStackedWidget>
#include <QStatusBar>

#include "analysis/simulation/pace.h"
#include "src/document/paths.h"
#include "src/document/recovery.h"
#include "ui/shell/dock_area.h"
#include "ui/shell/notices.h"
#include "ui/shell/snapshot_render.h"
#include "ui/shell/start_page.h"
#include "ui/shell/workspace.h"
#include "ui/snapshot/snapshot_page.h"
#include "ui/theme/words.h"
#include "ui/widgets/parts.h"

namespace tidemark {

MainWindow::MainWindow(Document& document, Setup setup, const QString& home)
    : document_(document),
      habits_(home),
      snapshot_(std::make_unique<OpenSnapshot>(document)),
      files_(*this, document, *snapshot_, habits_, std::move(setup)),
      recoveryOffer_(new Offer("recovery")),
      reloadOffer_(new Offer("reload")),
      snapshotOffer_(new Offer("snapshotOffer")),
      pages_(new QStackedWidget) {
    setWindowTitle("Tidemark");
    setAcceptDrops(true);
    addFileMenu();
    addPlanMenu();
    tune_ = planMenu_->addAction("&Tune the device to the trace", this, &MainWindow::tuneDevice);
    addOtherMenus();
    showActivity(*statusBar(), document);
    setCentralWidget(new QWidget);
    QBoxLayout* column = columnIn(centralWidget());
    column->addWidget(new ErrorBanner(document));
    column->addWidget(recoveryOffer_);
    column->addWidget(reloadOffer_);
    column->addWidget(snapshotOffer_);
    column->addWidget(pages_, 1);
    pages_->addWidget(startPage(files_, habits_, document.jobs()));
    pages_->currentWidget()->setFocus();
    if (!restoreGeometry(habits_.value("geometry").toByteArray()))
        resize(QSize(1440, 900).boundedTo(screen()->availableSize()));

    connect(&document, &Document::stateChanged, this, &MainWindow::followState);
    connect(&document, &Document::opened, this, &MainWindow::takeModel);
    connect(&document.jobs(), &Jobs::failed, this, [this] { modelIsForSnapshot_ = false; });
    connect(snapshot_.get(), &OpenSnapshot::opened, this, &MainWindow::showSnapshot);
    connect(snapshot_.get(), &OpenSnapshot::closed, this, &MainWindow::leaveSnapshot);
    if (home.isEmpty()) return;
    recovery_ = std::make_unique<Recovery>(document, home + "/unsaved");
    recovery_->onOfferChanged = [this] { offerRecovery(); };
    offerRecovery();
}

MainWindow::~MainWindow() {
    delete snapshotPage_;  // Before the snapshot that it shows.
}

void MainWindow::takeModel() {
    if (!workspace_) {
        pages_->addWidget(workspace_ = new Workspace(document_, bestPlan_, usePlan_, planMenu_));
        workspace_->addActionsTo(*viewMenu_);
        workspace_->docks().arrange(habits_.value("panels").toByteArray());
    }
    reloadOffer_->hide();
    std::exchange(modelIsForSnapshot_, false) && snapshot_->isOpen() ? showSnapshot() : showWorkspace();
}

void MainWindow::showWorkspace() {
    pages_->setCurrentWidget(workspace_);
    workspace_->setFocus();
    followState();
    if (!snapshot_->isOpen()) return;
    snapshotOffer_->make("The snapshot " + literal(snapshot_->file().filename().string()) + " is open.",
                         {{"Compare", [this] { showSnapshot(); }}, {"Close", [this] { snapshot_->close(); }}});
}

void MainWindow::openSnapshot(const SnapshotRequest& snapshot, const OpenRequest& model) {
    snapshot_->chooseCard(snapshot.card);
    snapshot_->open(snapshot.file, snapshot.gpu);
    modelIsForSnapshot_ = !model.file.empty();
    if (modelIsForSnapshot_) document_.open(model);
}

void MainWindow::showSnapshot() {
    if (!snapshotPage_) {
        const auto toModel = [this] {
            if (workspace_) return showWorkspace();
            modelIsForSnapshot_ = files_.askToOpenModel();
        };
        pages_->addWidget(snapshotPage_ = new SnapshotPage(*snapshot_, toModel));
    }
    snapshotOffer_->hide();
    pages_->setCurrentWidget(snapshotPage_);
    snapshotPage_->setFocus();
    followState();
    if (!workspace_)
        setWindowTitle(literal(snapshot_->file().filename().string()).replace("[*]", "[*][*]") + " – Tidemark");
}

void MainWindow::leaveSnapshot() {
    snapshotOffer_->hide();
    if (workspace_) return showWorkspace();
    pages_->setCurrentIndex(0);
    setWindowTitle("Tidemark");
}

void MainWindow::followState() {
    if (!workspace_) return;
    const State& state = document_.state();
    setWindowTitle(files_.title().replace("[*]", "[*][*]") + "[*] – Tidemark");
    setWindowModified(document_.hasUnsavedWork());
    usePlan_->setText(state.schedule ? "Export schedule…" : "&Use this plan…");
    usePlan_->setEnabled(state.schedule || !state.marked.plan.empty() || state.model->step.setup.lossChunks > 0);
    regionsOnly_->setChecked(state.regionsOnly);
    unpin_->setEnabled(!state.pinned.empty());
    tune_->setEnabled(state.model->baseline->hasMeasuredTimes());
}

void MainWindow::tuneDevice() {
    Setup setup = document_.model().step.setup;
    if (document_.jobs().attempt([&] { setup.device = tunedDevice(*document_.model().baseline); }))
        document_.changeSetup(setup, "Tune the device");
}

void MainWindow::offerRecovery() {
    const Recovery::Copy* copy = recovery_->abandoned();
    if (!copy) return recoveryOffer_->hide();
    const QString name = QFileInfo(copy->projectFile.isEmpty() ? copy->modelFile : copy->projectFile).fileName();
    recoveryOffer_->make(QString("Tidemark ended with unsaved work on %1, last changed %2.")
                             .arg(literal(name.toStdString()), copy->time.toString("yyyy-MM-dd 'at' HH:mm")),
                         {{"Recover", [this] { recovery_->recover(); }},
                          {"Discard", [this] { recovery_->discard(); }},
                          {"Later", [this] { recoveryOffer_->hide(); }}});
}

void MainWindow::changeEvent(QEvent* event) {
    QMainWindow::changeEvent(event);
    if (event->type() != QEvent::ActivationChange || !isActiveWindow() || !files_.noticeNewExport()) return;
    reloadOffer_->make(
        literal(document_.model().file.filename().string()) +
            (document_.model().config ? " has changed." : " has been exported again."),
        {{"Reload", [this] { files_.reloadModel(false); }}, {"Dismiss", [this] { reloadOffer_->hide(); }}});
}

void MainWindow::closeEvent(QCloseEvent* event) {
    if (document_.hasUnsavedWork() && !files_.mayDiscard()) return event->ignore();
    if (recovery_) recovery_->finish();
    habits_.setValue("geometry", saveGeometry());
    if (workspace_) habits_.setValue("panels", workspace_->docks().arrangement());
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    const auto urls = event->mimeData()->urls();
    if (urls.size() == 1 && urls[0].isLocalFile()) event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event) {
    files_.take(pathOf(event->mimeData()->urls().value(0).toLocalFile()));
}

}  // namespace tidemark
