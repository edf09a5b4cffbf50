#pragma once

#include <QMainWindow>

class QDockWidget;

namespace tidemark {

/// Panels around a central view. They share the room in fixed proportions until the user arranges them.
class DockArea : public QMainWindow {
public:
    explicit DockArea(QWidget* central);

    /// `share` is of the area's width and height; a part that is zero is left to the layout.
    void addPanel(const QString& title, QWidget* view, Qt::DockWidgetArea place, QSizeF share);
    /// Actions that show, hide, rearrange and reset the panels.
    void addActionsTo(QMenu& menu);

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

    std::vector<Panel> panels_;
    QAction* rearrange_;
    bool arranged_ = false;
};

}  // namespace tidemark
