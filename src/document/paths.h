#pragma once

#include <QFile>
#include <filesystem>

namespace tidemark {

inline std::filesystem::path pathOf(const QString& name) {
    return QFile::encodeName(name).toStdString();
}

inline QString textOf(const std::filesystem::path& path) {
    return QFile::decodeName(path.string().c_str());
}

}  // namespace tidemark
