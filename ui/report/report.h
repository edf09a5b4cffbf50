#pragma once

#include <filesystem>
#include <variant>

#include "ui/export/picture.h"
#include "ui/headline/verdict.h"
#include "ui/tables/text_table.h"

namespace tidemark {

/// A design review, as blocks of literal text and charts that either writer sets.
struct Report {
    struct Heading {
        QString text;
        bool minor = false;
    };
    struct Paragraph {
        enum Kind : std::uint8_t { Plain, Lead, Item };
        QStringList lines;
        Kind kind = Plain;
        QColor Theme::*color = &Theme::text;
    };
    struct Code {
        QString text;
    };
    struct Chart {
        Picture picture;
        QString caption;
    };
    /// Folded into a page, or attached to a PDF.
    struct File {
        QString name;
        std::string content;
    };
    using Block = std::variant<Heading, Paragraph, std::vector<Figure>, TextTable, Code, Chart, File>;

    QString title, subtitle, imprint;
    std::vector<Block> blocks;
};

/// What the report needs background work for.
struct ReportMaterial {
    Picture graph;    ///< Empty if the layout failed.
    Picture advice;   ///< Only for a plan that does not fit.
    Picture layouts;  ///< Only if the user has asked for layouts, or chosen one.
};

inline constexpr int reportChartWidth = 800;

Report reportOf(Document& document, const ReportMaterial& material);

/// One page, without scripts or links. It is also well-formed XML.
QByteArray htmlOf(const Report& report);
QByteArray pdfOf(const Report& report);

/// Throws InputError unless the name ends in .html or .pdf.
void checkReportName(const std::filesystem::path& file);

/// `window` may be null. Throws InputError, or Stopped if the user will not wait.
void saveReport(Document& document, QWidget* window, const std::filesystem::path& file, bool dark = false);

}  // namespace tidemark
