#pragma once

#include "src/document/document.h"
#include "ui/tables/text_table.h"

namespace tidemark {

QString labelOf(Verdict verdict);  ///< "Does not fit"

/// One of the plans that are compared.
struct Contender {
    int index = -1;  ///< Among the named plans; -1 for the present plan, while it has no name.
    std::string name;
    bool present = false;
    std::shared_ptr<const Result> result;

    const Evaluation& evaluation() const { return result->evaluation; }
    /// Marks it wherever colour alone would not tell it from the others.
    QString letter() const;
    QColor color() const;
    /// Short enough for a legend.
    QString shortName() const;
    bool fits() const { return result->verdict() == Verdict::Fits; }
    Bytes limit() const { return result->baseline->limit(result->budget); }
    QString verdict() const;  ///< "Fits"
    /// Only then does it lie on that model's frontier.
    bool sharesSetupWith(const Model& model) const { return result->model->sharesSetupWith(model); }
};

/// The named plans, then the present one unless it is among them.
std::vector<Contender> contendersOf(const Document& document);

/// Each part of a setup under its heading, the same headings for every model. The value is empty where it is unused.
std::vector<std::pair<QString, QString>> setupFacts(const Model& model);

/// The parts of one contender's setup that not all share: "H100 80 GB, input 2 × 4096".
QString distinctSetup(const Contender& contender, const std::vector<Contender>& all);

/// What differs, with a column for each contender.
TextTable differencesOf(const std::vector<Contender>& contenders);

/// All of it, with a line for each contender.
Sheet comparisonSheet(const std::vector<Contender>& contenders);

}  // namespace tidemark
