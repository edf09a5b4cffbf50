#pragma once

#include <functional>

#include "analysis/advice/fit.h"
#include "ui/charts/plot.h"

namespace tidemark {

/// Peak memory, or throughput, against one size such as the batch, without checkpoints and with them.
class SizeChart : public Plot {
public:
    enum Quantity : std::uint8_t { Peak, Throughput };

    SizeChart(Quantity quantity, std::function<void(const SizedDigest&)> onChosen);

    void setPoints(Largest largest, std::vector<SizePoint> points);

protected:
    void refresh() override;
    void annotate(QPainter& painter) override;
    QStringList explain(QPointF pixel) const override;
    void mouseReleaseEvent(QMouseEvent* event) override;

private:
    QPointF valueOf(const SizedDigest& answer) const;
    /// Throughput is shown only for what fits.
    std::vector<const SizedDigest*> shownAnswers(bool checkpointed) const;
    void shadeWhatFits(QPainter& painter) const;
    void callOut(QPainter& painter, const SizedDigest& answer, const QString& text, Qt::Alignment side) const;
    const SizedDigest* answerAt(QPointF pixel) const;

    Quantity quantity_;
    std::function<void(const SizedDigest&)> onChosen_;
    Largest largest_;
    double period_ = 1;  ///< In seconds: that in which throughput comes to whole numbers.
    std::vector<SizePoint> points_;
    QLineSeries *limit_, *checkpointed_, *plain_;
};

}  // namespace tidemark
