#pragma once

#include <QWidget>

#include "src/document/edit_effect.h"

namespace tidemark {

/// "peak −1.20 GiB, time +3.1%", or "no effect".
QString effectInBrief(const EditEffect& effect);
/// A line for each figure, or the reason why none changes.
QStringList effectInLines(const EditEffect& effect);

/// Says what an edit does. It floats over the whole window, since a view may be lower than it is.
class EffectCard : public QWidget {
public:
    EffectCard();

    /// The first line of `heading` is the title. `point` is in `view`.
    void present(QWidget& view, QPointF point, const QStringList& heading, const std::optional<EditEffect>& effect);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    QStringList lines_;
    qsizetype titleLines_ = 0;
    std::optional<EditEffect> effect_;  ///< If there are figures to show.
};

}  // namespace tidemark
