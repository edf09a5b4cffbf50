#include "ui/shell/dock_area.h"

#include <QDockWidget>
#include <QEvent>
#include <QLayout>
#include <QMenu>

#include <QAbstractButton>
#include <QPainter>
#include <QPointer>
#include "ui/theme/drawing_tools.h"
#include "ui/widgets/parts.h"

namespace tidemark {
namespace {

/// Arrangements of other sets of panels are not restored.
constexpr int panelSetVersion = 1;

class MaximiseButton : public QAbstractButton {
public:
    MaximiseButton() {
        setObjectName("maximise");
        setAccessibleName("Maximise or restore this panel");
        setToolTip(accessibleName() + " (Z)");
        setFocusPolicy(Qt::NoFocus);
        setAttribute(Qt::WA_Hover);
        setFixedSize(26, 26);
    }
    QSize sizeHint() const override { return size(); }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter painter(this);
        const QPointF centre = QRectF(rect()).center();
        for (const double side : {-1.0, 1.0}) {
            const QPointF corner = centre + side * QPointF(4.5, -4.5);
            drawStroke(painter, {corner - side * QPointF(4.5, 0), corner, corner + side * QPointF(0, 4.5)},
                       underMouse() ? theme().text : theme().muted, 1.3);
        }
    }
};

}  // namespace

DockArea::DockArea() : rearrange_(new QAction("Re&arrange panels", this)) {
    setWindowFlags(Qt::Widget);
    setContextMenuPolicy(Qt::PreventContextMenu);
    setDockOptions(AllowNestedDocks | AllowTabbedDocks);
    setCorner(Qt::BottomLeftCorner, Qt::LeftDockWidgetArea);
    setCorner(Qt::TopLeftCorner, Qt::LeftDockWidgetArea);
    rearrange_->setCheckable(true);
    connect(rearrange_, &QAction::toggled, this, [this] {
        arranged_ = true;
        showTitles();
    });
}

void DockArea::addPanel(const QString& title, QWidget* view, Qt::DockWidgetArea place, QSizeF share) {
    auto* dock = new QDockWidget(title, this);
    dock->setObjectName(title + " panel");
    dock->setWidget(view);
    addDockWidget(place, dock);
    panels_.push_back({dock, place, share});
    connect(dock, &QDockWidget::topLevelChanged, this, &DockArea::showTitles, Qt::QueuedConnection);
    connect(dock->toggleViewAction(), &QAction::triggered, this, [this] { arranged_ = true; });
    showTitles();
}

/// Each view has its own heading, so a title bar is only a handle to move it by.
void DockArea::showTitles() {
    for (const Panel& panel : panels_) {
        const bool wanted = rearrange_->isChecked() || panel.dock->isFloating();
        QWidget* blank = panel.dock->titleBarWidget();
        if (wanted == (blank == nullptr)) continue;
        QWidget* next = wanted ? nullptr : new QWidget;
        if (next) columnIn(next);
        panel.dock->setTitleBarWidget(next);
        delete blank;
    }
}

void DockArea::addActionsTo(QMenu& menu) {
    QMenu* panels = menu.addMenu("&Panels");
    for (const Panel& panel : panels_) panels->addAction(panel.dock->toggleViewAction());
    menu.addAction(rearrange_);
    menu.addAction("&Reset panels", this, &DockArea::reset);
}

QWidget* DockArea::panelOf(const QWidget& view) const {
    for (const Panel& panel : panels_)
        if (panel.dock->isAncestorOf(&view)) return panel.dock;
    return centralWidget();
}

void DockArea::toggleMaximised(const QWidget& view) {
    if (maximised_) return unmaximise();
    QWidget* chosen = panelOf(view);
    if (chosen->isWindow()) return chosen->setWindowState(chosen->windowState() ^ Qt::WindowMaximized);
    beforeMaximising_ = saveState(panelSetVersion);
    maximised_ = chosen;
    for (const Panel& panel : panels_)
        if (!panel.dock->isFloating()) panel.dock->setVisible(panel.dock == chosen);
    centralWidget()->setVisible(centralWidget() == chosen);
    layout()->activate();
}

void DockArea::unmaximise() {
    if (!std::exchange(maximised_, nullptr)) return;
    const QPointer<QWidget> focused = window()->focusWidget();
    centralWidget()->show();
    restoreState(beforeMaximising_, panelSetVersion);
    layout()->activate();
    if (!arranged_) shareRoom();
    if (focused) focused->setFocus();
}

QWidget* DockArea::maximiseButton() {
    auto* button = new MaximiseButton;
    connect(button, &QAbstractButton::clicked, this, [this, button] { toggleMaximised(*button); });
    return button;
}

void DockArea::reveal(QWidget& view) {
    QWidget* panel = panelOf(view);
    if (panel != maximised_) unmaximise();
    panel->show();
    if (panel != centralWidget()) panel->raise();
}

void DockArea::reset() {
    unmaximise();
    arranged_ = true;  // No room is shared out while the panels are away.
    rearrange_->setChecked(false);
    for (const Panel& panel : panels_) removeDockWidget(panel.dock);
    for (const Panel& panel : panels_) {
        panel.dock->setFloating(false);
        addDockWidget(panel.place, panel.dock);
        panel.dock->show();
    }
    arranged_ = false;
    shareRoom();
}

void DockArea::shareRoom() {
    for (const Panel& panel : panels_) {
        if (panel.share.width() > 0) resizeDocks({panel.dock}, {qRound(panel.share.width() * width())}, Qt::Horizontal);
        if (panel.share.height() > 0)
            resizeDocks({panel.dock}, {qRound(panel.share.height() * height())}, Qt::Vertical);
    }
    layout()->activate();
}

QByteArray DockArea::arrangement() const {
    if (!arranged_) return {};
    return maximised_ ? beforeMaximising_ : saveState(panelSetVersion);
}

void DockArea::arrange(const QByteArray& arrangement) {
    arranged_ = restoreState(arrangement, panelSetVersion);
    showTitles();
}

bool DockArea::event(QEvent* event) {
    const bool handled = QMainWindow::event(event);
    // The only presses that the area itself takes are those on a divider.
    if (event->type() == QEvent::MouseButtonPress && handled && event->isAccepted()) arranged_ = true;
    if ((event->type() == QEvent::Resize || event->type() == QEvent::Show) && !arranged_ && !maximised_) shareRoom();
    return handled;
}

}  // namespace tidemark
