#pragma once

#include <QWidget>

#include "analysis/advice/advice.h"

namespace tidemark {

/// Advice as a chart with a line for each change: its memory as a bar against the limit, and its time per sample as a
/// bar to either side of the present one. The window's list and pictures both paint it.
class AdviceChart {
public:
    static constexpr int headingHeight = 44;
    static constexpr const char* noAdvice = "None of the changes tried lowers the peak.";

    AdviceChart() = default;
    AdviceChart(const Simulation& present, std::vector<Advice> advice);

    const std::vector<Advice>& advice() const { return advice_; }
    int heightOf(int line, int width) const;
    /// The columns' names, and the present figures as the first bar.
    void paintHeading(QPainter& painter, const QRectF& box) const;
    void paintLine(QPainter& painter, const QRectF& box, int line) const;
    /// All of it, for a picture.
    QWidget* picture() const;

private:
    void paintMemory(QPainter& painter, const QRectF& box, const Digest& digest) const;
    void paintTime(QPainter& painter, const QRectF& box, double change) const;

    Digest present_;
    std::vector<Advice> advice_;
    double mostBytes_ = 1, mostChange_ = 0.05;
};

}  // namespace tidemark
