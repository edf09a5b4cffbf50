#include "ui/headline/summary_panel.h"

#include <QAction>
#include <QBoxLayout>
#include <QPushButton>
#include <QScrollArea>

#include "ui/charts/note_pins.h"
#include "ui/headline/account_chart.h"
#include "ui/headline/story_column.h"
#include "ui/headline/verdict.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/view_actions.h"

namespace tidemark {
namespace {

/// For one of the window's actions, by its object name.
QPushButton* buttonForAction(const QString& text, const char* action) {
    QPushButton* button = buttonOf(text, qPrintable(QString(action) + "Button"));
    QObject::connect(button, &QPushButton::clicked, button,
                     [=] { button->window()->findChild<QAction*>(action)->trigger(); });
    return button;
}

}  // namespace

QWidget* summaryPanel(Document& document) {
    auto* panel = new QScrollArea;
    panel->setObjectName("summary");
    panel->setAccessibleName("Summary");
    panel->setFrameShape(QFrame::NoFrame);
    panel->setWidgetResizable(true);

    QPushButton* recommend = buttonOf("Recommendation…", "recommend");
    QAction* write = addViewAction(*panel, "Write the recommendation…", {Qt::Key_N}, [recommend, &document] {
        const int note = recommendationAmong(document.state().notes);
        note < 0 ? askForNewNote(*recommend, document, {}) : askToEditNote(*recommend, document, note);
    });
    QObject::connect(recommend, &QPushButton::clicked, write, &QAction::trigger);

    auto* page = new QWidget;
    QBoxLayout *column = columnIn(page), *both = rowOf({}, {}, 0);
    column->addLayout(rowOf({recommend, buttonForAction("Export slide…", "exportSlide"),
                             buttonForAction("Export report…", "exportReport"), nullptr},
                            {12, 6, 12, 4}));
    both->addWidget(new StoryColumn(document, 12), 1);
    both->addWidget(new AccountChart(document), 1);
    column->addLayout(both);
    column->addStretch();
    panel->setWidget(page);
    return panel;
}

}  // namespace tidemark
