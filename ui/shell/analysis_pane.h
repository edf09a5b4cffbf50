#pragma once

#include <QWidget>
#include <functional>
#include <map>

#include "ui/shell/analyses.h"
#include "ui/widgets/view_actions.h"

class QMenu;
class QStackedWidget;
class QTabBar;

namespace tidemark {

/// Shows one analysis at a time: a tab for each question, and below it a row of that question's analyses.
class AnalysisPane : public QWidget, public ViewHolder {
public:
    /// `corner` stands at the end of the tabs.
    AnalysisPane(Document& document, QWidget* corner);

    const Analysis& current() const { return *current_; }
    QWidget* currentView() const;
    /// An action for each question and each analysis.
    void addActionsTo(QMenu& menu);
    void reveal(QWidget& view) override;

    /// The user has turned to another question.
    std::function<void(const Question&)> onAsked;

private:
    QWidget* rowFor(const Question& question);
    void display(const Analysis& analysis);
    /// Also brings the pane forward and gives the view the keyboard.
    void open(const Analysis& analysis);
    void restore(const QString& title);

    QTabBar* tabs_;
    QStackedWidget *rows_, *stack_;
    std::map<View, QWidget*> views_;
    std::map<const Analysis*, QPushButton*> buttons_;  ///< Those in a menu share its button.
    std::vector<const Analysis*> lastOf_;              ///< By question.
    const Analysis* current_ = nullptr;
};

}  // namespace tidemark
