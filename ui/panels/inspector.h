#pragma once

#include <QTextBrowser>

#include "src/document/document.h"

namespace tidemark {

/// Describes the selection, or one tensor until the selection changes. Its links select operators and open tensors.
class Inspector : public QTextBrowser {
public:
    explicit Inspector(Document& document);

    /// Also brings the inspector forward.
    void showTensor(const Lifetime& lifetime);
    const std::optional<Lifetime>& tensor() const { return tensor_; }
    /// For other views to offer, since this one is often behind a tab.
    QAction* inspectAction() const { return inspect_; }

protected:
    void showEvent(QShowEvent* event) override;
    void changeEvent(QEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    void refresh();
    void follow(const QUrl& link);
    void followResult();

    Document& document_;
    std::shared_ptr<const Result> shown_;
    std::optional<Lifetime> tensor_;  ///< Of `shown_`.
    Part part_;
    QString page_;
    QAction* inspect_;
};

}  // namespace tidemark
