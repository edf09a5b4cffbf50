#include "ui/shell/analysis_pane.h"

#include <QBoxLayout>
#include <QMenu>
#include <QPushButton>
#include <QStackedWidget>
#include <QTabBar>

#include "ui/profile/profile_tab.h"
#include "ui/theme/words.h"
#include "ui/widgets/parts.h"

namespace tidemark {
namespace {

constexpr int analysisButtonHeight = 22;

int questionOf(const Analysis& analysis) {
    const auto holds = [&](const Question& question) {
        return std::ranges::any_of(question.analyses, [&](const Analysis& each) { return &each == &analysis; });
    };
    return static_cast<int>(std::ranges::find_if(allQuestions(), holds) - allQuestions().begin());
}

const Analysis* firstAnalysis(const std::function<bool(const Analysis&)>& wanted) {
    for (const Question& question : allQuestions())
        if (const auto found = std::ranges::find_if(question.analyses, wanted); found != question.analyses.end())
            return &*found;
    return nullptr;
}

}  // namespace

AnalysisPane::AnalysisPane(Document& document, QWidget* corner)
    : tabs_(new QTabBar), rows_(new QStackedWidget), stack_(new QStackedWidget) {
    setObjectName("analyses");
    tabs_->setObjectName("questions");
    tabs_->setAccessibleName("Questions");
    tabs_->setExpanding(false);
    tabs_->setDrawBase(false);
    for (const Question& question : allQuestions()) {
        tabs_->addTab(question.title);
        rows_->addWidget(rowFor(question));
        lastOf_.push_back(&question.analyses.front());
        for (const Analysis& analysis : question.analyses)
            if (QWidget*& view = views_[analysis.view]; !view)
                stack_->addWidget(view = makeAnalysisView(analysis.view, document));
    }
    rows_->setFixedHeight(analysisButtonHeight + 4);
    auto* top = new Strip(&Theme::surface);
    top->setLayout(rowOf({tabs_, nullptr, corner}, {2, 0, 4, 0}));
    QBoxLayout* column = columnIn(this);
    column->addWidget(top);
    column->addWidget(rows_);
    column->addWidget(stack_, 1);
    display(*lastOf_.front());

    connect(tabs_, &QTabBar::currentChanged, this, [this](int question) {
        if (question == questionOf(*current_)) return;
        display(*lastOf_[question]);
        if (onAsked) onAsked(allQuestions()[question]);
    });
    // Queued, so that the view is the new question's.
    connect(
        tabs_, &QTabBar::tabBarClicked, this, [this] { open(*current_); }, Qt::QueuedConnection);
    document.views().keep(
        this, "views tab",
        [this] {
            return QJsonObject{{"title", current_->title}};
        },
        [this](const QJsonObject& saved) { restore(saved["title"].toString()); });
}

QWidget* AnalysisPane::rowFor(const Question& question) {
    QBoxLayout* row = rowOf({}, {4, 4, 4, 0}, 2);
    const auto addButton = [&](const char* title) {
        QPushButton* button = buttonOf(title, qPrintable(QString("open ") + title), true);
        button->setCheckable(true);
        button->setFixedHeight(analysisButtonHeight);
        row->addWidget(button);
        return button;
    };
    QPushButton* more = nullptr;
    const char* heading = nullptr;
    for (const Analysis& analysis : question.analyses) {
        const auto choose = [this, &analysis] { open(analysis); };
        if (!analysis.under) {
            connect(buttons_[&analysis] = addButton(analysis.title), &QPushButton::clicked, this, choose);
            continue;
        }
        if (!more) {
            more = addButton("More");
            more->setMenu(new QMenu(more));
        }
        if (std::exchange(heading, analysis.under) != analysis.under) {
            more->menu()->addSeparator();
            more->menu()->addAction(heading)->setEnabled(false);
        }
        more->menu()->addAction(analysis.title, this, choose);
        buttons_[&analysis] = more;
    }
    row->addStretch();
    auto* holder = new QWidget;
    holder->setLayout(row);
    return holder;
}

QWidget* AnalysisPane::currentView() const {
    return stack_->currentWidget();
}

void AnalysisPane::display(const Analysis& analysis) {
    const int question = questionOf(analysis);
    current_ = lastOf_[question] = &analysis;
    tabs_->setCurrentIndex(question);
    rows_->setCurrentIndex(question);
    QPushButton* chosen = buttons_.at(&analysis);
    for (const auto& [each, button] : buttons_) {
        button->setChecked(button == chosen);
        if (each->under) button->setText(button == chosen ? analysis.title : "More");
    }
    QWidget* view = views_.at(analysis.view);
    if (auto* paged = dynamic_cast<ProfileTab*>(view)) paged->showPage(analysis.page);
    stack_->setCurrentWidget(view);
}

void AnalysisPane::open(const Analysis& analysis) {
    display(analysis);
    goToView(*currentView());
}

void AnalysisPane::reveal(QWidget& view) {
    if (!stack_->isAncestorOf(&view) || currentView()->isAncestorOf(&view)) return;
    if (const Analysis* holder =
            firstAnalysis([&](const Analysis& each) { return views_.at(each.view)->isAncestorOf(&view); }))
        display(*holder);
}

/// Earlier projects name a tab: the graph's, which lay over the timeline, or that of a view with pages.
void AnalysisPane::restore(const QString& title) {
    const QString wanted = title == "Graph" ? "Timeline" : title;
    const Analysis* named = firstAnalysis([&](const Analysis& each) { return wanted == each.title; });
    if (!named) {
        named = firstAnalysis([&](const Analysis& each) {
            return wanted == sentenceCase(literal(nameOf(each.view))) && each.page == firstPageOf(each.view);
        });
    }
    if (named) display(*named);
}

void AnalysisPane::addActionsTo(QMenu& menu) {
    for (int index = 0; index < tabs_->count(); ++index) {
        const Question& question = allQuestions()[index];
        QMenu* analyses = menu.addMenu(question.title);
        for (const Analysis& analysis : question.analyses)
            analyses->addAction(analysis.title, this, [this, &analysis] { open(analysis); });
        addAction(question.title, Qt::CTRL | static_cast<Qt::Key>(Qt::Key_1 + index), this, [this, index] {
            tabs_->setCurrentIndex(index);
            open(*current_);
        });
    }
    // Their keys must work while another panel is maximised.
    window()->addActions(actions());
}

}  // namespace tidemark
