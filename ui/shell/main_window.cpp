#include "ui/shell/main_window.h"

#include <QBoxLayout>
#include <QCloseEvent>
#include <QFileInfo>
#include <QMessageBox>
#include <QMimeData>
#include <QStackedWidget>
#include <QStatusBar>

#include "src/io/files.h"
#include "src/io/schedule_file.h"
#include "ui/panels/parts.h"
#include "ui/shell/dialogs.h"
#include "ui/shell/notices.h"
#include "ui/shell/sizes_dialog.h"
#include "ui/shell/workspace.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

/// Plans, traces and some models are all JSON, so a dropped file is told by what it holds.
QByteArray startOf(const QString& file) {
    QFile opened(file);
    return QFileInfo(file).isFile() && opened.open(QIODevice::ReadOnly) ? opened.read(1 << 20) : QByteArray();
}

}  // namespace

MainWindow::MainWindow(Document& document, Setup setup)
    : document_(document), firstSetup_(std::move(setup)), pages_(new QStackedWidget) {
    setWindowTitle("Tidemark");
    setAcceptDrops(true);
    addFileMenu();
    addPlanMenu();
    addOtherMenus();
    showActivity(*statusBar(), document);
    setCentralWidget(new QWidget);
    QBoxLayout* column = columnIn(centralWidget());
    column->addWidget(new ErrorBanner(document));
    column->addWidget(pages_, 1);
    pages_->addWidget(startPage());

    document.mayDiscard = [this] { return mayDiscardPlan(); };
    document.askSizes = [this](const auto& names, auto& sizes) { return askSizes(this, names, sizes); };
    connect(&document, &Document::stateChanged, this, &MainWindow::followState);
    connect(&document, &Document::opened, this, [this] {
        if (!workspace_) pages_->addWidget(workspace_ = new Workspace(document_, bestPlan_, usePlan_, planMenu_));
        pages_->setCurrentWidget(workspace_);
        workspace_->setFocus();
        setWindowTitle(literal(document_.model().file.filename().string()).replace("[*]", "[*][*]") + "[*] – Tidemark");
        followState();
    });
}

void MainWindow::followState() {
    if (!workspace_) return;
    const State& state = document_.state();
    setWindowModified(document_.hasUnsavedPlan());
    usePlan_->setText(state.schedule ? "Export schedule…" : "&Use this plan…");
    usePlan_->setEnabled(state.schedule || !state.marked.plan.empty() || state.model->step.setup.lossChunks > 0);
    regionsOnly_->setChecked(state.regionsOnly);
    unpin_->setEnabled(!state.pinned.empty());
}

QString MainWindow::modelName() const {
    return QString::fromStdString(document_.model().file.stem().string());
}

void MainWindow::openModel(const std::filesystem::path& file) {
    if (!document_.isOpen()) return document_.open({file, firstSetup_});
    Setup setup = document_.setup();
    setup.dims.clear();
    setup.inputs.clear();
    setup.freeze.clear();
    setup.lossChunks = 0;
    setup.frozenWeights = FrozenWeights::AsTrained;
    document_.open({file, setup});
}

void MainWindow::askModel() {
    if (const auto file = askFileToOpen(this, "Open a model", "Models (*.pt2 *.onnx *.json *.dot *.gv)"); !file.empty())
        openModel(file);
}

std::filesystem::path MainWindow::savePlan() {
    const bool isSchedule = document_.state().schedule != nullptr;
    const QString kind = isSchedule ? "schedule" : "plan";
    const auto file = askFileToSave(this, "Save the " + kind, modelName() + '.' + kind + ".json", "JSON (*.json)");
    const auto write = [&] {
        if (const auto& schedule = document_.state().schedule)
            writeFile(file, scheduleText(document_.model().step, *schedule));
        else
            document_.savePlan(file);
    };
    return !file.empty() && document_.jobs().attempt(write) ? file : "";
}

bool MainWindow::mayDiscardPlan() {
    QMessageBox box(QMessageBox::NoIcon, "Unsaved plan", "Save the plan that you edited for " + modelName() + "?",
                    QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel, this);
    box.setTextFormat(Qt::PlainText);
    box.setDefaultButton(QMessageBox::Save);
    const int answer = box.exec();
    return answer == QMessageBox::Discard || (answer == QMessageBox::Save && !savePlan().empty());
}

void MainWindow::closeEvent(QCloseEvent* event) {
    event->setAccepted(!document_.hasUnsavedPlan() || mayDiscardPlan());
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    const auto urls = event->mimeData()->urls();
    if (urls.size() == 1 && urls[0].isLocalFile()) event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event) {
    const QString name = event->mimeData()->urls().value(0).toLocalFile();
    const std::filesystem::path file = QFile::encodeName(name).toStdString();
    const QByteArray start = document_.isOpen() ? startOf(name) : QByteArray();
    const bool isZip = start.startsWith("PK"), isGzip = start.startsWith("\x1f\x8b");
    if (!isZip && start.contains(R"("tidemark-plan")"))
        document_.importPlan(file);
    else if (!isZip && (isGzip || start.contains(R"("traceEvents")") || start.contains(R"("ph")")))
        document_.importTrace(file);
    else
        openModel(file);
}

}  // namespace tidemark
