#pragma once

#include <QWidget>

class QLabel;
class QStatusBar;

namespace tidemark {

class Document;

/// Says what went wrong, until it is dismissed or the user changes something else.
class ErrorBanner : public QWidget {
public:
    explicit ErrorBanner(Document& document);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    QLabel* message_;
};

/// Fills a status bar with the model's summary, and with the running work and its Stop button.
void showActivity(QStatusBar& bar, Document& document);

}  // namespace tidemark
