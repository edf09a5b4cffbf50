#pragma once

#include <QAbstractItemView>
#include <QTemporaryDir>
#include <QTest>

#include "src/document/document.h"
#include "src/io/setup_options.h"
#include "tests/support/registry.h"
#include "ui/shell/main_window.h"

namespace tidemark::test {

std::filesystem::path sampleModel(const std::string& name);
QByteArray contentOf(const QString& file);
/// A profiler trace of the predicted step, with each kernel three times as slow.
std::string slowTraceOf(const Model& model);

/// A shown window, and what a user does to it. Each action waits for the work that it starts.
class Desk {
public:
    /// Without a model, the window stays at its start page.
    explicit Desk(const std::filesystem::path& model = sampleModel("llama_small"), const SetupOptions& setup = {},
                  const QString& home = {});

    template <class Widget = QWidget>
    Widget& find(const QString& name) {
        auto* widget = dynamic_cast<Widget*>(window.findChild<QWidget*>(name));
        if (!widget) qFatal("no widget named %s", qPrintable(name));
        return *widget;
    }

    void settle();
    void click(QWidget& widget, QPoint point = {});
    void doubleClick(QWidget& widget, QPoint point);
    void clickRow(const QString& list, int row);
    void press(QWidget& widget, QPoint point);
    void dragTo(QWidget& widget, QPoint point);
    void release(QWidget& widget, QPoint point);
    void key(Qt::Key key, Qt::KeyboardModifiers modifiers = {});
    void undo() { key(Qt::Key_Z, Qt::ControlModifier); }
    void type(const QString& field, const QString& text);
    void choose(const QString& combo, const QString& item);
    /// The first menu item, of the menu bar or an open context menu, whose text starts so.
    void trigger(const QString& text);
    /// Types into the command palette and runs its first match.
    void command(const QString& words);
    void rightClick(QWidget& widget, QPoint point);
    void drop(const QString& file);
    /// Arranges the answers to the next modal dialogs: a file's name, or a button's text.
    void willAnswer(const QStringList& answers);

    Bytes peak() const { return document.result().evaluation.peakBytes; }
    const std::vector<int>& markers() const { return document.state().marked.markers; }
    /// The stage of the model's n-th repeated layer.
    int layer(int n) const;
    QString headline() { return find("headline").accessibleDescription(); }
    /// Empty unless the banner shows.
    QString error();

    QTemporaryDir folder;
    Document document;
    MainWindow window;
};

}  // namespace tidemark::test
