#pragma once

#include <QMainWindow>
#include "ui/widgets/view_actions.h"

class QDockWidget;

namespace tidemark {

/// Panels around a central view. They share the room in fixed proportions until the user arranges them.
class DockArea : public QMainWindow, public ViewHolder {
public:
    DockArea();

    /// `share` is of the area's width and height; a part that is zero is left to the layout.
    void addPanel(const QString& title, QWidget* view, Qt::DockWidgetArea place, QSizeF share);
    /// Actions that show, hide, rearrange and reset the panels.
    void addActionsTo(QMenu& menu);

    /// Gives the whole area to the panel that holds a view, or gives the others their room back.
    void toggleMaximised(const QWidget& view);
    /// A small button that does so for the panel that it stands in.
    QWidget* maximiseButton();
    void reveal(QWidget& view) override;

    /// Empty while the panels are as they came.
    QByteArray arrangement() const;
    void arrange(const QByteArray& arrangement);

protected:
    bool event(QEvent* event) override;

private:
    struct Panel {
        QDockWidget* dock;
        Qt::DockWidgetArea place;
        QSizeF share;
    };
    void shareRoom();
    void showTitles();
    void reset();
    void unmaximise();
    QWidget* panelOf(const QWidget& view) const;

    std::vector<Panel> panels_;
    QAction* rearrange_;
    bool arranged_ = false;
    QWidget* maximised_ = nullptr;
    QByteArray beforeMaximising_;
};

}  // namespace tidemark
