#include "ui/advice/layout_table.h"

#include <QPainter>

#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

QString verdictOfTrial(const LayoutTrial& trial) {
    return trial.whyItLoses.empty() ? "Fastest" : literal(trial.whyItLoses);
}

QColor Theme::*inkOfVerdict(const LayoutTrial& trial) {
    if (!trial.fits()) return &Theme::bad;
    return trial.whyItLoses.empty() ? &Theme::good : &Theme::muted;
}

}  // namespace

QStringList linesOfTrial(const LayoutTrial& trial) {
    const Digest& digest = *trial.digest;
    return {
        literal(trial.layout.degrees()),
        literal(trial.details()),
        (digest.neededBytes ? "Needs " : "Peak ") + bytesText(digest.demand()) + " of " + bytesText(digest.limitBytes),
        "Step " + secondsText(trial.seconds()) + ", " + literal(trial.pace.text()),
        verdictOfTrial(trial),
        "Click to adopt"};
}

void paintTrial(QPainter& painter, const QRectF& box, const LayoutTrial& trial, bool isPresent) {
    constexpr double line = 15, gap = 10;
    const Theme& t = theme();
    if (isPresent) painter.fillRect(box, t.tint(t.accent, 0.12));
    QRectF row(box.left() + 10, box.top() + 4, box.width() - 20, line);
    const auto write = [&](const QString& words, const QString& figure, const QFont& font, const QColor& color,
                           const QColor& ofFigure) {
        const double taken =
            figure.isEmpty() ? 0 : drawLabel(painter, row, figure, font, ofFigure, Qt::AlignRight) + gap;
        drawLabel(painter, row.adjusted(0, 0, -taken, 0), words, font, color);
        row.translate(0, line);
    };
    write(literal(trial.layout.degrees()), trial.fits() ? literal(trial.rate()) : "Too large",
          textFont(12, QFont::Medium), t.text, trial.fits() ? t.text : t.bad);
    write(literal(trial.details()), {}, textFont(11), t.muted, t.muted);
    write(verdictOfTrial(trial), bytesText(trial.digest->demand()), textFont(11), t.*inkOfVerdict(trial), t.muted);
    painter.fillRect(QRectF(row.left(), box.bottom() - 1, row.width(), 1), t.divider);
}

Sheet layoutSheet(const LayoutResults& results) {
    using enum Sheet::Unit;
    Sheet sheet{{{"Layout"},
                 {"Sharding and micro-batches"},
                 {"Checkpoints"},
                 {"Fits"},
                 {"Memory", Bytes},
                 {"Step", Seconds},
                 {"Bubbles", Seconds},
                 {"Exposed communication", Seconds},
                 {"Recomputation", Seconds},
                 {"Why it loses"}}};
    for (const LayoutTrial& trial : results.trials)
        sheet.lines.push_back(
            {{trial.layout.degrees(), trial.layout.details(), trial.rule.name(), trial.fits() ? "yes" : "no",
              1.0 * trial.digest->demand(), trial.seconds(), trial.delays.bubbles, trial.delays.communication,
              trial.delays.recomputation, trial.whyItLoses}});
    return sheet;
}

TextTable layoutTable(const LayoutResults& results, int present) {
    TextTable table{{{{"Layout"}}, {{"How"}}, {{"Throughput"}, true}, {{"Memory"}, true}, {{"Why it loses"}}}};
    for (const LayoutTrial* trial : results.shortlist(8, present)) {
        const bool isPresent = trial - results.trials.data() == present;
        table.rows.push_back(
            {{.text = literal(trial->layout.degrees()), .aside = isPresent ? "chosen" : "", .strong = isPresent},
             {.text = literal(trial->details()), .color = &Theme::muted},
             {.text = trial->fits() ? literal(trial->rate()) : "–"},
             {.text = bytesText(trial->digest->demand())},
             {.text = verdictOfTrial(*trial), .color = inkOfVerdict(*trial)}});
    }
    table.footer = "The best of each split. " + literal(results.tally()) + '.';
    return table;
}

}  // namespace tidemark
