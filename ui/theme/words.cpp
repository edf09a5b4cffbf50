#include "ui/theme/words.h"

#include <QLocale>
#include <cmath>

namespace tidemark {

QString literal(std::string_view text) {
    constexpr char16_t controlPictures = 0x2400;
    QString shown = QString::fromUtf8(text);
    for (QChar& c : shown) {
        if (c.unicode() < u' ') c = QChar(controlPictures + c.unicode());
        if (c.unicode() >= 0xfffe) c = QChar::ReplacementCharacter;
    }
    return shown;
}

QString toolTipOf(const QStringList& lines) {
    constexpr int longestUnwrapped = 80;
    QString markup;
    for (const QString& line : lines) {
        if (line.isEmpty()) continue;
        markup += QString("<div style='white-space:%1;font-weight:%2'>%3</div>")
                      .arg(line.size() > longestUnwrapped ? "normal" : "pre", markup.isEmpty() ? "600" : "400",
                           line.toHtmlEscaped());
    }
    return markup;
}

constexpr double leastShownShare = 0.0005;

QString percentText(double share) {
    const double size = std::abs(share);
    if (size > 0 && size < leastShownShare) return "<0.1%";
    return QString::number(100 * share, 'f', size == 0 || size >= 0.9995 ? 0 : 1) + '%';
}

QString extraText(double share) {
    return (share >= leastShownShare ? "+" : "") + percentText(share);
}

QString sentenceCase(QString text) {
    if (!text.isEmpty()) text[0] = text[0].toUpper();
    return text;
}

QString countText(qint64 count, const QString& noun) {
    return QLocale(QLocale::English).toString(count) + ' ' + noun + (count == 1 ? "" : "s");
}

}  // namespace tidemark
