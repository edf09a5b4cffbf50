#pragma once

#include "ui/advice/advice_chart.h"
#include "ui/advice/what_if_panel.h"

namespace tidemark {

class RowList;

/// Changes that lower the peak, best first. A click applies one.
class AdvicePanel : public WhatIfPanel {
public:
    explicit AdvicePanel(Document& document);

    const std::vector<Advice>& advice() const { return chart_.advice(); }
    const AdviceChart& chart() const { return chart_; }

protected:
    void simulate() override;

private:
    AdviceChart chart_;
    RowList* list_;
};

}  // namespace tidemark
