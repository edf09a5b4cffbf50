#pragma once

#include <QColor>
#include <QFont>
#include <array>

namespace tidemark {

/// Surfaces are neutral, and each colour means one thing in every view.
struct Theme {
    bool dark = false;
    QColor surface;  ///< Behind content.
    QColor chrome;   ///< Behind controls.
    QColor divider, border;
    QColor text, muted, faint;
    QColor accent;  ///< Selection, and the main action.
    QColor good, warning, bad;
    std::array<QColor, 6> bands;  ///< By Category.
    QColor kept, recomputed;      ///< The bands of saved and of recomputed activations.
    QColor offloaded;
    QColor overhead;  ///< Duller than the orange of recomputation, so that the tensors stay the subject.
    QColor critical;
    std::array<QColor, 3> bounds;  ///< Of time bound by compute, by memory and by launches.

    /// The colour as a wash over the surface.
    QColor tint(const QColor& color, double strength) const;
};

const Theme& theme();

/// For text on a patch of this colour.
QColor inkOn(const QColor& fill);

/// Sets the application's style, font and palette. Widgets see a PaletteChange.
void applyTheme(bool dark);

QFont textFont(int pixels = 12, QFont::Weight weight = QFont::Normal);

}  // namespace tidemark
