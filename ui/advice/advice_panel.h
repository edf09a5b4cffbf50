#pragma once

#include "analysis/advice/advice.h"
#include "ui/advice/what_if_panel.h"

namespace tidemark {

class RowList;

/// Changes that lower the peak, best first. A click applies one.
class AdvicePanel : public WhatIfPanel {
public:
    explicit AdvicePanel(Document& document);

    const std::vector<Advice>& advice() const { return advice_; }

protected:
    void simulate() override;

private:
    std::vector<Advice> advice_;
    RowList* list_;
};

}  // namespace tidemark
