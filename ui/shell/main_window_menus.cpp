#include <QApplication>
#include <QBoxLayout>
#include <QDir>
#include <QInputDialog>
#include <QMenuBar>
#include <QMessageBox>
#include <QPushButton>
#include <QSettings>

#include "src/document/document.h"
#include "ui/compare/plan_actions.h"
#include "ui/export/export_actions.h"
#include "ui/panels/parts.h"
#include "ui/shell/dialogs.h"
#include "ui/shell/main_window.h"
#include "ui/shell/workspace.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

QFileInfoList bundledSamples() {
    return QDir(QApplication::applicationDirPath() + "/../share/tidemark/samples")
        .entryInfoList({"*.pt2", "*.onnx", "*.json", "*.dot"}, QDir::Files);
}

}  // namespace

QWidget* MainWindow::startPage() {
    const auto centred = [](QWidget* widget) { return rowOf({nullptr, widget, nullptr}); };
    QPushButton* open = buttonOf("Open a model…", "openModel");
    open->setProperty("primary", true);
    open->setFixedSize(150, 32);
    connect(open, &QPushButton::clicked, this, &MainWindow::askModel);
    QBoxLayout* samples = rowOf({nullptr});
    for (const QFileInfo& sample : bundledSamples()) {
        QPushButton* button = buttonOf(sample.completeBaseName(), qPrintable(sample.fileName()));
        connect(button, &QPushButton::clicked, this, [=, this] { openModel(sample.filesystemCanonicalFilePath()); });
        samples->addWidget(button);
    }
    samples->addStretch();

    auto* page = new QWidget;
    QBoxLayout* column = columnIn(page);
    column->addStretch(4);
    column->addLayout(centred(new Caption("Tidemark", &Theme::text, textFont(32, QFont::DemiBold))));
    column->addLayout(
        centred(new Caption("See where training memory goes, and make the run fit.", &Theme::muted, textFont(15))));
    column->addSpacing(24);
    column->addLayout(centred(open));
    column->addSpacing(6);
    column->addLayout(centred(new Caption("or drop a .pt2, ONNX, JSON or DOT graph here")));
    column->addSpacing(40);
    column->addLayout(centred(new Caption("Samples", &Theme::text, textFont(12, QFont::DemiBold))));
    column->addSpacing(6);
    column->addLayout(samples);
    column->addStretch(5);
    return page;
}

QAction* MainWindow::needingModel(QAction* action) {
    action->setEnabled(false);
    connect(&document_, &Document::opened, action, [action] { action->setEnabled(true); });
    return action;
}

void MainWindow::addFileMenu() {
    QMenu* menu = menuBar()->addMenu("&File");
    menu->addAction("&Open model…", QKeySequence::Open, this, &MainWindow::askModel);
    QMenu* samples = menu->addMenu("Open &sample");
    for (const QFileInfo& sample : bundledSamples())
        samples->addAction(sample.completeBaseName(), this,
                           [=, this] { openModel(sample.filesystemCanonicalFilePath()); });
    menu->addSeparator();
    needingModel(menu->addAction("&Import plan…", Qt::CTRL | Qt::Key_I, this, [this] {
        if (const auto file = askFileToOpen(this, "Import a plan", "Plans (*.json)"); !file.empty())
            document_.importPlan(file);
    }));
    needingModel(menu->addAction("Import measured &trace…", Qt::CTRL | Qt::Key_T, this, [this] {
        if (const auto file = askFileToOpen(this, "Import a trace", "Chrome traces (*.json *.json.gz)"); !file.empty())
            document_.importTrace(file);
    }));
    menu->addSeparator();
    usePlan_ = menu->addAction("&Use this plan…", QKeySequence::Save, this, [this] {
        if (const auto file = savePlan(); !file.empty() && !document_.state().schedule)
            showSnippets(this, document_, file);
    });
    usePlan_->setEnabled(false);
    addExportActions(*menu, *this, document_);
    menu->addSeparator();
    menu->addAction("&Quit", Qt::CTRL | Qt::Key_Q, this, &QWidget::close);

    QMenu* edit = menuBar()->addMenu("&Edit");
    QAction *undo = document_.history().createUndoAction(this), *redo = document_.history().createRedoAction(this);
    undo->setShortcuts(QKeySequence::Undo);
    redo->setShortcuts({Qt::CTRL | Qt::SHIFT | Qt::Key_Z, Qt::CTRL | Qt::Key_Y});
    edit->addActions({undo, redo});
}

void MainWindow::addPlanMenu() {
    QMenu* menu = planMenu_ = menuBar()->addMenu("&Plan");
    needingModel(menu->menuAction());
    bestPlan_ = needingModel(menu->addAction("&Best plan", Qt::CTRL | Qt::Key_B, &document_, &Document::adoptBest));
    bestPlan_->setToolTip("The fastest plan within the budget");
    menu->addAction("&No checkpoints", this,
                    [this] { document_.change("No checkpoints", document_.state().withPlan({}, Origin::Nowhere)); });
    menu->addSeparator();
    addNamedPlanActions(*menu, *this, document_);
    menu->addSeparator();
    auto* compared = new QMenu("&Compare on the frontier", menu);
    for (const Choice<Strategy>& choice : choicesOf<Strategy>()) {
        const Strategy strategy = choice.value;
        const QString label = sentenceCase(literal(choice.label));
        QAction* shown =
            compared->addAction(label, this, [=, this](bool on) { document_.search().compare(strategy, on); });
        shown->setCheckable(true);
        menu->addAction(label + (strategy == Strategy::Uniform ? "…" : ""), this, [=, this] {
            StrategyRequest request{strategy, document_.state().budget};
            bool agreed = true;
            if (strategy == Strategy::Uniform)
                request.interval = QInputDialog::getInt(this, label, "Stages between checkpoints", 2, 1,
                                                        static_cast<int>(document_.model().stages.size()), 1, &agreed);
            if (!agreed) return;
            document_.adoptStrategy(request);
            if (!shown->isChecked()) shown->trigger();
        });
    }
    menu->addSeparator();
    menu->addMenu(compared);
    regionsOnly_ = menu->addAction("&Whole modules only", &document_, &Document::setRegionsOnly);
    regionsOnly_->setCheckable(true);
    unpin_ = menu->addAction("&Unpin all", this, [this] {
        document_.pin({0, static_cast<int>(document_.model().stages.size())}, false);
    });
}

void MainWindow::addOtherMenus() {
    QAction* dark =
        menuBar()->addMenu("&View")->addAction("&Dark theme", Qt::CTRL | Qt::SHIFT | Qt::Key_D, this, [](bool on) {
            applyTheme(on);
            QSettings().setValue("dark", on);
        });
    dark->setCheckable(true);
    dark->setChecked(theme().dark);

    QMenu* help = menuBar()->addMenu("&Help");
    help->addAction("&Mouse and keys", Qt::Key_F1, this, [this] { showKeys(this); });
    help->addAction("&About Tidemark", this, [this] {
        QMessageBox::about(this, "About Tidemark",
                           "Tidemark " + QApplication::applicationVersion() +
                               "\n\nMemory and checkpoint planning for neural-network training.\n"
                               "Built with Qt, Qt Charts (GPL-3.0) and Graphviz.");
    });
}

}  // namespace tidemark
