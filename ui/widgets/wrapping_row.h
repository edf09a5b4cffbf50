#pragma once

#include <QWidget>

namespace tidemark {

/// Sets its children side by side, on as many lines as its width needs. Hidden ones take no room.
class WrappingRow : public QWidget {
public:
    /// A control after its caption. To hide both, hide the control's parent.
    void addLabelled(QWidget* control, const QString& caption);
    void add(QWidget* item);

protected:
    bool event(QEvent* event) override;

private:
    std::vector<QWidget*> items_;
};

}  // namespace tidemark
