#include "ui/advice/advice_panel.h"

#include <QBoxLayout>

#include <QPainter>
#include <QStyledItemDelegate>
#include "ui/tables/rows.h"
#include "ui/tables/table_actions.h"
#include "ui/theme/theme.h"
#include "ui/theme/words.h"
#include "ui/widgets/parts.h"

namespace tidemark {
namespace {

/// The chart's lines, as the items of a list.
class AdviceLines : public QStyledItemDelegate {
public:
    AdviceLines(QAbstractItemView& list, const AdviceChart& chart, std::function<bool()> isCurrent)
        : QStyledItemDelegate(&list), list_(list), chart_(chart), isCurrent_(std::move(isCurrent)) {}

    QSize sizeHint(const QStyleOptionViewItem& /*option*/, const QModelIndex& index) const override {
        return {1, has(index) ? chart_.heightOf(index.row(), list_.viewport()->width()) : 0};
    }

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        const bool byKeys =
            (option.state & QStyle::State_HasFocus) && (option.state & QStyle::State_KeyboardFocusChange);
        if (byKeys || (option.state & QStyle::State_MouseOver)) painter->fillRect(option.rect, theme().chrome);
        painter->setOpacity(isCurrent_() ? 1 : 0.45);
        if (has(index)) chart_.paintLine(*painter, option.rect, index.row());
        painter->setOpacity(1);
    }

private:
    bool has(const QModelIndex& index) const { return index.row() < std::ssize(chart_.advice()); }

    const QAbstractItemView& list_;
    const AdviceChart& chart_;
    std::function<bool()> isCurrent_;
};

class AdviceHeading : public QWidget {
public:
    AdviceHeading(const QAbstractItemView& list, const AdviceChart& chart) : list_(list), chart_(chart) {
        setFixedHeight(AdviceChart::headingHeight);
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter painter(this);
        chart_.paintHeading(painter, QRectF(0, 0, list_.viewport()->width(), height()));
    }

private:
    const QAbstractItemView& list_;
    const AdviceChart& chart_;
};

Sheet adviceSheet(const std::vector<Advice>& all) {
    using enum Sheet::Unit;
    Sheet sheet{{{"Change"},
                 {"Effect on training"},
                 {"Fits"},
                 {"Peak", Bytes},
                 {"Peak change", Bytes, true},
                 {"Change in time per sample", Change}},
                {},
                AdviceChart::noAdvice};
    for (const Advice& advice : all)
        sheet.lines.push_back(
            {{advice.title, advice.caveat.empty() ? "none" : advice.caveat, advice.fits() ? "yes" : "no",
              1.0 * advice.peakBytes, 1.0 * advice.peakChange, advice.timeChange}});
    return sheet;
}

}  // namespace

AdvicePanel::AdvicePanel(Document& document) : WhatIfPanel(document), list_(new RowList) {
    setObjectName("advicePanel");
    list_->setObjectName("advice");
    list_->setAccessibleName("Advice");
    list_->viewport()->setCursor(Qt::PointingHandCursor);
    list_->setItemDelegate(new AdviceLines(*list_, chart_, [this] { return current(); }));
    list_->setUniformItemSizes(false);
    list_->setResizeMode(QListView::Adjust);
    list_->setVerticalScrollMode(QAbstractItemView::ScrollPerPixel);
    // The heading lines up with the rows only while their width is steady.
    list_->setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOn);
    list_->rowAt = [this](int index) {
        return Row{.label = literal(advice()[index].title), .value = literal(advice()[index].text())};
    };
    list_->explain = [this](int index) -> QStringList {
        const Advice& advice = chart_.advice()[index];
        return {literal(advice.title), sentenceCase(literal(advice.caveat)),
                (advice.neededBytes ? "Needs " : "Peak ") + bytesText(advice.demand()) + " of " +
                    bytesText(advice.limitBytes),
                literal(describe(advice.setup)), "Click to apply"};
    };
    list_->onChosen = [this](int index) {
        if (current()) document_.apply(advice()[index], literal(advice()[index].title));
    };
    offerTable(*list_, document, "advice", [this] { return current() ? adviceSheet(advice()) : Sheet(); });
    auto* column = columnIn(this);
    column->addWidget(new AdviceHeading(*list_, chart_));
    column->addWidget(list_);
}

void AdvicePanel::simulate() {
    list_->emptyText.clear();
    list_->viewport()->update();
    lane_.replace("Trying changes", [this, state = document_.state()](const Job& job) {
        const Simulation present = state.simulate();
        job.deliver([this, chart = AdviceChart(present, advise(present, job.stop, state.target()))] {
            chart_ = chart;
            markCurrent();
            list_->emptyText = AdviceChart::noAdvice;
            list_->setCount(static_cast<int>(advice().size()));
            list_->doItemsLayout();
            update();
        });
    });
}

}  // namespace tidemark
