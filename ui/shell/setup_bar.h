#pragma once

#include "src/document/document.h"
#include "ui/widgets/parts.h"

class QComboBox;
class QLineEdit;
class QMenu;
class QPushButton;

namespace tidemark {

class WrappingRow;

/// A control for each field of the setup, and the budget. Those for several devices, and the rarer ones, are in two
/// drawers, of which at most one is open.
/// The controls always show the document's setup, so a change that is refused springs back.
class SetupBar : public Strip {
public:
    SetupBar(Document& document, QAction* bestPlan, QMenu* planMenu, QAction* showLayouts);

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    /// `commit` may throw InputError.
    QLineEdit* field(const QString& name, int width, std::function<void(const QString&)> commit);
    QLineEdit* setupField(const QString& name, int width, std::function<QString(const Setup&)> show,
                          std::function<void(Setup&, const QString&)> apply);
    QLineEdit* fieldFor(const SetupOption& option);
    QComboBox* choiceFor(const SetupOption& option);
    QPushButton* checklistFor(const SetupOption& option);
    QWidget* controlFor(const SetupOption& option);
    void addControls(WrappingRow& row, SetupOption::Control place);
    QComboBox* deviceChoice();
    QLineEdit* budgetField();
    QWidget* moreDrawer();
    QWidget* parallelDrawer(QAction* showLayouts);
    void addSizeFields();
    void change(const std::function<void(Setup&)>& edit);
    void reportFailure(const std::function<void()>& work);
    void followSetup();
    void fitCaptions();

    Document& document_;
    QWidget* sizes_ = nullptr;
    QBoxLayout* sizesPlace_;
    QBoxLayout* firstRow_ = nullptr;
    std::vector<QWidget*> spareCaptions_;  ///< Of the choices. They go, first to last, before any box is cut off.
    std::shared_ptr<const Graph> sizedGraph_;
    std::vector<Device> devices_;
    /// How each control reads the document. It goes with its control.
    std::map<QObject*, std::function<void()>> followers_;
};

}  // namespace tidemark
