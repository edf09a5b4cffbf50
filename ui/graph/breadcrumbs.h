#pragma once

#include <QStringList>
#include <QWidget>
#include <functional>

namespace tidemark {

/// A path of literal names, each of which can be clicked. Outer ones give way when there is too little room.
class Breadcrumbs : public QWidget {
public:
    explicit Breadcrumbs(QWidget* view);

    /// Hides itself for an empty path.
    void showPath(const QStringList& names, int room);
    const QStringList& names() const { return names_; }
    /// Empty for a name that gave way.
    QRectF placeOf(int index) const { return places_[index]; }

    std::function<void(int index)> onChosen;

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* /*event*/) override {}
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* event) override;

private:
    int indexAt(QPointF point) const;

    QStringList names_;
    std::vector<QRectF> places_;
    int room_ = 0, hovered_ = -1;
};

}  // namespace tidemark
