#include "ui/profile/page_view.h"

#include <QBoxLayout>
#include <QGraphicsOpacityEffect>
#include <QPainter>
#include <QStackedLayout>

#include <QLabel>
#include "ui/profile/block_chart.h"
#include "ui/profile/roofline_chart.h"
#include "ui/profile/sheet_view.h"
#include "ui/widgets/parts.h"

namespace tidemark {
PageView::PageView(Document& document, QLayout* controls)
    : figure_(paragraphOf({}, textFont(15, QFont::DemiBold))),
      summary_(asideOf({})),
      note_(asideOf({}, textFont(11))),
      bodies_(new QStackedLayout),
      sheet_(new SheetView(document)),
      blocks_(new BlockChart(document)),
      roofline_(new RooflineChart(document)) {
    QBoxLayout* column = columnIn(this);
    figure_->setWordWrap(false);
    figure_->setMinimumHeight(26);
    QBoxLayout* top = rowOf({figure_}, {12, 2, 10, 0}, 8);
    top->addWidget(summary_, 1);
    if (controls) top->addLayout(controls);
    column->addLayout(top);
    column->addLayout(rowOf({note_}, {12, 2, 12, 2}));
    auto* body = new QWidget;
    body->setLayout(bodies_);
    column->addWidget(body, 1);
    for (QWidget* each : std::initializer_list<QWidget*>{new QWidget, sheet_, blocks_, roofline_})
        bodies_->addWidget(each);
}

void PageView::display(std::shared_ptr<const Page> page, bool anew) {
    page_ = std::move(page);
    figure_->setText(page_ ? page_->figure : QString());
    summary_->setText(page_ ? page_->summary : QString());
    setStale(false);
    if (!page_) {
        note_->hide();
        setFocusProxy(nullptr);
        return bodies_->setCurrentIndex(0);
    }
    setAccessibleDescription(page_->figure + ' ' + page_->summary);
    note_->setText(page_->note);
    note_->setVisible(!page_->note.isEmpty());
    const std::shared_ptr<const Page> previous = std::exchange(held_[page_->body.index()], page_);
    if (anew) blocks_->setZoom({});
    if (const auto* blocks = std::get_if<Blocks>(&page_->body)) blocks_->display(*blocks);
    if (const auto* roofline = std::get_if<Roofline>(&page_->body)) roofline_->display(*roofline);
    bodies_->setCurrentIndex(static_cast<int>(page_->body.index()) + 1);
    if (const auto* sheet = std::get_if<Sheet>(&page_->body)) sheet_->display(*sheet);
    bodies_->currentWidget()->setAccessibleName(accessibleDescription());
    if (hasFocus()) bodies_->currentWidget()->setFocus();
    setFocusProxy(bodies_->currentWidget());
}

void PageView::setStale(bool stale) {
    QWidget* body = bodies_->parentWidget();
    if (stale == (body->graphicsEffect() != nullptr)) return;
    auto* veil = stale ? new QGraphicsOpacityEffect(body) : nullptr;
    if (veil) veil->setOpacity(0.45);
    body->setGraphicsEffect(veil);
}

}  // namespace tidemark
