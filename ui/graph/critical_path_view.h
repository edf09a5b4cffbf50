#pragma once

#include <QWidget>

#include "src/document/document.h"

namespace tidemark {

/// Where the time of the longest chain of operators goes, with the same operator of alike layers counted together.
class CriticalPathView : public QWidget {
public:
    explicit CriticalPathView(Document& document);

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;

private:
    struct Share {
        QString label;  ///< "model.layers.*.mlp.up_proj"
        QString type;
        std::vector<OpId> ops;
        double forwardSeconds = 0, backwardSeconds = 0;
    };

    void gather();
    QRectF rowOf(int index) const;
    void paintChain(QPainter& painter, const QRectF& strip) const;

    Document& document_;
    std::vector<Share> shares_;  ///< Slowest first.
};

}  // namespace tidemark
