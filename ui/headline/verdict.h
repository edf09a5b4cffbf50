#pragma once

#include <vector>

#include "src/document/document.h"
#include "ui/theme/theme.h"

// The answer in words, for the headline and for exported pictures.
namespace tidemark {

struct Figure {
    QString caption, value, detail;
    QString badge;
    QColor Theme::*badgeColor = &Theme::muted;
};

/// The memory, the extra time and, if there is a plan, the memory that it frees.
std::vector<Figure> figuresOf(const Document& document);

struct Remark {
    QString text;
    QColor Theme::*color = &Theme::muted;
};

/// What a reader must know beside the figures, the most urgent first.
std::vector<Remark> remarksOf(const Document& document);

/// The author's recommendation is the first note that is pinned to nothing; -1 without one.
int recommendationAmong(const std::vector<Note>& notes);
/// Its lines.
QStringList recommendationOf(const State& state);

/// Whether expandable segments would give a better plan than the present one and the device's best.
bool offersExpandable(const Document& document);

/// "Needs 78.1 GiB = 74.8 GiB tensors + ... + 767 MiB runtime"
QString needText(const Result& result);

}  // namespace tidemark
