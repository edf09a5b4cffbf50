#pragma once

#include <QStringList>
#include <string>
#include <vector>

class QWidget;

namespace tidemark {

/// The index of the chosen answer, the first being the default; -1 for Cancel. All the text is literal.
int ask(QWidget* parent, const QString& question, const QString& explanation, const QStringList& answers,
        const QStringList& details = {});

/// Lists what a new export no longer matches. True to reload all the same.
bool askToLose(QWidget* parent, const std::vector<std::string>& unmatched);

}  // namespace tidemark
