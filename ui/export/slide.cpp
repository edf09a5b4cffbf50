#include "ui/export/slide.h"

#include <QBoxLayout>
#include <QLabel>

#include "analysis/simulation/story.h"
#include "ui/charts/timeline_chart.h"
#include "ui/headline/account_chart.h"
#include "ui/headline/story_column.h"
#include "ui/headline/verdict.h"
#include "ui/theme/words.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/titles.h"

namespace tidemark {
namespace {

constexpr QSize slideSize(1280, 720);
constexpr int slideMargin = 36, slideStoryWidth = 430, slideStoryHeight = 520;

/// In the largest type that fits.
QWidget* storyForSlide(const Document& document) {
    int pixels = 18;
    while (pixels > 11 && StoryColumn(document, pixels).heightForWidth(slideStoryWidth) > slideStoryHeight) --pixels;
    auto* story = new StoryColumn(document, pixels);
    story->setFixedSize(slideStoryWidth, story->heightForWidth(slideStoryWidth));
    return story;
}

QString smallPrintOf(const Document& document) {
    QStringList sentences{document.model().baseline->hasMeasuredTimes()
                              ? "Memory is simulated; kernel times are measured."
                              : "Memory is simulated, and times are estimated."};
    for (const Remark& remark : remarksOf(document))
        if (remark.color == &Theme::bad || remark.color == &Theme::warning) sentences << remark.text;
    return sentences.join(' ');
}

}  // namespace

Picture slideOf(Document& document) {
    Picture picture{modelTitle(document) + ' ' + literal(storyOf(document.result()).verdict)};
    picture.unselected = &document;
    auto* slide = new QWidget;
    QBoxLayout *page = columnIn(slide), *body = rowOf({}, {0, 20, 0, 8}, 20);
    page->setContentsMargins(slideMargin, slideMargin - 6, slideMargin, slideMargin / 2);
    const auto addText = [&](QLabel* text) { page->addLayout(rowOf({text}, {12, 2, 12, 2})); };
    addText(paragraphOf(picture.title, textFont(30, QFont::DemiBold)));
    addText(asideOf(setupLine(document), textFont(14)));

    auto* charts = new QWidget;
    QBoxLayout* column = columnIn(charts);
    column->setSpacing(12);
    column->addWidget(new AccountChart(document));
    column->addWidget(new TimelineChart(document, TimelineChart::Use::Report), 1);
    charts->findChild<QAbstractScrollArea*>()->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    body->addWidget(storyForSlide(document), 0, Qt::AlignTop);
    body->addWidget(charts, 1);
    page->addLayout(body, 1);
    addText(asideOf(smallPrintOf(document), textFont(11)));
    slide->setMinimumSize(slideSize);
    picture.add(slide, slideSize.width());
    return picture;
}

}  // namespace tidemark
