#pragma once

#include <QWidget>

#include "analysis/layouts/search.h"
#include "src/document/document.h"

class QLineEdit;
class QPushButton;

namespace tidemark {

class Caption;
class LayoutChart;
class RowList;

/// The parallel layouts of so many devices, fastest first. It searches while it is on show, and a click adopts one.
class LayoutPanel : public QWidget {
public:
    explicit LayoutPanel(Document& document);

    /// Whether the user has said for which cluster or batch to search, or has split the model.
    static bool isWanted(Document& document);

    const LayoutResults& results() const { return *results_; }
    /// Whether a search for the present question has ended.
    bool isAnswered() const;
    /// The chart and the shortlist, without controls. Throws InputError if there is no answer.
    QWidget* picture() const;

protected:
    void showEvent(QShowEvent* event) override;

private:
    /// All that the results depend on. Adopting one of them changes none of it.
    struct Question {
        std::shared_ptr<const Graph> graph;
        Setup setup;
        std::optional<Bytes> budget;
        int ranks = 0;
        std::int64_t globalBatch = 0;
        bool operator==(const Question&) const = default;
    };

    QLayout* controls();
    QWidget* rows();
    Question question() const;
    void restore(const QJsonObject& saved);
    void follow();
    void search(bool fewest);
    void showResults();
    int presentTrial() const;
    void adopt(const LayoutTrial& trial);
    void exportAs(Recipe framework);

    Document& document_;
    int ranks_ = 0;  ///< As typed, or 0 to follow the setup. So is the next.
    std::int64_t globalBatch_ = 0;
    Question asked_;
    std::shared_ptr<const LayoutResults> results_ = std::make_shared<LayoutResults>();
    enum class Progress : std::uint8_t { Running, Stopped, Done } progress_ = Progress::Done;
    QString refusal_;
    int present_ = -1;
    QLineEdit *ranksField_ = nullptr, *batchField_ = nullptr;
    QPushButton* stop_ = nullptr;
    Caption* status_;
    LayoutChart* chart_;
    RowList* list_;
    Lane lane_;
};

}  // namespace tidemark
