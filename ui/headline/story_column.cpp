#include "ui/headline/story_column.h"

#include <QPainter>

#include "analysis/simulation/story.h"
#include "ui/headline/verdict.h"
#include "ui/tables/text_table.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"

namespace tidemark {

StoryColumn::StoryColumn(const Document& document, int textPixels) : document_(document), textPixels_(textPixels) {
    setAccessibleName("The story of this plan");
    const auto follow = [this] {
        if (!isVisible()) return;
        updateGeometry();
        update();
    };
    connect(&document, &Document::resultChanged, this, follow);
    connect(&document, &Document::stateChanged, this, follow);
}

double StoryColumn::layOut(QPainter* painter, int width) const {
    constexpr double inset = 12;
    const Theme& t = theme();
    const double lineHeight = std::round(textPixels_ * 1.4), room = width - 2 * inset;
    double y = 4;
    const auto write = [&](const QString& text, const QFont& font, const QColor& color) {
        for (const QString& line : wrappedLines(text, font, room)) {
            if (painter) drawLabel(*painter, {inset, y, room + inset, lineHeight}, line, font, color);
            y += lineHeight;
        }
    };
    const auto section = [&](const QString& heading, const QStringList& paragraphs, const QColor& color) {
        if (paragraphs.join("").isEmpty()) return;
        write(heading, textFont(std::max(11, textPixels_ - 3), QFont::DemiBold), color);
        for (const QString& paragraph : paragraphs) write(paragraph, textFont(textPixels_), t.text);
        y += std::round(lineHeight * 0.6);
    };
    const Story story = storyOf(document_.result());
    section("The step", {literal(story.problem + ' ' + story.cause)}, t.muted);
    section("The plan", {literal(story.plan)}, t.muted);
    section("The cost", {literal(story.cost)}, t.muted);
    section("Recommendation", recommendationOf(document_.state()), t.accent);
    return y;
}

void StoryColumn::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    layOut(&painter, width());
}

}  // namespace tidemark
