#include "ui/shell/export_menu.h"

#include <QApplication>
#include <QFocusEvent>
#include <QMenu>
#include <QStatusBar>

#include "ui/export/export_actions.h"
#include "ui/export/picture_dialog.h"
#include "ui/export/picture_file.h"
#include "ui/report/report.h"
#include "ui/widgets/file_dialogs.h"
#include "ui/widgets/titles.h"

namespace tidemark {
namespace {

/// Knows which view the user last clicked or moved the keyboard to. Tabs and buttons take no focus, so that is not
/// enough.
class Attention : public QObject {
public:
    explicit Attention(QWidget& window) : QObject(&window), window_(window) { qApp->installEventFilter(this); }

    /// If that view is hidden now, the analysis on show, or else the graph.
    View view() const {
        for (const View view : {last_, View::Slide, View::Compare, View::CriticalPath, View::Advice, View::LargestSize,
                                View::Layouts, View::Time, View::Schedule, View::Pipeline, View::Buffers, View::Graph})
            if (shown(view)) return view;
        return View::Window;
    }

protected:
    bool eventFilter(QObject* target, QEvent* event) override {
        // The keyboard also comes back by itself, after a menu or a dialog.
        const bool moved = event->type() == QEvent::FocusIn &&
                           !QList{Qt::ActiveWindowFocusReason, Qt::PopupFocusReason, Qt::MenuBarFocusReason}.contains(
                               static_cast<QFocusEvent*>(event)->reason());
        if ((moved || event->type() == QEvent::MouseButtonRelease) && target->isWidgetType())
            notice(static_cast<QWidget*>(target));
        return false;
    }

private:
    const QWidget* shown(View view) const {
        const QWidget* widget = widgetOf(&window_, view);
        // A dock behind another counts as visible, but lies outside the window.
        const bool seen = widget && widget->isVisible() &&
                          widget->window()->rect().contains(widget->mapTo(widget->window(), QPoint()));
        return seen ? widget : nullptr;
    }

    void notice(const QWidget* used) {
        if (used->objectName() == "track") last_ = View::Timeline;
        for (const QWidget* around = used; around && !around->isWindow(); around = around->parentWidget()) {
            QList<View> within;
            for (const ViewInfo& info : allViews)
                if (const QWidget* widget = shown(info.view); widget && around->isAncestorOf(widget))
                    within << info.view;
            if (within.size() == 1) last_ = within.front();
            if (!within.empty()) return;
        }
    }

    const QWidget& window_;
    View last_ = View::Window;
};

void confirmExport(const QWidget& window, const QString& message) {
    if (auto* bar = window.findChild<QStatusBar*>()) bar->showMessage(message, 4000);
}

void askReport(QWidget& window, Document& document) {
    const auto file = askFileToSave(&window, "Export a report", exportName(document, "report"),
                                    "Web page (*.html);;PDF document (*.pdf)");
    if (!file.empty() && attemptExport(document, [&] { saveReport(document, &window, file); }))
        confirmExport(window, "Exported the report");
}

void askSlide(QWidget& window, Document& document) {
    const auto file = askFileToSave(&window, "Export a slide", exportName(document, "slide"),
                                    "PDF document (*.pdf);;PNG picture (*.png);;SVG picture (*.svg)");
    const auto save = [&] {
        const Picture slide = pictureOf(View::Slide, document, &window);
        const BorrowedTheme paper(false);
        savePicture(slide, file);
    };
    if (!file.empty() && attemptExport(document, save)) confirmExport(window, "Exported the slide");
}

QAction* withObjectName(QAction* action, const char* name) {
    action->setObjectName(name);
    return action;
}

}  // namespace

void addExportActions(QMenu& menu, QWidget& window, Document& document) {
    const auto style = std::make_shared<PictureStyle>();
    const auto ask = [&, style](View view) { PictureDialog(window, document, view, *style).exec(); };
    const auto* attention = new Attention(window);
    const auto copy = [&, style, attention] {
        const View view = attention->view();
        if (attemptExport(document, [&] { copyPicture(pictureInWindow(view, document, window), *style); }))
            confirmExport(window, "Copied a picture of the view: " + QString(nameOf(view).data()).replace('-', ' '));
    };
    for (QAction* action :
         {menu.addAction("&Export picture…", Qt::CTRL | Qt::Key_E, &window,
                         [ask, attention] { ask(attention->view()); }),
          menu.addAction("Export picture of the &window…", &window, [ask] { ask(View::Window); }),
          menu.addAction("&Copy picture", Qt::CTRL | Qt::SHIFT | Qt::Key_C, &window, copy),
          withObjectName(menu.addAction("Export sli&de…", &window, [&] { askSlide(window, document); }), "exportSlide"),
          withObjectName(menu.addAction("Export re&port…", Qt::CTRL | Qt::SHIFT | Qt::Key_E, &window,
                                        [&] { askReport(window, document); }),
                         "exportReport")}) {
        action->setEnabled(document.isOpen());
        QObject::connect(&document, &Document::opened, action, [action] { action->setEnabled(true); });
    }
}

}  // namespace tidemark
