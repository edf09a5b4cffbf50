#pragma once

#include <QImage>
#include <filesystem>
#include <optional>

#include "ui/export/picture.h"

namespace tidemark {

/// Draws in one theme while it lives, then gives the window its own back. The event loop must not run meanwhile, or
/// the window would flash.
class BorrowedTheme {
public:
    explicit BorrowedTheme(bool dark);
    ~BorrowedTheme();
    BorrowedTheme(const BorrowedTheme&) = delete;
    BorrowedTheme& operator=(const BorrowedTheme&) = delete;

private:
    bool wasDark_;
};

/// The largest scale at which viewers still open a bitmap of a picture.
double largestScale(QSize size);

/// Without a scale, twice the size or as much of that as can be. Throws InputError for a scale that is too large.
QImage imageOf(const Picture& picture, std::optional<double> scale);

/// Vectors and text. The ids of its elements start with `prefix`.
QString svgElementOf(const Picture& picture, const QString& prefix);
QByteArray svgFileOf(const Picture& picture);

/// With its top left corner at the painter's origin.
void paintPicture(QPainter& painter, const Picture& picture);

/// In lower case: ".png".
QString suffixOf(const std::filesystem::path& file);
/// Throws InputError unless the name ends in .png, .svg or .pdf.
void checkPictureName(const std::filesystem::path& file);

/// The scale is that of a PNG. Throws InputError.
void savePicture(const Picture& picture, const std::filesystem::path& file, std::optional<double> scale = {});

}  // namespace tidemark
