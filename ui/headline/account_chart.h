#pragma once

#include <QWidget>

#include "analysis/simulation/account.h"
#include "src/document/document.h"
#include "ui/charts/legend.h"

namespace tidemark {

QColor colourOfPart(int part);

/// The step's memory without a plan and with it, as stacked bars against the limit. Its legend has the figures.
class AccountChart : public QWidget {
public:
    explicit AccountChart(const Document& document);

    bool hasHeightForWidth() const override { return true; }
    int heightForWidth(int width) const override;

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    int barCount() const { return document_.result().isPlanned() ? 2 : 1; }
    std::vector<LegendEntry> legendOf(const Account& account) const;

    const Document& document_;
};

}  // namespace tidemark
