#include "ui/export/export_actions.h"

#include <QMenu>

#include "ui/graph/graph_scene.h"
#include "ui/profile/profile_tab.h"
#include "ui/shell/dialogs.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

QWidget* widgetOfView(const QWidget& window, View view) {
    constexpr std::array<const char*, allViews.size()> names{
        "", "graph", "timeline", "frontier", "criticalPath", "timeTab", "scheduleTab", "buffersTab"};
    return view == View::Window ? nullptr : window.findChild<QWidget*>(names[static_cast<int>(view)]);
}

/// The view that has the keyboard, or else the one in the middle.
View currentView(const QWidget& window) {
    if (window.focusWidget() && window.focusWidget()->objectName() == "track") return View::Timeline;
    for (const View view : allViews)
        if (const QWidget* widget = widgetOfView(window, view); widget && widget->isAncestorOf(window.focusWidget()))
            return view;
    for (const View view : {View::Graph, View::CriticalPath, View::Time, View::Schedule, View::Buffers})
        if (const QWidget* widget = widgetOfView(window, view); widget && widget->isVisible()) return view;
    return View::Window;
}

void askExport(QWidget& window, Document& document, View view) {
    const QString name = QString::fromStdString(document.model().file.stem().string()) + '-' + literal(nameOf(view));
    const auto file = askFileToSave(&window, "Export a picture", name,
                                    "PNG image (*.png);;SVG drawing (*.svg);;PDF document (*.pdf)");
    if (!file.empty()) document.jobs().attempt([&] { exportView(window, document, view, file); });
}

}  // namespace

void exportView(QWidget& window, Document& document, View view, const std::filesystem::path& file) {
    if (view == View::Window) return savePicture(window, file);
    const auto* tab = dynamic_cast<const ProfileTab*>(widgetOfView(window, view));
    savePicture(*pictureOf(view, document, window.findChild<GraphScene*>(), tab ? tab->choice() : PageChoice()), file);
}

void addExportActions(QMenu& menu, QWidget& window, Document& document) {
    QAction* current = menu.addAction("&Export current view…", Qt::CTRL | Qt::Key_E, &window,
                                      [&] { askExport(window, document, currentView(window)); });
    QMenu* pictures = menu.addMenu("Export &picture of");
    for (View view : allViews)
        pictures->addAction(sentenceCase(literal(nameOf(view))).replace('-', ' ') + "…", &window,
                            [&, view] { askExport(window, document, view); });
    for (QAction* action : {current, pictures->menuAction()}) {
        action->setEnabled(document.isOpen());
        QObject::connect(&document, &Document::opened, action, [action] { action->setEnabled(true); });
    }
}

}  // namespace tidemark
