#pragma once

#include <QWidget>

#include "src/document/document.h"
#include "ui/graph/find_parts.h"

class QLineEdit;

namespace tidemark {

/// Searches in the background as the user types. Return selects the next hit, which every view then shows.
class FindBar : public QWidget {
public:
    FindBar(Document& document, QWidget* view);

    void start();
    /// To the hit after or before the selection.
    void step(int direction);
    /// Null unless there are hits, and they are this model's.
    const Findings* findingsIn(const Model* model) const;

    /// The findings, or whether the bar is shown, changed.
    std::function<void()> onChanged;

protected:
    void paintEvent(QPaintEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void mousePressEvent(QMouseEvent* /*event*/) override {}

private:
    void search();
    void finish();
    void report();

    Document& document_;
    QLineEdit* field_;
    ModelPtr searched_;  ///< Null while a search runs.
    Findings findings_;
    int waitingStep_ = 0;  ///< Asked for before the findings came.
    Lane lane_;
};

}  // namespace tidemark
