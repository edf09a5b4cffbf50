#pragma once

#include <QWidget>

#include "src/document/document.h"
#include "ui/profile/page.h"

namespace tidemark {

/// A drawing whose items have tool tips and take part in the shared selection.
class Canvas : public QWidget {
public:
    /// -1 where there is none.
    virtual int itemAt(QPointF pixel) const = 0;
    virtual QPointF centreOf(int item) const = 0;

protected:
    explicit Canvas(Document& document);

    virtual int itemCount() const = 0;
    virtual Part partOfItem(int item) const = 0;
    virtual QStringList explain(int item) const = 0;

    bool isSelected(const Part& part) const { return part && document_.selection().ops.contains(part.ops); }
    bool isSelection(const Part& part) const { return part && document_.selection().ops == part.ops; }
    void selectAt(QPointF pixel);
    void drawKey(QPainter& painter, const InkLegend& legend) const;

    bool event(QEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    /// The arrow keys go through the items.
    void keyPressEvent(QKeyEvent* event) override;

private:
    Document& document_;
    int current_ = -1;
};

}  // namespace tidemark
