#include "ui/theme/theme.h"

#include <QApplication>
#include <QPalette>
#include <QToolTip>
#include <map>

#include "ui/theme/flat_style.h"

namespace tidemark {
namespace {

// Blue against orange, with neighbours that also differ in lightness, reads under the common colour blindnesses.
Theme lightTheme() {
    return {.surface = 0xffffff,
            .chrome = 0xf6f7f9,
            .divider = 0xe3e6ea,
            .border = 0xc9ced6,
            .text = 0x1a1f27,
            .muted = 0x626b78,
            .faint = 0x9aa2ae,
            .accent = 0x2563d9,
            .good = 0x127a55,
            .warning = 0x9a6200,
            .bad = 0xc8322b,
            .bands = {0x96a0ae, 0xccd2db, 0x5fb8a5, 0x5b96e0, 0xf0a03c, 0xd5b3dd},
            .kept = 0x5b96e0,
            .recomputed = 0xf0a03c,
            .offloaded = 0xb8336a,
            .overhead = 0xe0d5b0,
            .critical = 0x3b4350,
            .bounds = {0x6a62b8, 0xeea6b4, 0xe6d68a}};
}

Theme darkTheme() {
    return {.dark = true,
            .surface = 0x16191e,
            .chrome = 0x1d2128,
            .divider = 0x2c313a,
            .border = 0x434a56,
            .text = 0xe8ebf0,
            .muted = 0x9ba4b2,
            .faint = 0x69727f,
            .accent = 0x6ba1ff,
            .good = 0x52c79b,
            .warning = 0xe6b450,
            .bad = 0xff7b72,
            .bands = {0x434c59, 0x6e7887, 0x3f9c8a, 0x4a84d0, 0xe3963a, 0xb08fc0},
            .kept = 0x4a84d0,
            .recomputed = 0xe3963a,
            .offloaded = 0xe0679b,
            .overhead = 0x7d7350,
            .critical = 0xc3cad5,
            .bounds = {0x655db0, 0xd28c9b, 0xd6c67c}};
}

Theme& activeTheme() {
    static Theme active = lightTheme();
    return active;
}

QPalette paletteOf(const Theme& t) {
    QPalette palette(t.surface, t.surface);
    for (auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::HighlightedText,
                      QPalette::ToolTipText}) {
        palette.setColor(role, t.text);
        palette.setColor(QPalette::Disabled, role, t.faint);
    }
    palette.setColor(QPalette::Base, t.surface);
    palette.setColor(QPalette::AlternateBase, t.chrome);
    palette.setColor(QPalette::ToolTipBase, t.chrome);
    palette.setColor(QPalette::Mid, t.divider);
    palette.setColor(QPalette::PlaceholderText, t.muted);
    palette.setColor(QPalette::Highlight, t.tint(t.accent, t.dark ? 0.28 : 0.16));
    palette.setColor(QPalette::Link, t.accent);
    return palette;
}

}  // namespace

QColor Theme::tint(const QColor& color, double strength) const {
    const auto mix = [&](int under, int over) { return qRound(under + (over - under) * strength); };
    return {mix(surface.red(), color.red()), mix(surface.green(), color.green()), mix(surface.blue(), color.blue())};
}

const Theme& theme() {
    return activeTheme();
}

QColor inkOn(const QColor& fill) {
    return qGray(fill.rgb()) > 132 ? lightTheme().text : lightTheme().surface;
}

void applyTheme(bool dark) {
    activeTheme() = dark ? darkTheme() : lightTheme();
    if (!dynamic_cast<FlatStyle*>(QApplication::style())) {
        QApplication::setStyle(new FlatStyle);
        QApplication::setFont(textFont());
    }
    QApplication::setPalette(paletteOf(theme()));
    QToolTip::setPalette(QApplication::palette());
}

QFont textFont(int pixels, QFont::Weight weight) {
    // A font that is made anew looks up its face anew.
    thread_local std::map<std::pair<int, int>, QFont> fonts;
    const auto [entry, isNew] = fonts.try_emplace({pixels, weight}, "Inter");
    QFont& font = entry->second;
    if (!isNew) return font;
    font.setStyleHint(QFont::SansSerif);
    font.setPixelSize(pixels);
    font.setWeight(weight);
    // Unhinted text has the same width on screen, zoomed and in an export.
    font.setHintingPreference(QFont::PreferVerticalHinting);
    font.setStyleStrategy(QFont::NoSubpixelAntialias);
    return font;
}

}  // namespace tidemark
