#include "ui/advice/size_panel.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QLabel>
#include <QPushButton>

#include "analysis/support/error.h"
#include "ui/advice/size_chart.h"
#include "ui/theme/words.h"
#include "ui/widgets/parts.h"

namespace tidemark {

SizePanel::SizePanel(Document& document)
    : WhatIfPanel(document),
      fixed_(new QLabel("This graph was exported at fixed sizes. To find the largest batch or sequence, capture the "
                        "model with tidemark.capture, which makes them symbolic.")),
      content_(new QWidget),
      size_(new QComboBox),
      plain_(buttonOf("", "largestPlain")),
      checkpointed_(buttonOf("", "largestCheckpointed")) {
    setObjectName("sizePanel");
    fixed_->setWordWrap(true);
    fixed_->setAlignment(Qt::AlignTop);
    fixed_->setForegroundRole(QPalette::PlaceholderText);
    fixed_->setContentsMargins(12, 10, 12, 10);
    size_->setObjectName("grownSize");
    size_->setAccessibleName("Size to grow");
    size_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    for (auto quantity : {SizeChart::Peak, SizeChart::Throughput})
        charts_[quantity] = new SizeChart(quantity, [this](const SizedDigest& answer) { apply(answer); });

    QBoxLayout* column = columnIn(content_);
    column->addLayout(rowOf({new Caption("Largest"), size_, new Caption("that fits"), plain_, checkpointed_, nullptr},
                            {12, 6, 12, 0}));
    column->addLayout(rowOf({charts_[0], charts_[1]}, {}, 0), 1);
    setLayout(rowOf({fixed_, content_}));
    showLargest();
    connect(size_, &QComboBox::activated, this, &SizePanel::invalidate);
    for (const auto& button : {std::pair{plain_, &largest_.plain}, {checkpointed_, &largest_.checkpointed}})
        connect(button.first, &QPushButton::clicked, this, [this, &answer = *button.second] {
            if (answer) apply(*answer);
        });
}

QWidget* SizePanel::picture() const {
    if (freeSizesOf(document_.model().step).empty())
        refuse("this graph was exported at fixed sizes, so it has no largest size");
    if (!current()) refuse("the largest size has not been found");
    auto* picture = new QWidget;
    const QString answer = "Largest " + literal(largest_.size.label) + " that fits: " + plain_->text().toLower() +
                           ", " + checkpointed_->text().toLower();
    QBoxLayout *column = columnIn(picture), *row = rowOf({}, {}, 0);
    column->addLayout(
        rowOf({new Caption(answer, &Theme::text, textFont(15, QFont::DemiBold)), nullptr}, {12, 4, 12, 4}));
    column->addLayout(row);
    for (auto quantity : {SizeChart::Peak, SizeChart::Throughput}) {
        auto* chart = new SizeChart(quantity, [](const SizedDigest&) {});
        chart->setPoints(largest_, points_);
        chart->setFixedHeight(420);
        row->addWidget(chart);
    }
    return picture;
}

void SizePanel::apply(const SizedDigest& answer) {
    if (current()) document_.apply(answer, "Change " + literal(largest_.size.label));
}

void SizePanel::showLargest() {
    const auto describe = [this](QPushButton* button, const std::optional<SizedDigest>& answer, const QString& how) {
        button->setText((answer ? QString::number(answer->size) : current() ? "None" : "…") + how);
        button->setToolTip(answer ? "Peak " + bytesText(answer->peakBytes) + ". Click to apply" : "");
        button->setEnabled(answer && current());
    };
    describe(plain_, largest_.plain, " without checkpoints");
    describe(checkpointed_, largest_.checkpointed, " with them");
}

void SizePanel::simulate() {
    const std::vector<FreeSize> sizes = freeSizesOf(document_.model().step);
    fixed_->setVisible(sizes.empty());
    content_->setVisible(!sizes.empty());
    if (sizes.empty()) return;
    const int chosen = std::clamp<int>(size_->currentIndex(), 0, sizes.size() - 1);
    size_->clear();
    for (const FreeSize& size : sizes) size_->addItem(literal(size.label));
    size_->setCurrentIndex(chosen);
    showLargest();

    const FitRequest request{.label = sizes[chosen].label,
                             .budget = document_.model().baseline->bytesOf(document_.state().budget),
                             .target = document_.state().target()};
    lane_.replace("Finding the largest " + size_->currentText(),
                  [this, request, model = document_.state().model](const Job& job) {
                      const FitRequest stoppable{request.label, request.budget, job.stop, request.target};
                      const Largest largest = largestThatFits(model->step, stoppable);
                      job.deliver([this, largest, points = sweepSize(model->step, largest, stoppable)] {
                          largest_ = largest;
                          points_ = points;
                          markCurrent();
                          showLargest();
                          for (SizeChart* chart : charts_) chart->setPoints(largest, points);
                      });
                  });
}

}  // namespace tidemark
