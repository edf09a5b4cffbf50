#include "ui/shell/dialogs.h"

#include <QApplication>
#include <QBoxLayout>
#include <QClipboard>
#include <QDialog>
#include <QFontDatabase>
#include <QFormLayout>
#include <QLabel>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QTabWidget>

#include "analysis/simulation/story.h"
#include "src/document/document.h"
#include "src/document/paths.h"
#include "src/io/snippet.h"
#include "ui/theme/words.h"
#include "ui/widgets/parts.h"

namespace tidemark {
namespace {

QDialog* openDialog(QWidget* parent, const QString& title) {
    auto* dialog = new QDialog(parent);
    dialog->setWindowTitle(title);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    return dialog;
}

}  // namespace

void showSnippets(QWidget* parent, const Document& document, const std::filesystem::path& planFile) {
    auto* tabs = new QTabWidget;
    tabs->setDocumentMode(true);
    const auto addSnippet = [&](const QString& title, const std::string& code) {
        auto* text = new QPlainTextEdit(QString::fromStdString(code));
        text->setReadOnly(true);
        text->setLineWrapMode(QPlainTextEdit::NoWrap);
        text->setBackgroundRole(QPalette::AlternateBase);
        text->document()->setDocumentMargin(10);
        QFont font("monospace");
        font.setPixelSize(12);
        text->setFont(font);
        tabs->addTab(text, title);
    };
    const Simulation planned = document.state().simulate();
    addSnippet("With the tidemark package", applySnippet(planned, planFile));
    const auto plain = plainSnippet(planned);
    if (plain) addSnippet("Plain PyTorch", *plain);

    QDialog* dialog = openDialog(parent, "Use this plan");
    dialog->setObjectName("snippets");
    QPushButton *copy = buttonOf("Copy code", "copy"), *close = buttonOf("Close", "close");
    copy->setProperty("primary", true);
    auto* column = new QVBoxLayout(dialog);
    column->setContentsMargins(16, 14, 16, 14);
    column->setSpacing(8);
    column->addWidget(new Caption("Paste this after you build the model", &Theme::text, textFont(15, QFont::DemiBold)));
    column->addWidget(paragraphOf("Written to " + literal(planFile.string()) + "\n" + literal(storyOf(planned).plan)));
    if (const std::string why = planned.whyNotFit(); !why.empty()) {
        auto* warning = new Caption(literal(why), &Theme::bad, textFont(12, QFont::DemiBold));
        warning->setObjectName("doesNotFit");
        column->addWidget(warning);
    }
    column->addWidget(tabs, 1);
    column->addLayout(rowOf({nullptr, close, copy}));
    QObject::connect(close, &QPushButton::clicked, dialog, &QDialog::accept);
    QObject::connect(copy, &QPushButton::clicked, dialog, [=] {
        QApplication::clipboard()->setText(static_cast<QPlainTextEdit*>(tabs->currentWidget())->toPlainText());
        copy->setText("Copied");
    });
    QObject::connect(tabs, &QTabWidget::currentChanged, copy, [=] { copy->setText("Copy code"); });
    dialog->resize(720, plain ? 480 : 320);
    dialog->open();
}

void showKeys(QWidget* parent) {
    QDialog* dialog = openDialog(parent, "Mouse and keys");
    auto* form = new QFormLayout(dialog);
    form->setContentsMargins(20, 16, 20, 16);
    form->setHorizontalSpacing(24);
    form->setVerticalSpacing(0);
    for (const auto& [what, how] : std::initializer_list<std::pair<const char*, const char*>>{
             {"Move a marker", "Drag it on the track, the graph or the timeline, or ← →. Esc cancels"},
             {"Choose the next marker", "Ctrl+← →"},
             {"Add a marker", "Double-click the track, or M"},
             {"Remove a marker", "Double-click it, or Delete"},
             {"Recompute or keep a stretch", "Click the word below it, or Space"},
             {"Recompute or keep one thing", "Right-click a module or a tensor"},
             {"Select a stretch", "Shift+click on the track"},
             {"Pin a stretch", "P, or its context menu"},
             {"Adopt a plan", "Click the frontier, or ← → there"},
             {"Change the budget", "Drag the dashed line"},
             {"List what is alive", "Click the timeline. Esc returns to the peak"},
             {"Open a module", "Double-click it, or Return"},
             {"Zoom, pan, fit", "W S, A D, F. Ctrl+wheel zooms the graph"},
             {"Find in the graph", "Ctrl+F, then Return for the next"},
             {"Ask why a tensor is alive", "Double-click it in Alive, or ?"},
             {"Pin a note", "N, in the graph or the timeline"},
             {"Keep a plan to compare", "Ctrl+D. Alt+1 to Alt+9 switch between them"},
             {"Turn to a question", "Ctrl+1 to Ctrl+4. F6 goes to the next panel"},
             {"Maximise or restore a panel", "Z"},
             {"Run any command", "Ctrl+P"}})
        form->addRow(new Caption(what), new Caption(how, &Theme::text));
    dialog->show();
}

}  // namespace tidemark
