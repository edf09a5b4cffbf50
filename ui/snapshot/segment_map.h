#pragma once

#include <QWidget>

#include "ui/snapshot/open_snapshot.h"

namespace tidemark {

/// The allocator's segments at the chosen moment, to scale and in order of address, wrapped like text.
class SegmentMap : public QWidget {
public:
    explicit SegmentMap(OpenSnapshot& open);

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;

private:
    struct Hit {
        const snapshot::SegmentUse* segment = nullptr;
        const snapshot::Piece* piece = nullptr;
    };

    QRect area() const { return rect().adjusted(12, 50, -12, -8); }
    /// Calls `visit(segment, piece, box)` for each row's part of each piece that is wide enough to see.
    template <class Visit>
    void forEachBox(Visit visit) const;
    Hit hitAt(QPoint pixel) const;
    QColor fillOf(const snapshot::Piece& piece) const;
    QStringList explain(const Hit& hit) const;

    OpenSnapshot& open_;
};

}  // namespace tidemark
