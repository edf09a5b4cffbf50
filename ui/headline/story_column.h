#pragma once

#include <QWidget>

#include "src/document/document.h"

namespace tidemark {

/// The story and the recommendation under headings, as tall as they need to be.
class StoryColumn : public QWidget {
public:
    StoryColumn(const Document& document, int textPixels);

    bool hasHeightForWidth() const override { return true; }
    int heightForWidth(int width) const override { return qRound(layOut(nullptr, width)); }

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    double layOut(QPainter* painter, int width) const;

    const Document& document_;
    int textPixels_;
};

}  // namespace tidemark
