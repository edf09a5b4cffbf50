#pragma once

#include <QWidget>
#include <array>
#include <memory>

class QLabel;
class QLayout;
class QStackedLayout;

namespace tidemark {

class BlockChart;
class Document;
class RooflineChart;
class SheetView;
struct Page;

/// Shows any page: its answer in a line, with the controls beside it, and its table or chart below.
class PageView : public QWidget {
public:
    explicit PageView(Document& document, QLayout* controls = nullptr);

    /// `anew` is for another kind of page, or another model: it drops the zoom.
    void display(std::shared_ptr<const Page> page, bool anew);
    const std::shared_ptr<const Page>& page() const { return page_; }
    const BlockChart& blockChart() const { return *blocks_; }
    /// While a newer page is being worked out.
    void setStale(bool stale);

private:
    std::shared_ptr<const Page> page_;
    std::array<std::shared_ptr<const Page>, 3> held_;  ///< What each of the three widgets refers to.
    QLabel *figure_, *summary_, *note_;
    QStackedLayout* bodies_;
    SheetView* sheet_;
    BlockChart* blocks_;
    RooflineChart* roofline_;
};

}  // namespace tidemark
