#pragma once

#include <QString>
#include <filesystem>

class QWidget;

namespace tidemark {

class Document;

/// These return an empty path if the user cancels.
std::filesystem::path askFileToOpen(QWidget* parent, const QString& title, const QString& filters);
/// A name typed without a suffix gets that of the chosen filter.
std::filesystem::path askFileToSave(QWidget* parent, const QString& title, const QString& name, const QString& filters);

/// Shows the lines that apply the plan, once it has been saved to `planFile`.
void showSnippets(QWidget* parent, const Document& document, const std::filesystem::path& planFile);

void showKeys(QWidget* parent);

}  // namespace tidemark
