#pragma once

#include <QWidget>
#include <functional>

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

/// A line across the window with something that the user may want to do. It is hidden until made.
class Offer : public QWidget {
public:
    explicit Offer(const char* name);

    /// Each choice is a button; the first is the suggested one.
    void make(const QString& text, const std::vector<std::pair<QString, std::function<void()>>>& choices);

protected:
    void paintEvent(QPaintEvent* event) override;
};

/// Fills a status bar with the model's summary, and with the running work and its Stop button.
void showActivity(QStatusBar& bar, Document& document);

}  // namespace tidemark
